"""The requests of a Postman 2.0 or 2.1 collection, as operations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from unicodedata import normalize
from urllib.parse import parse_qsl

from baize.connectors.operations import security
from baize.connectors.operations.model import (
    BINARY,
    FORM,
    HTTP_TOKEN,
    JSON,
    MULTIPART,
    PLACEHOLDER,
    Body,
    Entry,
    Operation,
    Parameter,
    Place,
    Source,
    Syntax,
    Unusable,
    broken,
    clip,
    listed,
    mapping,
    text,
)
from baize.connectors.postman.values import RANDOM, VARIABLE, Secrets, Values, auth_settings, enabled
from baize.jsontext import Json
from baize.tools import names

_URL = re.compile(r"((?:[^/?#]*://)?[^/?#]*)([^?#]*)\??([^#]*)")
_NAMES_A_RECORD = re.compile(r"(id|slug|number|name|key|code|email)$", re.I)
_LANGUAGES = {
    "json": JSON,
    "xml": "application/xml",
    "html": "text/html",
    "javascript": "application/javascript",
}
_FILE = {"type": "string", "format": "binary"}


@dataclass(frozen=True, slots=True)
class _Scope:
    folders: tuple[str, ...]
    values: Values
    auth: Json

    def within(self, owner: Json, folder: str = "") -> "_Scope":
        auth = mapping(owner.get("auth"))
        inherits = auth.get("type") in (None, "inherit")
        folders = (*self.folders, folder) if folder else self.folders
        return _Scope(folders, self.values.within(owner), self.auth if inherits else auth)


@dataclass(frozen=True, slots=True)
class _Url:
    server: str
    path: str
    query: list[Json]
    variables: list[Json]


def read(collection: Json) -> Source:
    reader = _Reader()
    scope = _Scope((), Values(Secrets(collection), {}), {}).within(collection)
    entries = list(reader.entries(collection, scope))
    return Source(text(mapping(collection.get("info")).get("name")), reader.server, entries, reader.schemes)


class _Reader:
    def __init__(self) -> None:
        self.server = ""
        self.schemes: dict[str, Json] = {}

    def entries(self, folder: Json, scope: _Scope) -> Iterator[Entry]:
        for item in map(mapping, listed(folder.get("item"))):
            title = scope.values.prose(item.get("name"))
            if "item" in item:
                yield from self.entries(item, scope.within(item, title))
                continue
            try:
                yield self._entry(title, item, scope.within(item))
            except Unusable as error:
                yield broken(title, str(error))

    def _entry(self, title: str, item: Json, scope: _Scope) -> Entry:
        request = mapping(item.get("request")) or {"url": item.get("request")}
        scope = scope.within(request)
        method = text(request.get("method")).upper() or "GET"
        if not HTTP_TOKEN.fullmatch(method):
            raise Unusable("Its method is not an HTTP method.")
        url = _url(request.get("url"), scope.values)
        self.server = self.server or url.server
        headers = _headers(request.get("header"))
        schemes = [_scheme(scope.auth, scope.values)]
        schemes += [_key(Place.HEADER, row) for row in headers]
        schemes += [_key(Place.QUERY, row) for row in enabled(url.query)]
        needed = {self._register(scheme): scheme for scheme in schemes if scheme}
        prose = dict.fromkeys(
            [title, scope.values.prose(request.get("description") or item.get("description"))]
        )
        load = partial(
            _operation, "\n\n".join(filter(None, prose)), request, url, headers, needed, scope.values
        )
        name = "_".join(re.findall(r"[^\W_]+", normalize("NFC", title).lower()))
        return Entry(method, url.path, load, None if "://" in title else name or None, scope.folders)

    def _register(self, scheme: Json) -> str:
        name = stem = str(scheme.get("name", scheme["type"]))
        count = 1
        while self.schemes.setdefault(name, scheme) != scheme:
            name = f"{stem}_{(count := count + 1)}"
        return name


def _operation(
    description: str, request: Json, url: _Url, headers: list[Json], needed: Json, values: Values, _: int
) -> Operation:
    described = {text(row.get("key")): row for row in url.variables}
    parameters = [
        Parameter(name, Place.PATH, values.field(described.get(name, {})), True)
        for name in PLACEHOLDER.findall(url.path)
    ]
    parameters += [
        Parameter(name, Place.QUERY, schema) for name, schema in _fields(url.query, values).items()
    ]
    fixed: dict[str, str] = {}
    for row in headers:
        name = text(row["key"])
        if security.METHOD_OVERRIDE.fullmatch(name):
            raise Unusable(f"It hides its real method in {name}. Give the request that method.")
        if name.lower() in ("accept", "content-type"):
            if "{{" not in (value := values.resolve(text(row.get("value")))) and value:
                fixed[name.title()] = value
        else:
            default = values.shown(name, row.get("value"))
            encoding = {"default": default} if default else {}
            parameters.append(Parameter(name, Place.HEADER, values.field(row) | encoding, False, encoding))
    body = _body(mapping(request.get("body")), fixed.pop("Content-Type", ""), values)
    # Any one credential alone is a fallback, since a header may only look like one.
    alternatives = (
        [needed, *({name: scheme} for name, scheme in needed.items())] if len(needed) > 1 else [needed]
    )
    return Operation(url.server, description, parameters, body, fixed, alternatives if needed else [])


def _url(written: Any, values: Values) -> _Url:
    parts = mapping(written)
    raw = text(parts.get("raw", written))
    if parts.get("host"):  # Postman sends the parts; `raw` is only what its address bar showed.
        host = ".".join(map(text, listed(parts["host"]) or [parts["host"]]))
        steps = [text(mapping(step).get("value", step)) for step in listed(parts.get("path"))]
        path = "/".join(steps) or text(parts.get("path")).lstrip("/")
        protocol, port = text(parts.get("protocol")), text(parts.get("port"))
        raw = f"{protocol and protocol + '://'}{host}{port and ':' + port}/{path}?{raw.partition('?')[2]}"
    match = _URL.match(raw)
    if not raw or not match:
        raise Unusable("The request has no URL.")
    server = values.resolve(match[1])
    if server and "://" not in server and not server.startswith("{"):
        server = f"http://{server}"  # As Postman does.

    def variable(found: re.Match[str]) -> str:
        value = None if _NAMES_A_RECORD.search(found[1]) else values.shown(found[1], found[0])
        return value.strip("/") if value else f"{{{names.plain(found[1]) or found[1]}}}"

    path = VARIABLE.sub(variable, re.sub(r"(?<=/):([\w-]+)", r"{\1}", match[2])) or "/"
    if values.secrets.is_in(re.sub(r"^[^/]*//[^/]*", "", server) + path):
        raise Unusable("Its path holds a credential. Write that part as a :variable.")
    # An example's id, or the token of a webhook: neither belongs in a tool.
    numbered = enumerate(path.split("/"))
    path = "/".join(
        f"{{segment_{n}}}" if RANDOM.search(step) and "{" not in step else step for n, step in numbered
    )
    pairs = [{"key": key, "value": value} for key, value in parse_qsl(match[3], keep_blank_values=True)]
    query = [row for row in map(mapping, listed(parts.get("query")) or pairs) if text(row.get("key"))]
    return _Url(server, path, query, enabled(parts.get("variable")))


def _headers(written: Any) -> list[Json]:
    if isinstance(written, str):
        lines = [line.partition(":") for line in written.splitlines()]
        written = [{"key": key, "value": value} for key, _, value in lines]
    return list(
        {text(row.get("key")).lower(): row for row in enabled(written) if text(row.get("key"))}.values()
    )


def _fields(rows: list[Json], values: Values) -> Json:
    """A row that is switched off is an option all the same. A key that is sent twice is a list."""
    fields: Json = {}
    sent = [text(row.get("key")) for row in enabled(rows)]
    for row in rows:
        if (name := text(row.get("key"))) and name not in fields:
            schema = _FILE if row.get("type") == "file" else values.field(row)
            many = name.endswith("[]") or sent.count(name) > 1
            fields[name] = {"type": "array", "items": schema} if many else schema
    return fields


def _body(written: Json, media_type: str, values: Values) -> Body | None:
    mode = "" if written.get("disabled") else text(written.get("mode"))
    content = written.get(mode)
    if mode == "file":
        return Body(media_type or BINARY, _FILE)
    if mode in ("urlencoded", "formdata") and (rows := list(map(mapping, listed(content)))):
        schema = {"type": "object", "properties": _fields(rows, values), "additionalProperties": True}
        encodings = {
            text(r.get("key")): {"contentType": text(r["contentType"])} for r in rows if r.get("contentType")
        }
        return Body(FORM if mode == "urlencoded" else MULTIPART, schema, True, encodings)
    if mode == "graphql":
        query = values.resolve(text(mapping(content).get("query")))
        if "{{" in query or values.secrets.is_in(query) or _holds_secret_argument(query, values):
            raise Unusable(
                "Its GraphQL query holds a credential or an unset variable. Use GraphQL variables."
            )
        variables = mapping(content).get("variables")
        example = mapping(variables) or mapping(values.example(text(variables)))
        schema = {"type": "object", "properties": {"variables": values.schema_of(example)}}
        return Body(JSON, schema, fixed={"query": query})
    if mode == "raw" and (raw := text(content)):
        return _raw_body(
            raw, media_type, text(mapping(mapping(written.get("options")).get("raw")).get("language")), values
        )
    return None


def _holds_secret_argument(query: str, values: Values) -> bool:
    return any(map(values.secrets.is_name, re.findall(r'\b(\w++)\s*+:\s*+"', query)))


def _raw_body(raw: str, media_type: str, language: str, values: Values) -> Body:
    example = values.example(raw)
    structured = isinstance(example, dict | list)
    media_type = (
        media_type or _LANGUAGES.get(language) or (JSON if structured and not language else "text/plain")
    )
    if Syntax.of(media_type) is Syntax.JSON:
        return Body(media_type, values.schema_of(example))
    if Syntax.of(media_type) is Syntax.FORM:
        rows = [{"key": key, "value": value} for key, value in parse_qsl(raw, keep_blank_values=True)]
        return _body({"mode": "urlencoded", "urlencoded": rows}, "", values) or Body(FORM, {})
    schema = {"type": "string"}
    if raw.startswith("<"):  # Its elements show the form; its text and attributes may be credentials.
        tags = re.findall(r"<[/\w][^<>]*>", raw)
        outline = re.sub(r"""\s(?!xmlns)([\w:.-]++)\s*=\s*("[^"]*"|'[^']*')""", r' \1=""', "".join(tags))
        schema["description"] = clip(f"In this form: {outline}", 1500)
    return Body(media_type, schema)


