"""Authorises a request, validates it, calls its route and writes the answer."""

from collections.abc import Callable
from typing import Any

from flask import Flask, Response, request
from pydantic import BaseModel

from baize import api, jsontext
from baize.access.roles import User
from baize.errors import Invalid, RateLimited, Refusal, Unauthorized
from baize.web.parts import Parts
from baize.web.routes import Route, given, json_body, routes_in, validated

EMPTY: tuple[object, ...] = ("", [], {})


def install(app: Flask, parts: Parts) -> None:
    for route in routes_in(api):
        app.add_url_rule(route.path, f"api.{route.endpoint}", _view(route, parts), methods=[route.method])


def refuse(refusal: Refusal) -> Response:
    response = _answer({"error": {"code": refusal.code, "message": refusal.message}}, refusal.status)
    if isinstance(refusal, RateLimited):
        response.headers["Retry-After"] = str(refusal.retry_after_s)
    elif refusal.code == Unauthorized.code:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _view(route: Route, parts: Parts) -> Callable[..., Response]:
    hints = route.hints

    def view(**arguments: Any) -> Response:
        request.max_content_length = route.max_bytes
        if route.may:
            user = _bearer(parts)
            user.require(route.may)
            if "user" in hints:
                arguments["user"] = user
        if "parts" in hints:
            arguments["parts"] = parts
        if "query" in hints:
            arguments["query"] = _query(hints["query"])
        if "body" in hints:
            arguments["body"] = _body(hints["body"])
        result = route.handler(**arguments)
        return result if isinstance(result, Response) else _answer(result, route.status)

    return view


def _query(model: type[BaseModel]) -> BaseModel:
    """A filter that was dropped in silence would give a wrong list that looks right."""
    known = [field.alias or name for name, field in model.model_fields.items()]
    for name, values in request.args.lists():
        if name not in known:
            raise Invalid(f"{name}: no such parameter. There are {', '.join(known)}.")
        if len(values) > 1:
            raise Invalid(f"{name}: give it once.")
    return validated(model, given(request.args))


def _body(model: type[BaseModel]) -> BaseModel:
    """Many languages send an empty text, list or map as null. Where that is the default, it is left out."""
    if not isinstance(body := json_body(), dict):
        raise Invalid("The body must be a JSON object.")
    try:
        return validated(model, body)
    except Invalid:
        fields = model.model_fields.items()
        empty = {name for name, field in fields if field.get_default(call_default_factory=True) in EMPTY}
        return validated(model, {k: v for k, v in body.items() if v is not None or k not in empty})


def _bearer(parts: Parts) -> User:
    scheme, _, token = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() == "bearer" and (user := parts.users.by_bearer(token)):
        return user
    raise Unauthorized(
        "Send `Authorization: Bearer TOKEN` with a valid token. `baize user token` issues one."
    )


def _answer(value: object, status: int) -> Response:
    if value is None:
        return Response(status=204)
    return Response(jsontext.encode(value), status, content_type="application/json")
