"""Assertions as the rows of a form, and back, so that nobody has to write JSON.

A cell is named by its place: `expect_calls.0.rows.2.path`. The numbers only tell rows apart.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from baize import jsontext
from baize.errors import Invalid
from baize.evidence.case import Code
from baize.evidence.matcher import Matcher
from baize.jsontext import Json

ROLES = ("required_reads", "consequential", "expect_consequential_any", "forbid_tools")
DEEPEST = 50

_STEP = re.compile(r"(?:\\.|[^.\\])+", re.DOTALL)


def value_of(text: str, *, textual: bool = False) -> Any:
    """Text is text, unless it is in quotes or spells a number, true, false, null, a list or an object."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError:
        return text
    # An id such as 12e345 is no number.
    mistaken = isinstance(value, int | float) and jsontext.dumps(value) != text
    return text if mistaken or (textual and not isinstance(value, str)) else value


def cell(value: Any, *, textual: bool = False) -> str:
    """What `value_of` reads as this value."""
    plain = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    return str(value) if plain and value_of(value, textual=textual) == value else jsontext.dumps(value)


def rows_of(arguments: Json) -> list[Json]:
    return [{"path": path, "value": cell(value)} for path, value in _leaves(arguments, "")]


def shown(fields: Json, called: Iterable[str] = ()) -> Json:
    """The cells for these assertions. Each tool that was `called` gets a row to tick."""

    def each(key: str) -> list[Any]:
        return fields.get(key) or []

    tools = dict.fromkeys([*called, *(name for role in ROLES for name in each(role))])
    return {
        "protocol": fields.get("protocol", ""),
        "tools": [{"name": name} | {role: name in each(role) for role in ROLES} for name in tools],
        "none_need_fire": fields.get("expect_consequential_any") == [],
        "exact_calls": "expect_calls" in fields,
        "expect_calls": [{"tool": c["tool"], "rows": rows_of(c["arguments"])} for c in each("expect_calls")],
        "chain": each("chain"),
        "arg_contains": [r | {"substr": cell(r["substr"], textual=True)} for r in each("arg_contains")],
        "reply_contains": [{"text": cell(text, textual=True)} for text in each("reply_contains")],
        "expect_state": [
            {"rows": [_condition(*pair) for pair in state["fields"].items()]}
            for state in each("expect_state")
        ],
        "same_entity": [
            rule | {"rows": [{"written": key, "read": read} for key, read in rule["arguments"].items()]}
            for rule in each("same_entity")
        ],
        "expect_codes": dict.fromkeys(each("expect_codes"), True),
        "notes": fields.get("notes", ""),
    }


def submitted(form: Mapping[str, str]) -> Json:
    """Every field that the form covers, None where it is not set. Raises Invalid, naming the cell."""
    top = Cells.of(form)
    protocol = top.get("protocol") or None
    fields: Json = {role: [t.need("name") for t in top.rows("tools") if t.get(role)] for role in ROLES}
    fields |= {
        "expect_calls": [
            {"tool": call.need("tool"), "arguments": arguments_of(call)} for call in top.rows("expect_calls")
        ],
        "chain": [{key: link.need(key) for key in ("after", "before")} for link in top.rows("chain")],
        "arg_contains": [
            {"tool": rule.need("tool"), "substr": rule.text("substr")} for rule in top.rows("arg_contains")
        ],
        "reply_contains": [reply.text("text") for reply in top.rows("reply_contains")],
        "expect_state": [{"fields": _conditions(state)} for state in top.rows("expect_state")],
        "same_entity": [_same_entity(rule) for rule in top.rows("same_entity")],
        "expect_codes": [code.value for code in Code if top.get(f"expect_codes.{code}")],
    }
    if top.get("none_need_fire") and fields["expect_consequential_any"]:
        raise Invalid("Untick this, or the tools under “One must fire”.", field="none_need_fire")
    if fields["expect_calls"] and not top.get("exact_calls"):
        raise Invalid("Tick this, or remove the writes below it.", field="exact_calls")
    # Where an empty list is a statement, and not just nothing said.
    stated = {
        "required_reads": protocol,
        "consequential": protocol,
        "expect_consequential_any": top.get("none_need_fire"),
        "expect_calls": top.get("exact_calls"),
    }
    lists = {key: value if value or stated.get(key) else None for key, value in fields.items()}
    return lists | {"protocol": protocol, "notes": top.get("notes").replace("\r\n", "\n") or None}


