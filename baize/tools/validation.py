"""A model's arguments against a tool's schema: mended where the meaning is certain, else refused."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from baize import jsontext
from baize.errors import Invalid
from baize.jsontext import Json

MAX_PROBLEMS = 5
PATTERN_TIMEOUT_S = 0.1
_MAX_REPEATS = 100_000
_TYPE_OF = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ANY = frozenset(_TYPE_OF.values())

Keyword = Callable[[Any, Any, Any, Json], Iterator[Any]]


class Validator:
    """Cheap to create: the work of preparing a schema is done at its first check, and kept."""

    def __init__(self, schema: Json) -> None:
        self._schema = schema

    def check(self, arguments: Json) -> Json:
        """The final arguments, as a new object. Raises Invalid."""
        if not isinstance(arguments, dict):
            raise Invalid("The arguments must be a JSON object.", "invalid_arguments")
        try:
            final: Json = self._shape.mend(arguments)
            errors = list(islice(self._strict.iter_errors(final), MAX_PROBLEMS))
        except RecursionError:
            raise Invalid(
                "The arguments or the tool's schema nest too deeply.", "invalid_arguments"
            ) from None
        if errors:
            raise Invalid(f"Invalid arguments: {'; '.join(map(_explain, errors))}.", "invalid_arguments")
        return final

    @cached_property
    def _shape(self) -> "_Shape":
        return _Shape([self._schema], self._schema)

    @cached_property
    def _strict(self) -> Any:
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        declared = {"$schema": str(self._schema.get("$schema"))}
        draft = _tolerant(validators.validator_for(declared, default=Draft202012Validator))
        return draft(
            _without_dialect(self._schema), registry=Registry()
        )  # An empty registry fetches nothing.


class _Shape:
    """The types that a place accepts under any of its schemas. A value of such a type is never changed."""

    def __init__(self, schemas: list[Any], root: Json) -> None:
        self._root = root
        self._parts: dict[int, tuple[Json, frozenset[str]]] = {}
        self._types = frozenset().union(*map(self._visit, schemas)) if schemas else _ANY

    def _visit(self, schema: Any) -> frozenset[str]:
        if not isinstance(schema, dict):
            return _ANY
        if id(schema) not in self._parts:
            self._parts[id(schema)] = schema, _ANY  # What a cycle sees.
            types = _own_types(schema)
            for part in [self._target(schema.get("$ref")), *_listed(schema.get("allOf"))]:
                types &= self._visit(part)
            for keyword in ("anyOf", "oneOf"):
                if branches := _listed(schema.get(keyword)):
                    types &= frozenset().union(*map(self._visit, branches))
            self._parts[id(schema)] = schema, types
        return self._parts[id(schema)][1]

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        node: Any = self._root
        for key in unquote(reference).split("/")[1:]:
            node = node.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node

    def _under(self, keyword: str) -> list[Json]:
        return [part[keyword] for part, _ in self._parts.values() if isinstance(part.get(keyword), dict)]

    @cached_property
    def _properties(self) -> dict[str, "_Shape"]:
        declared: dict[str, list[Any]] = {}
        for properties in self._under("properties"):
            for name, schema in properties.items():
                declared.setdefault(name, []).append(schema)
        return {name: _Shape(schemas, self._root) for name, schemas in declared.items()}

    @cached_property
    def _others(self) -> "_Shape":
        return _Shape(
            [] if self._under("patternProperties") else self._under("additionalProperties"), self._root
        )

    @cached_property
    def _items(self) -> "_Shape":
        positional = any("prefixItems" in part for part, _ in self._parts.values())
        return _Shape([] if positional else self._under("items"), self._root)

    def mend(self, value: Any) -> Any:
        if _TYPE_OF.get(type(value)) not in self._types:
            value = self._convert(value)
        if isinstance(value, list):
            return [self._items.mend(item) for item in value]
        if isinstance(value, dict):
            declared = self._properties
            return {
                name: (declared.get(name) or self._others).mend(item)
                for name, item in value.items()
                if item is not None or name not in declared or "null" in declared[name]._types
            }
        return value

    def _convert(self, value: Any) -> Any:
        if isinstance(value, str):
            with suppress(ValueError):
                parsed = jsontext.loads(value.lower() if value in ("True", "False") else value)
                finite = not isinstance(parsed, float) or math.isfinite(parsed)
                if parsed is not None and finite and _TYPE_OF[type(parsed)] in self._types:
                    return parsed
        elif type(value) is float and "integer" in self._types and value.is_integer() and abs(value) < 2**53:
            return int(value)
        elif type(value) is int and "string" in self._types:
            return str(value)
        return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _own_types(schema: Json) -> frozenset[str]:
    declared = schema.get("type")
    types = _ANY.intersection(map(str, _listed(declared) or [declared])) or _ANY
    if "number" in types:
        types |= {"integer"}
    if values := [schema["const"]] if "const" in schema else _listed(schema.get("enum")):
        types &= {_TYPE_OF.get(type(value)) for value in values}
    return types


def _without_dialect(node: Any) -> Any:
    """jsonschema goes back to its stock keywords wherever it meets `$schema`."""
    if isinstance(node, list):
        return [_without_dialect(item) for item in node]
    if isinstance(node, dict):
        return {k: _without_dialect(v) for k, v in node.items() if k != "$schema" or not isinstance(v, str)}
    return node


@cache
def _tolerant(draft: Any) -> Any:
    """A draft whose patterns cannot hang, and where a keyword that is itself broken constrains nothing."""
    from jsonschema import ValidationError, validators

    def pattern(_: Any, source: Any, value: Any, schema: Json) -> Iterator[Any]:
        if isinstance(value, str) and not _matches(source, value):
            yield ValidationError(f"{value!r} does not match {source!r}")

    def pattern_properties(validator: Any, patterns: Any, value: Any, schema: Json) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for source, subschema in patterns.items():
                if _compiled(source) and _matches(source, name):
                    yield from validator.descend(value[name], subschema, path=name)

    def additional_properties(validator: Any, allowed: Any, value: Any, schema: Json) -> Iterator[Any]:
        known = schema.get("properties", {})
        for name in value if isinstance(value, dict) else ():
            if name in known or any(_matches(source, name) for source in schema.get("patternProperties", ())):
                continue
            if allowed is False:
                yield ValidationError(
                    f"{name!r} is unknown; the known names are: {', '.join(known) or 'none'}"
                )
            else:
                yield from validator.descend(value[name], allowed, path=name)

    def unevaluated_properties(validator: Any, allowed: Any, value: Any, schema: Json) -> Iterator[Any]:
        # The stock keyword runs the patterns that it finds with no deadline.
        if not re.search(r'"(patternProperties|\$ref|\$dynamicRef)"', jsontext.dumps(schema)):
            yield from draft.VALIDATORS["unevaluatedProperties"](validator, allowed, value, schema)

    def multiple_of(_: Any, step: Any, value: Any, schema: Json) -> Iterator[Any]:
        # In binary floating point, 19.99 is no multiple of 0.01.
        if type(value) in (int, float) and Decimal(str(value)) % Decimal(str(step)):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def guarded(keyword: Keyword) -> Keyword:
        def run(validator: Any, setting: Any, value: Any, schema: Json) -> Iterator[Any]:
            try:
                yield from keyword(validator, setting, value, schema) or ()
            except (Invalid, RecursionError):
                raise
            except Exception:
                return

        return run

    ours = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "unevaluatedProperties": unevaluated_properties,
        "multipleOf": multiple_of,
    }
    keywords = {name: guarded(ours.get(name, stock)) for name, stock in draft.VALIDATORS.items()}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Any:
    """None for a pattern that only ECMA-262 understands, or whose nested counts would fill the memory."""
    import regex

    counts = [int(count) or 1 for count in re.findall(r"\{(\d+)", source)]
    group_counts = [int(count) or 1 for count in re.findall(r"[)}]\{(\d+)", source)]
    if max(counts, default=1) * math.prod(group_counts) > _MAX_REPEATS:
        return None
    try:
        return regex.compile(source)
    except regex.error:
        return None


def _matches(source: str, text: str) -> bool:
    compiled = _compiled(source)
    try:
        return compiled is None or compiled.search(text, timeout=PATTERN_TIMEOUT_S) is not None
    except TimeoutError:
        message = f"A value took too long to check against {source[:200]!r}. Send one that matches it."
        raise Invalid(message, "invalid_arguments") from None


def _explain(error: Any, depth: int = 0) -> str:
    where = ".".join(map(str, error.absolute_path))
    if error.context and not depth:
        reasons = dict.fromkeys(_explain(reason, 1) for reason in error.context)
        problem = f"fits none of its alternatives ({' | '.join(islice(reasons, MAX_PROBLEMS))})"
    else:
        shown = repr(error.instance)
        problem = error.message.replace(shown, shown[:60] + "…") if len(shown) > 60 else error.message
    problem = problem if len(problem) <= 800 else problem[:800] + "…"
    return f"{where}: {problem}" if where else problem
