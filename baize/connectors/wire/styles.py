"""One value as text, in the styles of OpenAPI and RFC 6570."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from baize import jsontext
from baize.connectors.operations.model import Style
from baize.errors import Invalid
from baize.jsontext import Json

Escape = Callable[[str], str]

DELIMITERS: dict[str | None, str] = {Style.SPACES: " ", Style.PIPES: "|", Style.TABS: "\t"}
escape: Escape = partial(quote, safe="")
# Even where reserved characters are allowed, those that end a value or a query are not.
_escape_some: Escape = partial(quote, safe=":/?@!$'()*,")


def refusal(message: str) -> Invalid:
    return Invalid(message, "invalid_arguments")


def plain(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def explodes(encoding: Json) -> bool:
    """For a value in a query, a cookie or a form."""
    return bool(encoding.get("explode", encoding.get("style", Style.FORM) == Style.FORM))


def pairs(name: str, value: Any, encoding: Json) -> list[str]:
    """`name=value`, percent-encoded, for a query, a cookie or a form."""
    style = encoding.get("style")
    quoted = _escape_some if encoding.get("allowReserved") else escape
    if style == Style.JSON:
        found = [(name, jsontext.dumps(value))]
    elif not isinstance(value, list | dict):
        found = [(name, plain(value))]
    elif style == Style.DEEP:
        found = list(_deep(name, value))
    elif not explodes(encoding):
        delimiter = escape(DELIMITERS[style]) if style in DELIMITERS else ","
        return [f"{escape(name)}={delimiter.join(_members(value, escape, False))}"]
    elif isinstance(value, list):
        found = [(name, plain(item)) for item in value if item is not None]
    else:
        found = [(key, plain(item)) for key, items in value.items() for item in _each(items)]
    return [f"{escape(key)}={quoted(item)}" for key, item in found]


def expand(name: str, value: Any, encoding: Json, quoted: Escape) -> str:
    """For a path or a header."""
    style, explode = encoding.get("style"), encoding.get("explode", False)
    members = _members(jsontext.dumps(value) if style == Style.JSON else value, quoted, explode)
    if style == Style.LABEL:
        return "." + ("." if explode else ",").join(members)
    if style == Style.MATRIX:
        if not explode:
            members = [",".join(members)]
        lead = ";" if explode and isinstance(value, dict) else f";{quoted(name)}="
        return "".join(lead + member for member in members)
    return (quoted(DELIMITERS[style]) if style in DELIMITERS else ",").join(members)


def header_value(name: str, value: str) -> str:
    if not (value.isascii() and value.replace("\t", " ").isprintable()):
        raise refusal(f"{name} is sent as a header, which holds one line of ASCII text.")
    return value.strip()


def _each(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _members(value: Any, quoted: Escape, explode: bool) -> list[str]:
    if not isinstance(value, dict):
        return [quoted(plain(item)) for item in _each(value)]
    found = [(quoted(key), quoted(plain(item))) for key, item in value.items() if item is not None]
    return ["=".join(pair) for pair in found] if explode else [half for pair in found for half in pair]


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """The specification stops at one level. Below it, this is what Rails, PHP and qs read."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _deep(f"{name}[{key}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _deep(f"{name}[{index if isinstance(item, list | dict) else ''}]", item)
    elif value is not None:
        yield name, plain(value)
