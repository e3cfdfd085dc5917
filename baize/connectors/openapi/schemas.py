"""Schemas that are self-contained and bounded, and ask only for what a request may hold."""

from collections import Counter, deque
from itertools import permutations
from typing import Any

from baize.connectors.openapi.dialect import MANY_SCHEMAS, NAMED_SCHEMAS, ONE_SCHEMA, Dialect, portable
from baize.connectors.operations.model import listed, text
from baize.jsontext import Json

MAX_DEPTH = 16
MAX_WIDTH = 2000
_NESTED = frozenset((*ONE_SCHEMA, *MANY_SCHEMAS, *NAMED_SCHEMAS, "required"))
_MARKS = frozenset(("nullable", "readOnly", "discriminator", "xml"))
_NOT_COPIED = _NESTED | _MARKS
_DISTINCTIVE = frozenset(("required", "enum", "const", "pattern", "minimum", "maximum"))


class Schemas:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._inlined: dict[tuple[int, bool], tuple[Json, Json]] = {}

    def inline(self, schema: Any, budget: int, *, xml: bool = False) -> Json:
        level = self._dialect.level(schema)
        key = id(level), xml
        if key not in self._inlined:
            self._inlined[key] = level, _Inlining(self._dialect, budget, xml).run(level)
        return self._inlined[key][1]


class _Inlining:
    """Breadth first, so the budget cuts the deepest detail. What is cut accepts more, never less."""

    def __init__(self, dialect: Dialect, budget: int, xml: bool) -> None:
        self._level = dialect.level
        self._budget = budget
        self._xml = xml
        self._queue: deque[tuple[Json, Json, tuple[int, ...]]] = deque()
        self._filled: list[tuple[Json, Json]] = []
        self._loosened = False

    def run(self, root: Json) -> Json:
        result = self._outline(root, ())
        while self._queue:
            schema, level, ancestors = self._queue.popleft()
            width = sum(len(level.get(keyword, ())) for keyword in (*NAMED_SCHEMAS, *MANY_SCHEMAS))
            if id(level) in ancestors:
                self._cut(schema, level, "Nested: it has the same form as its parent of this kind.")
            elif (
                width > MAX_WIDTH or len(ancestors) >= MAX_DEPTH or (ancestors and self._budget < 40 * width)
            ):
                self._cut(schema, level, "Details are left out.")
            else:
                self._fill(schema, level, (*ancestors, id(level)))
        for schema, level in self._filled:
            self._finish(schema, level)
        return result

    def _outline(self, level: Json, ancestors: tuple[int, ...]) -> Json:
        schema = {key: value for key, value in level.items() if key not in _NOT_COPIED}
        if "type" not in schema and "oneOf" not in level and "anyOf" not in level:
            if "properties" in level or "additionalProperties" in level:
                schema["type"] = "object"
            elif "items" in level:
                schema["type"] = "array"
        if self._budget < 0:  # Every property of a level stays, but without its bulk.
            self._loosened = True
            schema = {key: value for key, value in schema.items() if key in ("type", "format")}
        self._budget -= len(repr(schema)) + 20
        if schema.get("type") == "array":
            schema["items"] = {}  # Some providers refuse an array without it.
        if "nullable" in level:
            _allow_null(schema)
        if self._xml and "xml" in level:
            schema["xml"] = {
                key: value is True or text(value) for key, value in level["xml"].items() if value
            }
        if not _NESTED.isdisjoint(level):
            self._queue.append((schema, level, ancestors))
        return schema

    def _cut(self, schema: Json, level: Json, note: str) -> None:
        self._loosened = True
        self._require(schema, level)
        schema["description"] = f"{schema.get('description', '')} ({note})".lstrip()

    def _require(self, schema: Json, level: Json) -> None:
        declared = level.get("properties", {})
        if required := [name for name in level.get("required", ()) if self._is_asked(declared.get(name))]:
            schema["required"] = required
            self._budget -= sum(map(len, required))

    def _is_asked(self, written: Any) -> bool:
        return "readOnly" not in self._level(written)

    def _fill(self, schema: Json, level: Json, ancestors: tuple[int, ...]) -> None:
        def child(written: Any) -> Json:
            return self._outline(self._level(written), ancestors)

        self._require(schema, level)
        for keyword, value in level.items():
            if keyword == "properties":
                schema[keyword] = {
                    name: child(found) for name, found in value.items() if self._is_asked(found)
                }
            elif keyword == "patternProperties":
                schema[keyword] = {portable(pattern) or "": child(found) for pattern, found in value.items()}
            elif keyword in MANY_SCHEMAS:
                schema[keyword] = [child(branch) for branch in value]
            elif keyword in ONE_SCHEMA:
                schema[keyword] = (
                    value if keyword == "additionalProperties" and value in (True, False) else child(value)
                )
        self._filled.append((schema, level))

    def _finish(self, schema: Json, level: Json) -> None:
        if self._loosened:  # With a subschema that accepts more, these would accept less.
            for keyword in ("not", "if", "then", "else"):
                schema.pop(keyword, None)
        if "oneOf" in schema and (self._loosened or "discriminator" in level or _overlap(schema["oneOf"])):
            branches = schema.pop("oneOf")
            if "anyOf" in schema:
                schema.setdefault("allOf", []).append({"anyOf": branches})
            else:
                schema["anyOf"] = branches
        if "nullable" in level and ("oneOf" in schema or "anyOf" in schema):
            branches = schema.get("oneOf") or schema["anyOf"]
            if not any("null" in str(branch.get("type", "null")) for branch in branches):
                branches.append({"type": "null"})
        if "discriminator" in level and "anyOf" not in schema:  # Its subtypes have properties of their own.
            schema.setdefault("additionalProperties", True)


def _allow_null(schema: Json) -> None:
    if schema.get("type", "null") != "null":
        schema["type"] = [*(listed(schema["type"]) or [schema["type"]]), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]


def _overlap(branches: list[Json]) -> bool:
    """Authors write oneOf for anyOf. Where nothing tells two branches apart, no value matches just one."""
    open_objects = [b for b in branches if "required" in b and b.get("additionalProperties") is not False]
    if any(a <= b for a, b in permutations([set(branch["required"]) for branch in open_objects], 2)):
        return True
    kinds = Counter(
        "number" if kind == "integer" else kind
        for branch in branches
        if _DISTINCTIVE.isdisjoint(branch) and branch.get("additionalProperties") is not False
        for kind in listed(branch.get("type")) or [branch.get("type")]
    )
    everywhere = Counter(str(branch.get("type")) for branch in branches)
    return None in kinds or any(count > 1 or everywhere[str(kind)] > 1 for kind, count in kinds.items())
