"""An operation as a tool: flat arguments, and a binding that says where each one goes.

binding = {
    "base_url": URL, "path": the percent-encoded template, "query": pairs that are always sent,
    "headers": those always sent, "parameters": [{"argument", "name", "in", and its encoding}],
    "body": {"type", "syntax", "required", and "whole": ARGUMENT or "fields": [[ARGUMENT, PROPERTY]]},
    "security": [{SCHEME_NAME: SCHEME}], "reserved": names of API keys in the query or a cookie,
}
Only "base_url", "path" and "security" are always there.
"""

import re
from urllib.parse import quote, unquote

from baize.connectors.operations.body import arguments_of
from baize.connectors.operations.model import (
    HTTP_TOKEN,
    PLACEHOLDER,
    Entry,
    Operation,
    Parameter,
    Place,
    Unusable,
    clip,
)
from baize.connectors.operations.security import Reserved, api_key, is_credential
from baize.connectors.operations.server import PATH_CHARACTERS
from baize.connectors.wire.styles import header_value
from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools.contract import Contract, Effect

MAX_DESCRIPTION = 1000
_READS = ("GET", "HEAD", "OPTIONS")
_PLACES = list(Place)


def contract_of(name: str, entry: Entry, operation: Operation, base_url: str, reserved: Reserved) -> Contract:
    path, query, parameters = _target(entry.path, operation)
    properties: Json = {}
    required: list[str] = []
    taken: set[str] = set()

    def claim(wanted: str, place: str = "body") -> str:
        while wanted in taken:
            wanted = f"{place}_{wanted}"
        taken.add(wanted)
        return wanted

    bound: list[Json] = []
    implied: Json = {}
    for parameter in sorted(parameters, key=lambda parameter: _PLACES.index(parameter.place)):
        if parameter in reserved:
            continue
        if parameter.place in (Place.HEADER, Place.COOKIE) and not HTTP_TOKEN.fullmatch(parameter.name):
            if parameter.required:
                raise Unusable(f"{parameter.name!r} is not a legal {parameter.place} name.")
        elif is_credential(parameter.place, parameter.name):
            implied[parameter.name] = api_key(parameter.place, parameter.name)
        else:
            argument = claim(parameter.name, parameter.place)
            properties[argument] = parameter.schema
            required += [argument] if parameter.required else []
            bound.append({"argument": argument, "name": parameter.name, "in": parameter.place.value})
            bound[-1] |= parameter.encoding

    schema: Json = {"type": "object", "properties": properties, "additionalProperties": False}
    body: Json = {}
    if operation.body:
        arguments = arguments_of(operation.body, claim)
        body = arguments.binding
        required += arguments.schema.pop("required", ())
        schema |= arguments.schema | {"properties": properties | arguments.schema["properties"]}
    if required:
        schema["required"] = required

    security = [dict(alternative) for alternative in operation.security]
    if implied:
        security = [alternative | implied for alternative in security] + security + [implied]
    try:
        headers = {key: header_value(key, value) for key, value in operation.headers.items()}
        header_value("Content-Type", body.get("type", ""))
    except Invalid as error:
        raise Unusable(error.message) from None
    pieces = PLACEHOLDER.split(path)
    template = "".join(f"{{{p}}}" if n % 2 else quote(p, safe=PATH_CHARACTERS) for n, p in enumerate(pieces))
    optional = {
        "query": query,
        "headers": headers,
        "parameters": bound,
        "body": body,
        "reserved": reserved.key_names,
    }
    return Contract(
        name=name,
        description=clip(operation.description, MAX_DESCRIPTION) or f"{entry.method} {path}",
        input_schema=schema,
        effect=Effect.READ if entry.method in _READS else Effect.WRITE,
        method=entry.method,
        path=path,
        operation_id=entry.operation_id,
        tags=entry.tags,
        security_schemes=tuple(dict.fromkeys(scheme for alternative in security for scheme in alternative)),
        binding={"base_url": base_url, "path": template, "security": security}
        | {key: value for key, value in optional.items() if value},
    )


def _target(written: str, operation: Operation) -> tuple[str, list[str], list[Parameter]]:
    """The path, its fixed query and all parameters. A ?query or #fragment tells equal paths apart."""
    path, _, query = written.partition("#")[0].partition("?")
    declared = {p.name: p for p in operation.parameters if p.place is Place.PATH}
    others = [p for p in operation.parameters if p.place is not Place.PATH]
    path = re.sub(r"(?<=/):(\w+)", lambda m: f"{{{m[1]}}}" if m[1] in declared else m[0], path)
    path = PLACEHOLDER.sub(lambda m: m[0] if m[1] in declared else f"{{{m[1].strip('+*') or m[1]}}}", path)
    if ".." in unquote(path).split("/"):
        raise Unusable("Its path leaves the base URL.")

    def parameter(variable: str, name: str, place: Place) -> Parameter:
        found = declared.get(variable) or Parameter(name, place, {"type": "string"})
        return Parameter(name, place, found.schema, True, found.encoding)

    fixed = []
    in_query = {p.name for p in others if p.place is Place.QUERY}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name in in_query:
            continue
        if variable := PLACEHOLDER.fullmatch(value):
            others.append(parameter(variable[1], name, Place.QUERY))
        else:
            fixed.append(quote(pair, safe=PATH_CHARACTERS))
    in_path = [parameter(name, name, Place.PATH) for name in dict.fromkeys(PLACEHOLDER.findall(path))]
    return path if path.startswith("/") else f"/{path}", fixed, in_path + others
