import re

from flask import Response, g, render_template, request, url_for
from pydantic import BaseModel

from baize.access.roles import May
from baize.console.answers import go
from baize.console.session import Sessions
from baize.errors import Invalid, Unauthorized
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


class Arrival(BaseModel):
    token: str = ""
    next: str = ""

    @property
    def destination(self) -> str:
        """Only ever a page of this console."""
        ours = re.fullmatch(rf"{re.escape(request.script_root)}/ui/[!-~]*", self.next)
        return self.next if ours else url_for("ui.runs.index")


@routes("GET /", None)
def root() -> Response:
    return home()


@routes("GET /ui", None)
def door() -> Response:
    """Flask would add the slash itself, but with the host and scheme that a proxy hides."""
    return home()


@routes("GET /ui/", None)
def home() -> Response:
    return go(url_for("ui.runs.index"))


@routes("GET /ui/sign-in", None)
def ask(query: Arrival) -> Response | str:
    """Spends nothing: messengers and mail scanners open links before people do."""
    if g.user and not query.token:
        return go(query.destination)
    return render_template("sign_in.html", arrival=query)


@routes("POST /ui/sign-in", None)
def enter(parts: Parts, body: Arrival) -> Response:
    response = go(body.destination)
    try:
        Sessions(parts).begin(body.token.rpartition("token=")[2], response)  # A whole link may be pasted.
    except Unauthorized as refusal:
        raise Invalid(refusal.message, field="token") from None
    return response


@routes("POST /ui/sign-out", May.ENTER)
def leave(parts: Parts) -> Response:
    response = go(url_for(".ask"), "You are signed out.")
    Sessions(parts).end(response)
    return response
