from pydantic import BaseModel, Field

from baize.connectors.callback_urls import CallbackUrls
from baize.runs import callbacks
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


class Signed(BaseModel):
    token: str = Field("", description="Part of the URL that came with the call.")


@routes("POST /v0/runs/<run_id>/plugin-callbacks", None, max_bytes=callbacks.MAX_BYTES)
def report(parts: Parts, run_id: str, query: Signed, body: callbacks.Report) -> None:
    """Report on a call, and ask for a follow-up run.

    For the service that was given this URL as `callback_urls.event`. It is valid for an hour.
    """
    connector_id = CallbackUrls(parts.vault, parts.public_url).connector_of(run_id, query.token)
    parts.callbacks.receive(run_id, connector_id, body)
