from flask import current_app

from baize import api
from baize.api.openapi import describe
from baize.jsontext import Json
from baize.web.parts import Parts
from baize.web.routes import Routes, routes_in

routes = Routes()


@routes("GET /healthz", None)
def health() -> dict[str, str]:
    """Whether the process answers."""
    return {"status": "ok"}


@routes("GET /v0/openapi.json", None)
def description(parts: Parts) -> Json:
    """This API as OpenAPI 3.1."""
    kept = current_app.extensions
    if "api_description" not in kept:
        kept["api_description"] = describe(routes_in(api), parts.public_url)
    return dict(kept["api_description"])
