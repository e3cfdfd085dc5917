"""The operations of a Swagger 2.0 or OpenAPI 3 document."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from baize.connectors.openapi import swagger
from baize.connectors.openapi.dialect import MAX_DESCRIPTION, Dialect
from baize.connectors.openapi.references import Fetch, References
from baize.connectors.openapi.schemas import Schemas
from baize.connectors.operations import security
from baize.connectors.operations.model import (
    JSON,
    PLACEHOLDER,
    Body,
    Entry,
    Operation,
    Parameter,
    Place,
    Source,
    Style,
    Syntax,
    Unusable,
    broken,
    clip,
    listed,
    mapping,
    text,
)
from baize.connectors.operations.server import origin
from baize.jsontext import Json

MAX_PARAMETERS = 1000

_METHODS = frozenset(("get", "put", "post", "delete", "options", "head", "patch", "trace", "query"))
_PLACES = frozenset(Place)
_STYLES = frozenset(Style)
_PREFERENCE = list(Syntax)


def read(document: Json, location: str, fetch: Fetch | None) -> Source:
    return _Reader(document, location, fetch).source()


class _Reader:
    def __init__(self, document: Json, location: str, fetch: Fetch | None) -> None:
        self._document = document
        self._location = location
        references = References(document, location, fetch)
        self._follow = references.follow
        self._schemas = Schemas(Dialect(references))
        self._server = self._pick_server(document) or swagger.server(document, location)
        self._schemes = dict(self._security_schemes())

    def source(self) -> Source:
        title = text(mapping(self._document.get("info")).get("title"))
        return Source(title, self._server, list(self._entries()), self._schemes)

    def _entries(self) -> Iterator[Entry]:
        paths = mapping(self._follow(self._document.get("paths"))) | mapping(self._document.get("x-ms-paths"))
        for path, written in paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = self._follow(written)
                if item is not None and not isinstance(item, dict):
                    raise Unusable("The path is not an object.")
                for method, operation in mapping(item).items():
                    if method.lower() in _METHODS:
                        yield self._entry(method.upper(), path, mapping(item), operation)
            except Unusable as error:
                yield broken(path, str(error))
        for name in () if paths else mapping(self._document.get("webhooks")):
            yield broken(
                f"webhook {name}", "A webhook is a request that the service sends, not one that it takes."
            )

    def _entry(self, method: str, path: str, item: Json, written: Any) -> Entry:
        with suppress(Unusable):  # Loading it says why.
            written = self._follow(written)
        head = mapping(written)
        tags = tuple(filter(None, map(text, listed(head.get("tags")))))
        load = partial(self._operation, method, item, written)
        return Entry(method, path, load, text(head.get("operationId")) or None, tags)

    def _operation(self, method: str, item: Json, written: Any, budget: int) -> Operation:
        operation = self._follow(written)
        if not isinstance(operation, dict):
            raise Unusable("The operation is not an object.")
        declared = self._parameters(item, operation)
        parameters = [self._parameter(found, budget) for found in declared if found["in"] in _PLACES]
        body = self._follow(operation.get("requestBody"))
        body = body or swagger.request_body(declared, self._inherited_types(operation, "consumes"))
        prose = dict.fromkeys(text(operation.get(key)) for key in ("summary", "description"))
        description = "\n\n".join(filter(None, prose)) or text(item.get("summary"))
        return Operation(
            server=self._pick_server(operation) or self._pick_server(item) or self._server,
            description=f"Deprecated. {description}" if operation.get("deprecated") is True else description,
            parameters=parameters,
            body=self._body(method, body, budget) if body else None,
            headers=_media_headers(parameters) | self._accept(operation),
            security=self._security(operation),
        )

    def _parameters(self, item: Json, operation: Json) -> list[Json]:
        found: dict[tuple[str, str], Json] = {}
        for owner in (item, operation):
            if not isinstance(declared := self._follow(owner.get("parameters")) or [], list):
                raise Unusable("Its parameters are not a list.")
            for parameter in map(self._follow, declared):
                name, place = text(mapping(parameter).get("name")), text(mapping(parameter).get("in")).lower()
                if place not in (*_PLACES, "body", "formdata"):
                    raise Unusable(f"The parameter {name!r} needs a known place under `in`.")
                if not name and place != "body":  # An empty row, as converters leave them.
                    continue
                key = "" if place == "body" else name.lower() if place == "header" else name
                found[place, key] = parameter | {"in": place}
        if len(found) > MAX_PARAMETERS:
            raise Unusable(f"It has more than {MAX_PARAMETERS} parameters.")
        return list(found.values())

    def _parameter(self, written: Json, budget: int) -> Parameter:
        if content := mapping(written.get("content")):
            media_type, media = next(iter(content.items()))
            schema = mapping(media).get("schema")
            encoding: Json = {"style": Style.JSON.value} if Syntax.of(media_type) is Syntax.JSON else {}
        else:
            written = written if "schema" in written else swagger.parameter(written)
            schema, encoding = written["schema"], _encoding(written)
        schema = self._schemas.inline(schema, budget // 4)
        if description := text(written.get("description")):
            schema = schema | {"description": clip(description, MAX_DESCRIPTION)}
        required = written.get("required") in (True, "true")
        return Parameter(text(written["name"]), Place(written["in"]), schema, required, encoding)

    def _body(self, method: str, written: Any, budget: int) -> Body | None:
        if not isinstance(written, dict):
            raise Unusable("Its requestBody is not an object.")
        if not (content := mapping(written.get("content"))):
            return None
        media_type = min(content, key=_preference)
        media = mapping(self._follow(content[media_type]))
        is_xml = Syntax.of(media_type) is Syntax.XML
        schema = self._schemas.inline(media.get("schema"), budget, xml=is_xml)
        if is_xml and (reference := text(mapping(media.get("schema")).get("$ref"))):
            schema = schema | {"xml": {"name": reference.rpartition("/")[2]} | schema.get("xml", {})}
        if "description" not in schema and (description := text(written.get("description"))):
            schema = schema | {"description": clip(description, MAX_DESCRIPTION)}
        # Authors rarely mark a body as required, and few services take a write without theirs.
        required = written.get("required", method in ("POST", "PUT", "PATCH")) in (True, "true")
        encodings = {
            name: _encoding(mapping(found)) for name, found in mapping(media.get("encoding")).items()
        }
        return Body(media_type, schema, required, encodings)

    def _inherited_types(self, operation: Json, key: str) -> list[str]:
        return [text(media_type) for media_type in listed(operation.get(key, self._document.get(key)))]

    def _accept(self, operation: Json) -> dict[str, str]:
        offered = self._inherited_types(operation, "produces")
        for status, response in mapping(operation.get("responses")).items():
            if status.startswith("2"):
                with suppress(Unusable):  # A request can be right though its reply is described wrongly.
                    offered += mapping(mapping(self._follow(response)).get("content"))
        best = min(offered, key=_preference, default="*")
        return {"Accept": best} if "*" not in best and Syntax.of(best) is Syntax.JSON else {}

    def _pick_server(self, owner: Json) -> str | None:
        """The first, unless another served the description: staging often lists production first."""
        urls = [_server_url(server) for server in listed(owner.get("servers")) if isinstance(server, dict)]
        if not urls:
            return None
        home = origin(self._location)
        return next((url for url in urls if home and origin(url) == home), urls[0])

    def _security_schemes(self) -> Iterator[tuple[str, Json]]:
        components = mapping(self._document.get("components"))
        declared = mapping(components.get("securitySchemes") or self._document.get("securityDefinitions"))
        for name, written in declared.items():
            with suppress(Unusable):
                if scheme := _scheme(mapping(self._follow(written))):
                    yield name, scheme

    def _security(self, operation: Json) -> list[Json]:
        return [
            {
                name: scheme | {"scopes": list(map(text, listed(scopes)))} if "scopes" in scheme else scheme
                for name, scopes in mapping(alternative).items()
                if (scheme := self._schemes.get(name))
            }
            for alternative in listed(operation.get("security", self._document.get("security")))
        ]


def _preference(media_type: str) -> tuple[int, bool, bool, bool]:
    return (
        _PREFERENCE.index(Syntax.of(media_type)),
        "*" in media_type,
        media_type != JSON,
        "json-patch" in media_type,
    )


def _media_headers(parameters: list[Parameter]) -> dict[str, str]:
    """OpenAPI says to ignore these parameters, but a service that requires one needs it."""
    headers = {}
    for parameter in parameters:
        name, schema = parameter.name.title(), parameter.schema
        if parameter.place is Place.HEADER and parameter.required and name in ("Accept", "Content-Type"):
            offered = [schema.get("default"), *schema.get("enum", ()), *schema.get("examples", ())]
            headers[name] = next(filter(None, map(text, offered)), JSON)
    return headers


def _encoding(written: Json) -> Json:
    encoding = {
        key: written[key] for key in ("explode", "allowReserved") if isinstance(written.get(key), bool)
    }
    if (style := text(written.get("style"))) in _STYLES:
        encoding["style"] = str(style)
    if content_type := text(written.get("contentType")):
        encoding["contentType"] = content_type
    return encoding


def _server_url(server: Json) -> str:
    values = {}
    for name, variable in mapping(server.get("variables")).items():
        default = mapping(variable).get("default", next(iter(listed(mapping(variable).get("enum"))), None))
        if default is not None:
            values[name] = text(default)
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text(server.get("url")))


def _scheme(written: Json) -> Json | None:
    kind = text(written.get("type")).lower()
    kind = text(written.get("scheme")).lower() if kind == "http" else kind
    if kind == "apikey" and written.get("in") in ("header", "query", "cookie") and text(written.get("name")):
        return security.api_key(written["in"], text(written["name"]))
    if kind in ("basic", "bearer", "openidconnect"):
        return {"type": "basic" if kind == "basic" else "bearer"}
    if kind == "oauth2":
        flows = mapping(written.get("flows"))
        ranked = [
            mapping(flow) for flow in (flows.get("clientCredentials"), *flows.values(), written) if flow
        ]
        flow = next((flow for flow in ranked if "tokenUrl" in flow), ranked[0])
        return security.oauth2(text(flow.get("tokenUrl")), mapping(flow.get("scopes")))
    return None
