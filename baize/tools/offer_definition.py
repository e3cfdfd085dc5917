"""A tool as the model sees it: the plain subset of JSON Schema that providers accept, within a size."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from baize.jsontext import Json, encode
from baize.tools.contract import Contract, Effect

_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_MARKUP = re.compile(
    r"\[([^\[\]]{0,200})\]\([^()\s]{0,400}\)|</?(?:p|br|code|a|ul|li|b|em|strong)\b[^<>]{0,400}>"
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?](?= )|[。！？]")
_SAYS_NOTHING = frozenset(
    """a an the of for to in on by with its this that is are be s you your name id unique uniquely identifier
    identifies specific specified given existing single whether about information details object get
    gets retrieve retrieves return returns list lists use used api endpoint""".split()  # noqa: SIM905
)
_PAGING = re.compile(r"(?i)page|per_?page|page_?size|limit|offset|max_?results|start_?at|page_?token|cursor")
_WORDY = 1_100  # Bytes up to which optional arguments keep a few words each.
_NODES = 2_000  # References can multiply a small schema without end.
NAME = re.compile(r"[\w-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Detail:
    description: int  # Characters for the tool.
    needed: int  # Characters for a required argument.
    optional: int  # Characters for any other argument.
    nested: int  # Characters for a field inside an argument.
    depth: int = 8  # Levels of objects whose optional fields are listed.
    width: int = 1_000  # Optional fields listed for one object.
    choices: int = 500  # The longest enum that is listed.
    brief: bool = True  # Leaves out bounds, and prose that only repeats a name.


_SHORTER = (
    _Detail(4_000, 1_000, 1_000, 500, brief=False),
    _Detail(1_000, 300, 300, 150, brief=False),
    _Detail(240, 160, 120, 60),
    _Detail(120, 64, 48, 0),
)
# These cost the model more than detail, so they are for a definition that is still far too large.
_LAST_RESORTS = (
    _Detail(120, 64, 0, 0),
    _Detail(120, 64, 0, 0, depth=3, choices=100),
    _Detail(120, 64, 0, 0, depth=2, choices=60),
    _Detail(120, 60, 0, 0, depth=1, choices=40),
    _Detail(120, 0, 0, 0, depth=1, width=50, choices=12),
    _Detail(120, 0, 0, 0, depth=1, width=15, choices=12),
    _Detail(120, 0, 0, 0, depth=0, choices=0),
)


def define(contract: Contract, catalog: Container[str], aim: int, limit: int) -> bytes:
    """Prose is shortened towards `aim` bytes. Optional fields go only to get down to `limit`."""
    body, last = split_order(contract.description, catalog)
    steps = [(detail, aim) for detail in _SHORTER[:-1]] + [(_SHORTER[-1], max(aim, _WORDY))]
    for detail, size in steps + [(detail, limit) for detail in _LAST_RESORTS]:
        summary = _shorten(body, detail.description)
        description = "\n\n".join(filter(None, (_unrepeated(summary) if detail.brief else summary, last)))
        function = {
            "name": contract.name,
            "description": description,
            "parameters": _parameters(contract, detail),
        }
        if len(definition := encode({"type": "function", "function": function})) <= size:
            break
    return definition


def split_order(description: str, catalog: Container[str]) -> tuple[str, str]:
    """A last paragraph that names another tool says what to call first. It is neither cut nor searched."""
    body, _, last = description.strip().rpartition("\n\n")
    if body and len(last) <= 400 and any(word in catalog for word in NAME.findall(last)):
        return body, last
    return description.strip(), ""


def _parameters(contract: Contract, detail: _Detail) -> Json:
    schema = _Plain(contract, detail).of(contract.input_schema, 0, ())
    parameters = {"type": "object", "properties": schema.get("properties", {})}
    return parameters | {key: schema[key] for key in ("required", "additionalProperties") if key in schema}


def _shorten(text: str, limit: int) -> str:
    """Whole sentences where that leaves enough."""
    if not limit or (len(text) <= limit and "</" not in text):
        return text[:limit]
    text = _MARKUP.sub(r"\1", text[: limit * 4])
    text = " ".join(re.sub(r"(?<=\w)\n\n", ". ", text).split())
    if len(text) <= limit:
        return text
    end = max((found.end() for found in _SENTENCE_END.finditer(text, 0, limit + 1)), default=0)
    return text[:end] if end >= 10 else f"{text[:limit].rsplit(' ', 1)[0]}…"


def _unrepeated(text: str) -> str:
    """Without a second half such as that of "Delete a folder. Deletes the specified folder."."""
    title, *rest = re.split(r"(?<=\.) |\n\n", text, maxsplit=1)
    return title if rest and _adds_nothing(rest[0], title) else text


def _adds_nothing(text: str, known: str) -> bool:
    known = known.lower()
    said = set(re.findall(r"\w+", text.lower())) - _SAYS_NOTHING
    return all((word[:4] if word.isascii() else word) in known for word in said)


class _Plain:
    """Inlines references and merges compositions.

    Apart from null, it accepts all that the full schema does.
    """

    def __init__(self, contract: Contract, detail: _Detail) -> None:
        self._root = contract.input_schema
        self._context = f"{contract.name} {contract.path} {contract.description[:60]}"
        self._reads = contract.effect is Effect.READ  # A write's `limit` may be a credit limit.
        self._detail = detail
        self._nodes = _NODES

    def of(self, schema: Any, depth: int, inside: tuple[str, ...], name: str = "", prose: int = 0) -> Json:
        """`inside` has the references being expanded, and "" for each list or alternative on the way."""
        schema, inside = self._flatten(schema, inside)
        options = schema.get("anyOf") or schema.get("oneOf")
        plain = self._own(schema, depth, inside)
        if (
            isinstance(options, list)
            and len(options) <= self._detail.choices
            and self._may_descend(depth, inside)
        ):
            shared = {key: schema[key] for key in ("type",) if key in schema}
            variants = [
                self.of(
                    shared | (option if isinstance(option, dict) else {}),
                    depth,
                    (*inside, ""),
                    name,
                    min(prose, self._detail.nested),
                )
                for option in options
            ]
            plain = _either(plain, variants, merge=depth == 0)
        if plain.get("type") == "array":
            plain.setdefault("items", {})  # OpenAI refuses an array without it.
        text = schema.get("description")
        if (
            isinstance(text, str)
            and (text := _shorten(text.strip(), prose))
            and not self._restates(text, name)
        ):
            plain["description"] = text
        return plain

    def _may_descend(self, depth: int, inside: tuple[str, ...]) -> bool:
        return depth < 12 and len(inside) < 24 and self._nodes > 0

    def _restates(self, text: str, name: str) -> bool:
        """Whether it adds nothing to the names, as "The id of the order" does to `order_id`."""
        pages = self._reads and _PAGING.fullmatch(name) is not None
        return self._detail.brief and (pages or _adds_nothing(text, f"{name} {self._context}"))

    def _flatten(self, schema: Any, inside: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        self._nodes -= 1
        if not isinstance(schema, dict):
            return {}, inside
        if "$ref" not in schema and "allOf" not in schema:
            return schema, inside
        parts = list(schema["allOf"]) if isinstance(schema.get("allOf"), list) else []
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in inside and len(inside) < 24:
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
        if not detail.brief:
            plain |= {key: schema[key] for key in _LIMITS if key in schema}
        default = schema.get("default")
        if default not in (None, "") and len(encode(default)) <= detail.optional:
            plain["default"] = default
        if "array" in kinds:
            items = schema.get("items") if self._may_descend(depth, inside) else None
            plain["items"] = self.of(items, max(depth, 1), (*inside, ""), prose=detail.nested)
        if "object" in kinds and self._may_descend(depth, inside):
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
        detail = self._detail
        listed = {*required, *optional[: detail.width if depth < detail.depth else 0]}
        plain: Json = {}
        for name in dict.fromkeys([*fields, *required]):
            if name in listed:
                prose = detail.nested if depth else detail.needed if name in required else detail.optional
                field = self.of(fields.get(name), depth + 1, inside, name, prose)
                plain.setdefault("properties", {})[name] = field
        if required:
            plain["required"] = required
        if not fields and isinstance(others := schema.get("additionalProperties"), dict) and others:
            plain["additionalProperties"] = self.of(others, depth + 1, inside)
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
