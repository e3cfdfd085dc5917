"""One level of any version's schema as JSON Schema 2020-12, with no `$ref` or `allOf` to follow.

Subschemas stay as they were written. `nullable`, `readOnly`, `discriminator` and `xml` stay as marks.
"""

import re
from contextlib import suppress
from typing import Any

from baize import jsontext
from baize.connectors.openapi.references import References
from baize.connectors.operations.model import clip, listed, mapping, text
from baize.jsontext import Json

MAX_DESCRIPTION = 500
MAX_ENUM_BYTES = 16_000

ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
MANY_SCHEMAS = ("oneOf", "anyOf", "allOf", "prefixItems")
NAMED_SCHEMAS = ("properties", "patternProperties")

_TYPES = {kind: kind for kind in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"file": "string", "int": "integer", "float": "number", "double": "number", "bool": "boolean"}
_COUNTS = {"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_FLAGS = {"nullable", "x-nullable", "readOnly", "uniqueItems", "deprecated"}
_NOTES = {"description", "default", "examples", "format", "xml", "additionalProperties"}


class Dialect:
    def __init__(self, references: References) -> None:
        self._references = references
        self._levels: dict[int, tuple[Any, Json]] = {}  # Holding the schema keeps its id from being reused.

    def level(self, schema: Any) -> Json:
        """The same object for the same schema, which is how cycles are seen."""
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        if id(schema) not in self._levels:
            self._levels[id(schema)] = schema, {}  # What a schema that includes itself sees.
            try:
                self._levels[id(schema)] = schema, self._combined(schema)
            except BaseException:
                del self._levels[id(schema)]
                raise
        return self._levels[id(schema)][1]

    def _combined(self, schema: Json) -> Json:
        own = _own(schema)
        parts = listed(schema.get("allOf"))
        if isinstance(reference := schema.get("$ref"), str):
            parts = [self._references.target(reference), *parts]
        if len(parts) == 1 and not own:
            return self.level(parts[0])
        combined: Json = {}
        for part in parts:
            combined = _merge(combined, self._inherited(self.level(part), schema))
        return _merge(combined, own) if combined else own

    def _inherited(self, parent: Json, child: Json) -> Json:
        """A parent that lists its children as alternatives does not pass that list on to them."""
        for keyword in ("oneOf", "anyOf"):
            references = [text(mapping(branch).get("$ref")) for branch in parent.get(keyword, ())]
            if any(self._references.target(reference) is child for reference in references if reference):
                return {key: value for key, value in parent.items() if key not in (keyword, "discriminator")}
        return parent


def _own(schema: Json) -> Json:
    """A keyword whose value is of the wrong kind is left out."""
    level: Json = {}
    declared = schema.get("type")
    if declared:
        kinds = [
            _TYPES.get(text(kind).lower()) if kind else "null" for kind in listed(declared) or [declared]
        ]
        if "null" in kinds and len(set(kinds)) > 1:
            level["nullable"] = True
            kinds = [kind for kind in kinds if kind != "null"]
        if all(kinds):
            level["type"] = kinds[0] if len(set(kinds)) == 1 else list(dict.fromkeys(kinds))
    for key, value in schema.items():
        if key in _FLAGS:
            if value is True:
                level[key.removeprefix("x-")] = True
        elif key in _COUNTS:
            if type(value) is int and value >= 0:
                level[key] = value
        elif key in _BOUNDS or key == "multipleOf":
            if type(value) in (int, float) and (key in _BOUNDS or value > 0):
                level[key] = value
        elif key in ONE_SCHEMA:
            if isinstance(value, dict | bool):
                level[key] = value
        elif key in NAMED_SCHEMAS or key == "xml":
            if isinstance(value, dict) and value:
                level[key] = value
        elif key in ("oneOf", "anyOf", "prefixItems"):
            if listed(value):
                level[key] = value
        elif (key == "const" or (key == "default" and value is not None)) and len(repr(value)) <= 200:
            level[key] = value
    _add_notes(level, schema)
    _add_older_forms(level, schema)
    return level


def _add_notes(level: Json, schema: Json) -> None:
    if description := text(schema.get("description")) or text(schema.get("title")):
        level["description"] = clip(description, MAX_DESCRIPTION)
    if kind := text(schema.get("format")):
        level["format"] = kind[:50]
    example = schema.get("example", next(iter(listed(schema.get("examples"))), None))
    if isinstance(example, str) and 0 < len(example) <= 80 and "enum" not in schema:
        level["examples"] = [example]
    if discriminator := schema.get("discriminator"):
        level["discriminator"] = True
        for keyword in level.keys() & {"oneOf", "anyOf"}:
            level[keyword] = [_tagged(branch, mapping(discriminator)) for branch in level[keyword]]
    if "pattern" in schema and (pattern := portable(schema["pattern"])):
        level["pattern"] = pattern


def _tagged(branch: Any, discriminator: Json) -> Any:
    """A branch that says which value selects it, since inlining loses the names of schemas."""
    field, reference = text(discriminator.get("propertyName")), text(mapping(branch).get("$ref"))
    if not (field and reference) or "properties" in branch:
        return branch
    name = reference.rpartition("/")[2]
    targets = mapping(discriminator.get("mapping")).items()
    values = [value for value, target in targets if text(target).rpartition("/")[2] == name]
    # Generators often leave the mapping out though their values are not the names, so a name is only a hint.
    return branch | {"properties": {field: {"enum": values} if values else {"example": name}}}


def _add_older_forms(level: Json, schema: Json) -> None:
    raw = "contentMediaType" in schema and "contentEncoding" not in schema
    if "file" in (schema.get("type"), schema.get("format")) or (
        raw and "json" not in text(schema["contentMediaType"])
    ):
        level |= {"type": "array" if level.get("type") == "array" else "string", "format": "binary"}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in level:
            level[exclusive] = level.pop(bound)
    if positional := listed(schema.get("items")):
        level["items"] = positional[0] if len(positional) == 1 else {"anyOf": positional}
    required = [text(name) for name in listed(schema.get("required"))]
    required += [
        name for name, found in level.get("properties", {}).items() if mapping(found).get("required") is True
    ]
    if required:
        level["required"] = list(dict.fromkeys(filter(None, required)))
    if (values := listed(schema.get("enum"))) and len(repr(values)) <= MAX_ENUM_BYTES:
        if level.get("type") == "array" and not any(isinstance(value, list) for value in values):
            level["items"] = {"allOf": [level.get("items", {}), {"enum": values}]}
        else:
            level["enum"] = [_as_type(value, level.get("type")) for value in values]
            if all(isinstance(value, str) for value in level["enum"]):
                level["type"] = "string"


def _as_type(value: Any, kind: Any) -> Any:
    """`type: string, enum: [1, 2]` could never be met as it is written."""
    if kind == "string" and isinstance(value, int | float):
        return jsontext.dumps(value)
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        with suppress(ValueError):
            return jsontext.loads(value)
    return value


def portable(pattern: Any) -> str | None:
    """Providers refuse a whole request over one pattern in a dialect that they do not know."""
    if not isinstance(pattern, str) or len(pattern) > 1000 or re.search(r"\[\[|\[:|--|&&|~~|\|\|", pattern):
        return None
    if literal := re.fullmatch(r"/(\^.*|.*\$|.*[]+*}])/([a-z]*)", pattern):  # Written as in JavaScript.
        return None if "i" in literal[2] else portable(literal[1])
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return None
    return pattern


def _merge(first: Json, second: Json) -> Json:
    """What satisfies both. Where they describe the value, `second` is the more specific."""
    merged = first | second
    if "enum" in merged or "const" in merged:
        merged.pop("examples", None)
    for key in [key for key in second if key in first and first[key] != second[key] and key not in _NOTES]:
        a, b = first[key], second[key]
        if key in NAMED_SCHEMAS:
            merged[key] = a | {
                name: {"allOf": [a[name], found]} if name in a else found for name, found in b.items()
            }
        elif key == "items":
            merged[key] = {"allOf": [a, b]}
        elif key == "required":
            merged[key] = list(dict.fromkeys(a + b))
        elif key == "enum":
            merged[key] = [value for value in b if value in a] or b
        elif key in _COUNTS or key in _BOUNDS:
            merged[key] = max(a, b) if "min" in key.lower() else min(a, b)
        elif key == "type":
            merged[key] = a if (a, b) == ("integer", "number") or a in listed(b) else b
        elif key in ("oneOf", "anyOf", "pattern", "multipleOf", "not"):
            merged["allOf"] = [*merged.get("allOf", ()), {key: a}]
    return merged
