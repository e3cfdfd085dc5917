"""A request body as arguments: its properties where it is an object, else one `items` or `value`."""

from collections.abc import Callable
from dataclasses import dataclass

from baize.connectors.operations.model import BINARY, JSON, Body, Syntax, Unusable, listed
from baize.jsontext import Json

_FILE_HINT = "Text, or any file as data:TYPE;name=FILENAME;base64,DATA"
_ALTERNATIVES = ("oneOf", "anyOf")
_STRUCTURED = (Syntax.JSON, Syntax.FORM, Syntax.MULTIPART, Syntax.XML)


@dataclass(frozen=True, slots=True)
class Arguments:
    schema: Json  # Keywords for the tool's input schema.
    binding: Json


def arguments_of(body: Body, claim: Callable[[str], str]) -> Arguments:
    """`claim` gives a property the name that it has as an argument."""
    schema, media_type, syntax = body.schema, body.media_type, Syntax.of(body.media_type)
    if syntax is Syntax.FORM and not _types(schema):
        schema = schema | {"type": "object"}
    if _is_file(schema) or (syntax is Syntax.BYTES and not _has_structure(schema)):
        schema, syntax = (
            _hinted({"type": "string", "description": schema.get("description", "")}),
            Syntax.BYTES,
        )
    elif syntax is Syntax.XML and not _has_structure(schema):
        schema, syntax = {"type": "string", "description": schema.get("description", "XML text")}, Syntax.TEXT
    if "*" in media_type:
        media_type = {Syntax.JSON: JSON, Syntax.TEXT: "text/plain"}.get(syntax, BINARY)
    binding: Json = {"type": media_type, "syntax": syntax.value, "required": body.required}
    if syntax is Syntax.XML:
        binding["layout"] = _layout(schema)
    if _types(schema) == {"object"} and (syntax in _STRUCTURED or _has_structure(schema)):
        return _spread(body, schema, claim, binding)
    if syntax is Syntax.MULTIPART:
        raise Unusable("Its multipart body does not name its parts. Describe it as an object.")
    name = claim("items" if _types(schema) == {"array"} else "value")
    keywords = {"properties": {name: schema}, "required": [name] if body.required else []}
    return Arguments(keywords, binding | {"whole": name})


def _spread(body: Body, schema: Json, claim: Callable[[str], str], binding: Json) -> Arguments:
    parts = _parts(schema)
    variants: dict[str, list[Json]] = {}
    for part in parts:
        for name, variant in part.get("properties", {}).items():
            if variant not in variants.setdefault(name, []):
                variants[name].append(variant)
    for part in parts:
        for name in part.get("required", ()):
            variants.setdefault(name, [{}])
    shared: Json = {
        name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in variants.items()
    }
    shared |= schema.get("properties", {})
    names = {name: claim(name) for name in shared}

    encodings = {name: encoding for name, encoding in body.encodings.items() if encoding}
    if binding["syntax"] == Syntax.MULTIPART:
        for name, declared in shared.items():
            if _is_file(declared) or _is_file(declared.get("items", {})):
                encodings[name] = encodings.get(name, {}) | {"file": True}
                shared[name] = _hinted(declared)

    keywords: Json = {"properties": {names[name]: found for name, found in shared.items()}}
    required = [names[name] for name in schema.get("required", ())]
    if body.required:
        keywords |= {"required": required} | _choices(schema, shared, names)
    elif required:
        keywords["dependentRequired"] = dict.fromkeys(names.values(), required)

    # A misspelt argument would be ignored by most services, so only a body that says so takes others.
    others = [part["additionalProperties"] for part in parts if "additionalProperties" in part]
    is_open = any(other is not False for other in others) or not (
        others or any("properties" in p for p in parts)
    )
    if is_open or any("patternProperties" in part for part in parts):
        keywords["additionalProperties"] = (len(parts) == 1 and schema.get("additionalProperties")) or True
    extras = {"open": "additionalProperties" in keywords, "encodings": encodings, "fixed": body.fixed}
    fields = [[argument, name] for name, argument in names.items()]
    return Arguments(keywords, binding | {"fields": fields} | {k: v for k, v in extras.items() if v})


def _choices(schema: Json, shared: Json, names: dict[str, str]) -> Json:
    """The body's alternatives in terms of arguments, without what the shared properties already say."""
    keywords: Json = {}
    for keyword in _ALTERNATIVES:
        branches = [_choice(branch, shared, names) for branch in _branches(schema, keyword)]
        if branches and all(branches):
            keywords[keyword] = branches
    return keywords


def _choice(branch: Json, shared: Json, names: dict[str, str]) -> Json:
    own = branch.get("properties", {})
    properties: Json = {names[name]: found for name, found in own.items() if found != shared[name]}
    if branch.get("additionalProperties") is False:
        properties |= {argument: False for name, argument in names.items() if name not in own}
    keywords = {"properties": properties, "required": [names[name] for name in branch.get("required", ())]}
    return {key: value for key, value in keywords.items() if value} | _choices(branch, shared, names)


def _branches(schema: Json, keyword: str) -> list[Json]:
    return [branch for branch in schema.get(keyword, ()) if branch.get("type") != "null"]


def _parts(schema: Json) -> list[Json]:
    branches = [branch for keyword in (*_ALTERNATIVES, "allOf") for branch in _branches(schema, keyword)]
    return [schema, *(part for branch in branches for part in _parts(branch))]


def _types(schema: Json) -> set[str]:
    if declared := schema.get("type"):
        return set(listed(declared) or [declared]) - {"null"}
    return {kind for part in _parts(schema)[1:] for kind in _types(part)}


def _has_structure(schema: Json) -> bool:
    return any(part.get("properties") or part.get("items") for part in _parts(schema))


def _is_file(schema: Json) -> bool:
    return schema.get("format") == "binary" or any(map(_is_file, _branches(schema, "anyOf")))


def _hinted(schema: Json) -> Json:
    return schema | {"description": f"{schema.get('description', '')} ({_FILE_HINT})".lstrip()}


def _layout(schema: Json) -> Json:
    """The `xml` hints of a schema, with its properties in order."""
    layout = dict(schema.get("xml", {}))
    properties = {
        name: found for part in _parts(schema) for name, found in part.get("properties", {}).items()
    }
    if properties:
        layout["properties"] = [[name, _layout(found)] for name, found in properties.items()]
    if "items" in schema:
        layout["items"] = _layout(schema["items"])
    return layout