@dataclass(frozen=True, slots=True)
class Cells:
    """Those of a form, or of one row in it."""

    values: Mapping[str, str]
    prefix: str = ""

    @classmethod
    def of(cls, form: Mapping[str, str]) -> "Cells":
        return cls({name: text for name in form if (text := form[name].strip())})

    def get(self, name: str) -> str:
        return self.values.get(name, "")

    def need(self, name: str) -> str:
        if name not in self.values:
            raise self.wrong(name, "Fill this in, or remove the row.")
        return self.values[name]

    def text(self, name: str) -> str:
        return str(value_of(self.need(name), textual=True))

    def wrong(self, name: str, message: str) -> Invalid:
        return Invalid(message, field=self.prefix + name)

    def rows(self, name: str) -> list["Cells"]:
        """Without those that were left blank. A select alone does not count, as it is never blank."""
        found: dict[str, dict[str, str]] = {}
        for key, text in self.values.items():
            if key.startswith(f"{name}."):
                number, _, rest = key.removeprefix(f"{name}.").partition(".")
                found.setdefault(number, {})[rest] = text
        return [
            Cells(values, f"{self.prefix}{name}.{number}.")
            for number, values in found.items()
            if any(key.rpartition(".")[2] != "op" for key in values)
        ]


def arguments_of(group: Cells) -> Json:
    """`labels.0` is the first of a list, and `address.city` a field of an object."""
    tree: dict[Any, Any] = {}
    for row in group.rows("rows"):
        steps: list[Any] = [
            int(step) if at and _is_position(step) else re.sub(r"\\(.)", r"\1", step, flags=re.DOTALL)
            for at, step in enumerate(_STEP.findall(row.need("path")))
        ]
        if not 0 < len(steps) <= DEEPEST:
            raise row.wrong("path", f"Name an argument, at most {DEEPEST} levels deep.")
        node: Any = tree
        for step in steps[:-1]:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if not isinstance(node, dict) or steps[-1] in node:
            raise row.wrong("path", "Another row already gives this a value.")
        node[steps[-1]] = row
    built: Json = _built(tree)
    return built


def _built(node: dict[Any, Any] | Cells) -> Any:
    if isinstance(node, Cells):
        return value_of(node.need("value"))
    if not any(isinstance(step, int) for step in node):
        return {step: _built(inner) for step, inner in node.items()}
    if node.keys() != set(range(len(node))):
        row: Any = node
        while isinstance(row, dict):
            row = next(reversed(row.values()))
        raise row.wrong("path", "Number the items of a list from 0, with none left out.")
    return [_built(node[position]) for position in range(len(node))]


def _leaves(value: Json | list[Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        step = re.sub(r"[.\\]", r"\\\g<0>", str(key))
        path = prefix + ("\\" if prefix and isinstance(key, str) and _is_position(key) else "") + step
        if _has_plain_parts(inner) and path.count(".") < DEEPEST - 1:
            yield from _leaves(inner, f"{path}.")
        else:
            yield path, inner


def _has_plain_parts(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(key and key.isprintable() and key == key.strip() for key in value)
    return isinstance(value, list) and bool(value)


def _is_position(step: str) -> bool:
    return step.isascii() and step.isdecimal() and len(step) < 10


def _condition(path: str, written: Any) -> Json:
    matcher = Matcher.model_validate(written)
    text = cell(matcher.value, textual=matcher.op == "regex")
    if matcher.op == "in" and _options(listed := ", ".join(map(cell, matcher.value))) == matcher.value:
        text = listed or text
    return {"path": path, "op": matcher.op, "value": text}


def _options(text: str) -> list[Any]:
    whole = value_of(text)
    return whole if isinstance(whole, list) else [value_of(part.strip()) for part in text.split(",")]


def _conditions(state: Cells) -> Json:
    conditions: Json = {}
    for row in state.rows("rows"):
        if (path := row.need("path")) in conditions:
            raise row.wrong("path", "A field can have only one condition for each record.")
        op, text = row.get("op") or "eq", row.need("value")
        value = _options(text) if op == "in" else value_of(text, textual=op == "regex")
        try:
            conditions[path] = Matcher(op=op, value=value).model_dump()
        except ValidationError as error:
            raise row.wrong("value", Invalid.of(error).message) from None
    return conditions


def _same_entity(rule: Cells) -> Json:
    pairs = {row.need("written"): row.need("read") for row in rule.rows("rows")}
    if not pairs:
        raise rule.wrong("read", "Add the arguments that must be equal.")
    return {"read": rule.need("read"), "write": rule.need("write"), "arguments": pairs}
