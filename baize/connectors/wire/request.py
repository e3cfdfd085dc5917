"""A tool's arguments as the request that goes on the wire, without credentials."""

import re
from typing import Any
from urllib.parse import unquote

from baize.connectors.operations.model import PLACEHOLDER, Place, Style
from baize.connectors.operations.security import is_credential
from baize.connectors.wire import bodies
from baize.connectors.wire.styles import escape, expand, explodes, header_value, pairs, refusal
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools.contract import Contract

# Proxies decode %2F and %5C before they resolve dots, so dots are refused between those too.
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:[/\\;]|$)")


def build(contract: Contract, arguments: Json) -> Request:
    """The same request each time, from arguments that passed the tool's schema. Raises Invalid."""
    binding, left = contract.binding, dict(arguments)
    segments: dict[str, str] = {}
    cookies: list[str] = []
    query = list(binding.get("query", ()))
    headers = dict(binding.get("headers", ()))
    for parameter in binding.get("parameters", ()):
        argument, name, place = parameter["argument"], parameter["name"], parameter["in"]
        value = left.pop(argument, parameter.get("default"))
        if place == Place.PATH:
            segments[argument] = _segment(name, value, parameter)
        elif value is None:
            continue
        elif place == Place.HEADER:
            headers[name] = header_value(argument, expand(name, value, parameter, str))
        else:
            if isinstance(value, dict):
                _refuse_foreign_keys(value, parameter, binding)
            (query if place == Place.QUERY else cookies).extend(pairs(name, value, parameter))
    if cookies:
        headers["Cookie"] = "; ".join(cookies)

    content = None
    if (body := binding.get("body")) and (value := _take_body(body, left, binding)) is not None:
        headers["Content-Type"], content = bodies.encode(value, body)
    if left:
        known = ", ".join(contract.input_schema["properties"]) or "none"
        raise refusal(f"{contract.name} has no argument {next(iter(left))!r}. Its arguments are: {known}.")

    url = binding["base_url"] + PLACEHOLDER.sub(lambda match: segments[match[1]], binding["path"])
    return Request(contract.method or "GET", f"{url}?{'&'.join(query)}" if query else url, headers, content)


def _segment(name: str, value: Any, parameter: Json) -> str:
    segment = "" if value is None else expand(name, value, parameter, escape)
    if not segment:
        raise refusal(f"{name} is part of the path and cannot be empty.")
    if "." in segment and _DOT_SEGMENT.search(unquote(segment)):
        raise refusal(f"{name} is part of the path and cannot be, or pass through, '.' or '..'.")
    return segment


def _refuse_foreign_keys(value: Json, parameter: Json, binding: Json) -> None:
    """The keys of an exploded object become parameters, and must not pose as another or as a credential."""
    if parameter.get("style") in (Style.DEEP, Style.JSON) or not explodes(parameter):
        return
    place = Place(parameter["in"])
    others = {p["name"].lower() for p in binding["parameters"] if p is not parameter and p["in"] == place}
    others.update(binding.get("reserved", ()), ["_method"])
    others.update(pair.partition("=")[0].lower() for pair in binding.get("query", ()))
    for key in value:
        if key.lower() in others or is_credential(place, key):
            raise refusal(f"{parameter['argument']} cannot hold {key!r}, which is a parameter of its own.")


def _take_body(body: Json, left: Json, binding: Json) -> Any:
    """Removes the body's arguments from `left`. None if there is no body to send."""
    if "whole" in body:
        value = left.pop(body["whole"], None)
        if value is None and body["required"]:
            raise refusal(f"{body['whole']} is the request's body and cannot be left out.")
        return value
    value = {name: left.pop(argument) for argument, name in body["fields"] if argument in left}
    if left and body.get("open"):
        clashes = {f"body_{p['argument']}": p["argument"] for p in binding.get("parameters", ())}
        for argument in sorted(left):
            value.setdefault(clashes.get(argument, argument), left.pop(argument))
    return value | body.get("fixed", {}) if value or body["required"] else None
