"""Signs a request in, validates its form, calls its route and sends the page."""

from collections.abc import Callable
from typing import Any, get_origin

from flask import Flask, Response, g, redirect, render_template, request, url_for
from htmx_flask import Htmx
from pydantic import BaseModel
from werkzeug.datastructures import MultiDict

from baize import console, jsontext
from baize.console import answers, layout
from baize.console.session import Sessions, require_same_origin
from baize.errors import Refusal, Unauthorized
from baize.web.parts import Parts
from baize.web.routes import Route, routes_in, validated

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # Going back shows what is true now, and nothing after signing out.
}


def install(app: Flask, parts: Parts) -> None:
    Htmx(app)
    layout.install(app, parts)
    sessions = Sessions(parts)
    for route in routes_in(console):
        view = _view(route, parts, sessions)
        app.add_url_rule(route.path, f"ui.{route.endpoint}", view, methods=[route.method])


def refuse(refusal: Refusal) -> Response:
    """console.js shows htmx's refusals beside the form, which stays as it was typed."""
    if answers.by_htmx():
        said = {"code": refusal.code, "message": refusal.message, "field": refusal.field}
        return _finish(Response(jsontext.encode(said), refusal.status, content_type="application/json"))
    if refusal.code == Unauthorized.code and request.method == "GET":
        asked = request.script_root + request.full_path.removesuffix("?")
        return _finish(redirect(url_for("ui.sign_in.ask", next=asked), 303, Response))
    return _finish(Response(render_template("error.html", refusal=refusal), refusal.status))


def _view(route: Route, parts: Parts, sessions: Sessions) -> Callable[..., Response]:
    hints = route.hints

    def view(**arguments: Any) -> Response:
        request.max_content_length = request.max_form_memory_size = route.max_bytes
        g.user = user = sessions.user()
        if route.method != "GET":
            require_same_origin()
        if route.may:
            if not user:
                raise Unauthorized("You are signed out.")
            user.require(route.may)
            if route.method != "GET":
                sessions.require_csrf()
        offered = {"parts": parts, "user": user}
        arguments |= {name: value for name, value in offered.items() if name in hints}
        if "query" in hints:
            arguments["query"] = _form(hints["query"], request.args)
        if "body" in hints:
            arguments["body"] = _form(hints["body"], request.form)
        result = route.handler(**arguments)
        if isinstance(result, str):
            return _finish(Response(result, route.status))
        return _finish(Response(status=204) if result is None else result)

    return view


def _form(model: type[BaseModel], form: MultiDict[str, str]) -> BaseModel:
    """A field that was left empty is not given, and a list takes every value of its name."""
    lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}
    given: dict[str, object] = {}
    for name, values in form.lists():
        if name != "csrf" and (filled := [value.replace("\r\n", "\n") for value in values if value]):
            given[name] = filled if name in lists else filled[-1]
    return validated(model, given)


def _finish(response: Any) -> Response:
    finished: Response = response
    finished.headers.extend(HEADERS)
    answers.forget_notice(finished)
    return finished
