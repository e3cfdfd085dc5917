"""A tool as the model sees it: the plain subset of JSON Schema that providers accept, within a size."""

import re
from dataclasses import dataclass
from typing import Any

from baize.jsontext import Json, encode
from baize.tools.contract import Contract

_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_LINK = re.compile(r"\[([^\[\]]{0,200})\]\([^()\s]{0,400}\)")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?](?= )|[。！？]")
_LAST_PARAGRAPH = 240  # The runtime's own instruction comes last and is no longer than this.
_NODES = 2_000  # References can multiply a small schema without end.


@dataclass(frozen=True, slots=True)
class _Detail:
    description: int  # Characters for the tool.
    argument: int  # Characters for an argument.
    nested: int  # Characters for a field inside an argument.
    depth: int  # Levels of objects whose optional fields are listed.
    choices: int  # The longest enum that is listed.
    optional: int = 1_000  # Optional fields listed for one object.


_FULL = _Detail(4_000, 1_000, 500, 8, 500)
_LADDER = (
    _Detail(1_000, 300, 150, 5, 200),
    _Detail(300, 160, 80, 4, 60),
    _Detail(200, 80, 0, 3, 60),
    _Detail(160, 50, 0, 2, 40),
    _Detail(160, 0, 0, 2, 40),
)
# These cost the model fields, not just prose, so they are for a definition that is still far too large.
_LAST_RESORTS = (
    _Detail(160, 0, 0, 1, 40),
    _Detail(160, 0, 0, 1, 12, 60),
    _Detail(160, 0, 0, 1, 12, 20),
    _Detail(160, 0, 0, 0, 0, 0),
)


def define(contract: Contract, aim: int, limit: int) -> bytes:
    """Prose is shortened to get down to `aim` bytes, and optional structure to get down to `limit`."""
    for detail in (_FULL, *_LADDER):
        if len(definition := _render(contract, detail)) <= aim:
            return definition
    for detail in _LAST_RESORTS:
        if len(definition) <= limit:
            break
        definition = _render(contract, detail)
    return definition


def _render(contract: Contract, detail: _Detail) -> bytes:
    schema = _Plain(contract.input_schema, detail).of(contract.input_schema, "", 0, ())
    parameters = {"type": "object", "properties": schema.get("properties", {})}
    parameters |= {key: schema[key] for key in ("required", "additionalProperties") if key in schema}
    description = _describe(contract.description, detail.description)
    function = {"name": contract.name, "description": description, "parameters": parameters}
    return encode({"type": "function", "function": function})


def _describe(text: str, limit: int) -> str:
    text = text.strip()
    if len(text) <= limit:
        return text
    body, _, last = text.rpartition("\n\n")
    if not body or len(last) > _LAST_PARAGRAPH:
        return _shorten(text, limit)
    return f"{_shorten(body, limit)}\n\n{last}"


def _shorten(text: str, limit: int) -> str:
    """Whole sentences where that leaves enough."""
    if len(text) <= limit or not limit:
        return text[:limit]
    text = _LINK.sub(r"\1", text[: limit * 4])
    text = " ".join(re.sub(r"(?<=\w)\n\n", ". ", text).split())
    if len(text) <= limit:
        return text
    end = max((found.end() for found in _SENTENCE_END.finditer(text, 0, limit + 1)), default=0)
    return text[:end] if end > limit // 8 else f"{text[:limit].rsplit(' ', 1)[0]}…"


