"""Security schemes in one shape, and the parameters that no argument may set.

{"type": "api_key", "in": "header" | "query" | "cookie", "name": NAME}
{"type": "basic"}
{"type": "bearer"}
{"type": "oauth2", "token_url": URL | None, "scopes": [SCOPE]}
"""

import re
from collections.abc import Iterable, Mapping

from baize.connectors.operations.model import Parameter, Place
from baize.jsontext import Json

METHOD_OVERRIDE = re.compile(r"x-(http-)?method(-override)?", re.I)
_RUNTIME_HEADER = re.compile(
    r"host|cookie|accept(-encoding)?|content-(type|length)|transfer-encoding|connection|upgrade|expect|te"
    r"|trailer|keep-alive|proxy-.*|forwarded|x-forwarded-.*|x-(original|rewrite)-ur[il]|idempotency-key"
    rf"|x-baize-.*|{METHOD_OVERRIDE.pattern}",
    re.I,
)
_KEY = r"api[-_]?(key|token|secret)|(access|auth|oauth|private)[-_]?token|subscription[-_]?key"
_CREDENTIAL = {
    Place.QUERY: re.compile(_KEY, re.I),
    Place.HEADER: re.compile(
        rf".*({_KEY}|authorization|authentication|password|secret|(security|session|bearer)[-_]?token"
        r"|(auth|access|app|application|secret)[-_]?key)|(x-)?(token|auth)",
        re.I,
    ),
    Place.COOKIE: re.compile(rf".*({_KEY}|session(_?id)?|sessid|token|jwt|auth)|sid", re.I),
}


def api_key(place: str, name: str) -> Json:
    return {"type": "api_key", "in": str(place), "name": name}


def oauth2(token_url: str, scopes: Iterable[str]) -> Json:
    return {"type": "oauth2", "token_url": token_url or None, "scopes": list(scopes)}


def is_credential(place: Place, name: str) -> bool:
    """Many descriptions declare their key as a plain parameter."""
    return place in _CREDENTIAL and _CREDENTIAL[place].fullmatch(name) is not None


class Reserved:
    """What the runtime and the connector's credentials put into a request."""

    def __init__(self, schemes: Mapping[str, Json], headers: Iterable[str]) -> None:
        keys = {(s["in"], s["name"].lower()) for s in schemes.values() if s["type"] == "api_key"}
        self.key_names = sorted({name for place, name in keys if place != Place.HEADER})
        self._places = keys | {(Place.HEADER, name.lower()) for name in headers}
        if any(scheme["type"] != "api_key" for scheme in schemes.values()):
            self._places.add((Place.HEADER, "authorization"))

    def __contains__(self, parameter: Parameter) -> bool:
        if parameter.place is Place.HEADER and _RUNTIME_HEADER.fullmatch(parameter.name):
            return True
        return (parameter.place, parameter.name.lower()) in self._places
