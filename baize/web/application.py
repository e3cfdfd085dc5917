"""The Flask application that both doors are installed in."""

import logging
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from baize.assets import ROOT
from baize.errors import Refusal, TooLarge
from baize.web.parts import Parts

log = logging.getLogger(__name__)


class Application(Flask):
    """Works under the path of `public_url`, whether or not the proxy strips it."""

    prefix = ""

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self.prefix:
            path = environ["PATH_INFO"]
            environ["SCRIPT_NAME"] = self.prefix
            if f"{path}/".startswith(f"{self.prefix}/"):
                environ["PATH_INFO"] = path.removeprefix(self.prefix) or "/"
        return self.wsgi_app(environ, start_response)


def application(parts: Parts, refusers: Mapping[str, Callable[[Refusal], Response]]) -> Flask:
    """A refusal is answered by the first of `refusers` whose key starts the request's path."""
    app = Application(
        "baize",
        template_folder=ROOT / "templates",
        static_folder=ROOT / "static",
        static_url_path="/ui/static",
    )
    app.prefix = urlsplit(parts.public_url).path

    @app.errorhandler(Exception)
    def answer(error: Exception) -> Response:
        refuse = next(refuse for start, refuse in refusers.items() if request.path.startswith(start))
        response = refuse(_as_refusal(error))
        if allowed := getattr(error, "valid_methods", None):
            response.allow.update(allowed)
        return response

    return app


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException) and error.code == TooLarge.status:
        return TooLarge(f"The request is larger than {request.max_content_length:,} bytes.")
    if isinstance(error, HTTPException):
        code = Refusal.code if error.code == Refusal.status else error.name.lower().replace(" ", "_")
        refusal = Refusal(error.description or error.name, code)
        refusal.status = error.code or Refusal.status
        return refusal
    log.error("%s %s failed", request.method, request.path, exc_info=error)
    refusal = Refusal("Something went wrong inside Baize. The log has the details.", "internal_error")
    refusal.status = 500
    return refusal
