"""The one model that every format of description is read into."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from baize.jsontext import Json

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
HTTP_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
JSON = "application/json"
BINARY = "application/octet-stream"


class Unusable(Exception):
    """Why one operation cannot become a tool. The others still import."""


class Place(StrEnum):
    PATH = "path"
    QUERY = "query"
    HEADER = "header"
    COOKIE = "cookie"


class Style(StrEnum):
    SIMPLE = "simple"
    LABEL = "label"
    MATRIX = "matrix"
    FORM = "form"
    SPACES = "spaceDelimited"
    PIPES = "pipeDelimited"
    TABS = "tabDelimited"
    DEEP = "deepObject"
    JSON = "json"


class Syntax(StrEnum):
    """How a body is written."""

    JSON = "json"
    LINES = "lines"
    FORM = "form"
    MULTIPART = "multipart"
    XML = "xml"
    TEXT = "text"
    BYTES = "bytes"

    @classmethod
    def of(cls, media_type: str) -> "Syntax":
        kind = media_type.partition(";")[0].strip().lower()
        if kind.endswith(("ndjson", "jsonl", "jsonlines")):
            return cls.LINES
        if "json" in kind or kind in ("*/*", "application/*"):
            return cls.JSON
        if kind == FORM:
            return cls.FORM
        if kind.startswith("multipart/"):
            return cls.MULTIPART
        if kind.endswith(("/xml", "+xml")):
            return cls.XML
        return cls.TEXT if kind.startswith("text/") or kind.endswith("yaml") else cls.BYTES


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    place: Place
    schema: Json
    required: bool = False
    # Any of `style`, `explode` and `allowReserved`, and `default`: what is sent when no argument is given.
    encoding: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Body:
    media_type: str
    schema: Json
    required: bool = True
    encodings: Mapping[str, Json] = field(default_factory=dict)  # By property; these may have `contentType`.
    fixed: Json = field(default_factory=dict)  # Properties that are always sent, and no argument.


@dataclass(frozen=True, slots=True)
class Operation:
    """Schemas are self-contained JSON Schema 2020-12. They may be shared, so nothing changes them."""

    server: str  # May be relative, or hold a {variable} that has no value.
    description: str
    parameters: Sequence[Parameter] = ()
    body: Body | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    security: Sequence[Mapping[str, Json]] = ()  # Alternatives, each of schemes that apply together.


@dataclass(frozen=True, slots=True)
class Entry:
    """Enough to name and select an operation, so that only the selected ones cost any work."""

    method: str
    path: str
    load: Callable[[int], Operation]  # Takes a budget in bytes for each schema. Raises Unusable.
    operation_id: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}".strip()


@dataclass(frozen=True, slots=True)
class Source:
    title: str
    server: str
    entries: Sequence[Entry]
    security_schemes: Mapping[str, Json]


def broken(path: str, reason: str) -> Entry:
    def load(_: int) -> Operation:
        raise Unusable(reason)

    return Entry("", path, load)


# Descriptions are written by hand: a part of the wrong type reads as an absent one.
def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else str(value) if type(value) in (int, float) else ""


def clip(prose: str, limit: int) -> str:
    return prose if len(prose) <= limit else prose[: limit - 1].rstrip() + "…"