class _Plain:
    """Inlines references and merges compositions. It may accept more than the full schema, never less."""

    def __init__(self, root: Json, detail: _Detail) -> None:
        self._root = root
        self._detail = detail
        self._nodes = _NODES

    def of(self, schema: Any, name: str, depth: int, inside: tuple[str, ...]) -> Json:
        schema, inside = self._flatten(schema, inside)
        options = schema.get("anyOf") or schema.get("oneOf")
        plain = self._own(schema, depth, inside)
        if isinstance(options, list) and depth < 12:
            shared = {key: schema[key] for key in ("type",) if key in schema}
            variants = [
                self.of(shared | option, name, depth, (*inside, ""))
                for option in options[:50]
                if isinstance(option, dict) and len(inside) < 24
            ]
            plain = _either(plain, variants, merge=depth == 0)
        if plain.get("type") == "array":
            plain.setdefault("items", {})  # OpenAI refuses an array without it.
        limit = self._detail.argument if depth <= 1 else self._detail.nested
        text = schema.get("description") or schema.get("title")
        if isinstance(text, str) and limit and text.lower() != name.replace("_", " ").lower():
            plain["description"] = _shorten(text.strip(), limit)
        return plain

    def _flatten(self, schema: Any, inside: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        self._nodes -= 1
        if not isinstance(schema, dict):
            return {}, inside
        if "$ref" not in schema and "allOf" not in schema:
            return schema, inside
        parts = list(schema["allOf"]) if isinstance(schema.get("allOf"), list) else []
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in inside:
            parts.append(self._resolve(reference))
            inside = (*inside, reference)
        merged: Json = {}
        for part in parts if self._nodes > 0 else ():
            flat, inside = self._flatten(part, inside)
            merged = _both(merged, flat)
        return _both(merged, {k: v for k, v in schema.items() if k not in ("$ref", "allOf")}), inside

    def _resolve(self, reference: str) -> Any:
        target: Any = self._root
        for step in reference.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        return target

    def _own(self, schema: Json, depth: int, inside: tuple[str, ...]) -> Json:
        detail = self._detail
        plain: Json = {}
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        choices = [choice for choice in choices if choice is not None] if isinstance(choices, list) else []
        kinds = _kinds(schema, choices)
        if len(kinds) == 1:
            plain["type"] = kinds[0]
        if choices and len(choices) <= detail.choices:
            plain["enum"] = choices
        elif choices:
            plain["description"] = f"One of {len(choices)} values, such as {encode(choices[:3]).decode()}."
        if schema.get("format") in ("date-time", "date", "time", "duration", "email", "uuid"):
            plain["format"] = schema["format"]
        if detail.nested:
            plain |= {key: schema[key] for key in _LIMITS if key in schema}
        default = schema.get("default")
        if detail.argument and default not in (None, "", False) and len(encode(default)) <= detail.argument:
            plain["default"] = default
        if "array" in kinds:
            deeper = len(inside) < 24 and self._nodes > 0
            plain["items"] = self.of(schema.get("items"), "", max(depth, 1), (*inside, "")) if deeper else {}
        if "object" in kinds and depth < 12 and self._nodes > 0:
            plain |= self._fields(schema, depth, inside)
        if len(kinds) > 1:
            own = {"array": ("items",), "object": ("properties", "required", "additionalProperties")}
            plain["anyOf"] = [
                {"type": kind} | {key: plain.pop(key) for key in own.get(kind, ()) if key in plain}
                for kind in kinds
            ]
        return plain

    def _fields(self, schema: Json, depth: int, inside: tuple[str, ...]) -> Json:
        fields, required = _properties(schema), _required(schema)
        optional = [name for name in fields if name not in required]
        listed = {*required, *optional[: self._detail.optional if depth < self._detail.depth else 0]}
        plain: Json = {}
        if listed:
            plain["properties"] = {
                name: self.of(fields.get(name), name, depth + 1, inside)
                for name in dict.fromkeys([*fields, *required])
                if name in listed
            }
        if required:
            plain["required"] = required
        if not fields and isinstance(others := schema.get("additionalProperties"), dict) and others:
            plain["additionalProperties"] = self.of(others, "", depth + 1, inside)
        return plain


def _kinds(schema: Json, choices: list[Any]) -> list[str]:
    declared = schema.get("type")
    if isinstance(declared, str | list):
        kinds = [declared] if isinstance(declared, str) else declared
        return [kind for kind in kinds if kind != "null"] or kinds
    if "properties" in schema or "required" in schema:
        return ["object"]
    return ["array"] if "items" in schema else sorted({_TYPES[type(choice)] for choice in choices})


def _properties(schema: Json) -> Json:
    fields = schema.get("properties")
    return fields if isinstance(fields, dict) else {}


def _required(schema: Json) -> list[str]:
    names = schema.get("required")
    return list(dict.fromkeys(map(str, names))) if isinstance(names, list) else []


def _both(first: Json, second: Json) -> Json:
    merged = first | second
    if fields := _properties(first):
        merged["properties"] = fields | {
            name: {"allOf": [fields[name], field]} if name in fields else field
            for name, field in _properties(second).items()
        }
    if required := _required(first):
        merged["required"] = required + _required(second)
    return merged


def _either(plain: Json, variants: list[Json], merge: bool) -> Json:
    """Providers refuse alternatives at the top, so there they become one object with every field."""
    variants = list({encode(v): v for v in variants if v.get("type") != "null"}.values())
    if not variants:
        return plain
    if not merge and "properties" not in plain:
        if len(variants) == 1:
            return plain | variants[0]
        return {key: value for key, value in plain.items() if key not in ("type", "items")} | {
            "anyOf": variants
        }
    fields: dict[str, list[Json]] = {}
    for variant in variants:
        for name, field in _properties(variant).items():
            fields.setdefault(name, []).extend([field] if field else [])
    merged = {name: _either({}, options, merge=False) for name, options in fields.items()}
    always = [name for name in _required(variants[0]) if all(name in _required(v) for v in variants)]
    plain = plain | {"properties": merged | _properties(plain)}
    required = list(dict.fromkeys(_required(plain) + always))
    return plain | {"required": required} if required else plain