def _scheme(auth: Json, values: Values) -> Json | None:
    kind, settings = auth.get("type"), auth_settings(auth)
    if kind in ("basic", "bearer", "jwt"):
        return {"type": "basic" if kind == "basic" else "bearer"}
    if kind == "apikey" and (name := values.resolve(text(settings.get("key")))) and "{{" not in name:
        return security.api_key(Place.QUERY if settings.get("in") == "query" else Place.HEADER, name)
    if kind == "oauth2":
        url = re.sub(r"(?<=//)[^/]*@|\?.*", "", values.resolve(text(settings.get("accessTokenUrl"))))
        scopes = values.resolve(text(settings.get("scope"))).split()
        return security.oauth2("" if "{{" in url else url, [scope for scope in scopes if "{{" not in scope])
    return None


def _key(place: Place, row: Json) -> Json | None:
    """The scheme that a header or query parameter stands for, if it carries a credential."""
    name, value = text(row.get("key")), text(row.get("value"))
    if name.lower() == "authorization" and (kind := value.partition(" ")[0].lower()) in ("basic", "bearer"):
        return {"type": kind}
    from_variable = any(security.is_credential(Place.HEADER, found) for found in VARIABLE.findall(value))
    return security.api_key(place, name) if from_variable or security.is_credential(place, name) else None
