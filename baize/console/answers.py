"""What a route answers with, other than a page."""

from urllib.parse import quote, unquote

from flask import Response, g, request
from htmx_flask import make_response
from htmx_flask import request as htmx_request

NOTICE = "baize_notice"


def by_htmx() -> bool:
    return bool(htmx_request.htmx)


def go(url: str, notice: str | None = None) -> Response:
    """Sends the browser to `url`, where the notice is shown once."""
    response: Response = make_response(redirect=url) if by_htmx() else Response("", 303, {"Location": url})
    if notice:
        response.set_cookie(NOTICE, quote(notice[:300]), 30, path=_path(), httponly=True, samesite="Lax")
    return response


def changed(url: str) -> Response:
    """Has the page poll at once, and so show the change where it stands. Without htmx, goes to `url`."""
    response: Response = make_response("", 204, trigger="refresh") if by_htmx() else go(url)
    return response


def take_notice() -> str:
    """A poll of the page that is being left must not take it."""
    g.notice = notice = "" if by_htmx() else unquote(request.cookies.get(NOTICE, ""))
    return notice


def forget_notice(response: Response) -> None:
    if g.get("notice"):
        response.delete_cookie(NOTICE, path=_path())


def _path() -> str:
    return f"{request.script_root}/ui"
