"""What plugins and the execution callback share: the headers of a call, and the envelope of its answer."""

import time
import uuid
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, StrictBool

from baize import jsontext
from baize.connectors import replies
from baize.connectors.callback_urls import CallbackUrls
from baize.connectors.line import Line
from baize.jsontext import Json
from baize.outbound.http import Request, Response
from baize.outbound.signatures import standard_headers
from baize.tools.contract import Context, Outcome, Result

HEADERS = {"X-Baize-Protocol": "v0", "Accept": "application/json"}
MALFORMED = 'The answer is neither {"content", "is_error"} nor {"error"}, so the outcome is not known.'


class Envelope(BaseModel):
    content: Any = None
    is_error: StrictBool | None = None
    error: Json | str | None = None


def frozen(url: str, body: Json) -> Request:
    return Request("POST", url, HEADERS | {"Content-Type": "application/json"}, jsontext.encode(body))


def caller(line: Line, context: Context) -> Json:
    urls = CallbackUrls(line.host.vault, line.host.public_url).issue(context.run_id, line.id)
    return {
        "run_id": context.run_id,
        "agent_id": context.agent_id,
        "idempotency_key": context.idempotency_key,
        "callback_urls": urls,
    }


def send(line: Line, request: Request, added: Json, context: Context) -> Result:
    """The frozen request, with `added` beside the fields of its body."""
    body = jsontext.encode(jsontext.loads(request.body or b"{}") | added)
    request = replace(request, headers={**request.headers, "X-Baize-Run-Id": context.run_id}, body=body)
    return line.send(signed(line, request, context.idempotency_key), context, read=_result)


def signed(line: Line, request: Request, id: str = "") -> Request:
    if not (secret := line.settings.signing_secret):
        return request
    signature = standard_headers(secret, id or str(uuid.uuid4()), time.time(), request.body or b"")
    return replace(request, headers={**request.headers, **signature})


def _result(response: Response) -> Result:
    succeeded = replies.outcome_of(response.status) is Outcome.OK
    try:
        written = jsontext.receive(response.body.strip() or b"{}")
        answer = Envelope.model_validate(written)
    except ValueError:
        answer = None
    # Neither a proxy's page nor `{"success": false}` may pass for a success.
    if answer is None or response.truncated or (written and not answer.model_fields_set):
        if not succeeded:
            return replies.result(response)
        failure = Result.failure("malformed_answer", MALFORMED).content
        return Result(failure | {"answer": replies.content_of(response)}, Outcome.UNKNOWN)
    content = {} if answer.content is None else replies.as_object(answer.content)
    if answer.error:
        content |= {"error": answer.error if isinstance(answer.error, dict) else {"message": answer.error}}
    return Result(content, Outcome.ERROR if answer.error or answer.is_error else Outcome.OK)
