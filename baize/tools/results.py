"""Cuts a large result to a budget as valid JSON, and answers the model's requests for the rest."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from baize.errors import Invalid
from baize.jsontext import Json, encode
from baize.tools.contract import Contract, Effect

BUDGET = 16_000
SMALLEST_BUDGET = 1_000  # Room for `_cut` and something beside it.

READ_RESULT = Contract(
    name="read_result",
    description="Read more of an earlier result that has `_cut`. The service is not called again.",
    input_schema={
        "type": "object",
        "properties": {
            "call_id": {"type": "string", "description": "From `_cut`."},
            "path": {"type": "string", "description": "The part to read, such as items or items.3.body."},
            "fields": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Only these fields of each row, such as title or user.name.",
            },
            "offset": {"type": "integer", "minimum": 0, "description": "The first row or character."},
        },
        "required": ["call_id"],
    },
    effect=Effect.READ,
)

_HOW = "Parts were left out. Call read_result with this call_id and a path, and with fields or offset."
_FIRST = ("http_status", "_headers", "error")
_IDENTITY = re.compile(
    r"(?i)_?(id|uuid|number|key|name|title|login|username|subject|summary|state|status|path)"
)
_LINK = re.compile(r"(?i)(url|uri|href|links?)$")
_CELL = 120  # Characters of text kept in a row that has to be shortened.
_DEPTH = 16
_NOTES = 6


def fit(content: Json, call_id: str, budget: int = BUDGET) -> Json:
    """`content` itself when it fits in `budget` bytes, else its most useful part and `_cut`."""
    if _size(content) <= budget:
        return content
    ordered = _ordered(content)
    return _within(budget, call_id, lambda cut, room: cut.value(ordered, room, ()))


def select(content: Json, arguments: Json, budget: int = BUDGET) -> Json:
    """Answers `read_result` from the whole stored result. Raises Invalid."""
    fields, offset = arguments.get("fields") or [], arguments.get("offset") or 0
    if isinstance(offset, float) and offset.is_integer():
        offset = int(offset)
    if not isinstance(offset, int) or offset < 0:
        raise Invalid("offset must be a whole number from 0.", field="offset")
    if not isinstance(fields, list) or len(fields) > 100 or not all(isinstance(f, str) for f in fields):
        raise Invalid("fields must be a list of at most 100 names.", field="fields")
    if written := arguments.get("path"):
        path, value = _find(content, written)
    else:
        path, value = _main_part(content, fields) if fields or offset else ((), content)
    if not path:
        value = _ordered(content)
    if offset:
        value = _from(value, offset)
    if fields:
        value = _choose(value, fields, budget)

    def answer(cut: _Cut, room: int) -> Json:
        return {"value": cut.value(value, room - 10, path, offset, whole_rows=bool(fields))}

    return _within(budget, str(arguments.get("call_id", "")), answer)


def _ordered(content: Json) -> Json:
    """What must survive comes first, since a record with too many fields loses its last ones."""
    scalars = {key: value for key, value in content.items() if not isinstance(value, list | dict)}
    return {key: content[key] for key in _FIRST if key in content} | scalars | content


def _within(budget: int, call_id: str, build: Callable[["_Cut", int], Json]) -> Json:
    """The notes take room too, and how much is known only after the cut."""
    budget = max(budget, SMALLEST_BUDGET)
    room = budget - 400
    while room > 20:
        cut = _Cut(budget)
        kept = build(cut, room)
        if cut.notes:
            parts = sorted(cut.notes, key=lambda note: note["path"].count("."))[:_NOTES]
            kept = kept | {"_cut": {"call_id": call_id, "how": _HOW, "parts": parts}}
            if len(cut.notes) > _NOTES:
                kept["_cut"]["more_parts"] = len(cut.notes) - _NOTES
        excess = _size(kept) - budget
        if excess <= 0:
            return kept
        room -= min(max(excess, budget // 50), room // 2)
    return {"_cut": {"call_id": call_id[:100], "how": _HOW, "parts": []}}


Path = tuple[str, ...]


class _Cut:
    """One attempt at cutting, with a note for each part that lost something."""

    def __init__(self, budget: int) -> None:
        self.notes: list[Json] = []
        self._names = budget // 16  # Bytes for one list of field names.

    def value(self, value: Any, room: int, path: Path, offset: int = 0, whole_rows: bool = False) -> Any:
        if not isinstance(value, str | list | dict) or _fits(value, room):
            return value
        note: Json = {"path": ".".join(path) or "$"}
        kept: Any
        if isinstance(value, str):
            kept, unit = _prefix(value, room), "characters"
        elif isinstance(value, dict):
            kept, unit = self._record(value, room, path, note), "fields"
        else:
            kept, unit = self._rows(value, room, path, offset, None if whole_rows else note), "rows"
        if len(kept) < len(value):
            note |= {f"total_{unit}": offset + len(value), "next_offset": offset + len(kept)}
        if len(note) > 1:
            self.notes.append(note)
        return kept

    def _record(self, record: Json, room: int, path: Path, note: Json) -> Json:
        """Small fields stay whole and the large ones share what is left."""
        if len(path) > _DEPTH:
            return {}
        sizes: dict[str, int] = {}
        spare = room - 2
        least = max(room // 100, 40)
        for key, item in record.items():
            size = _size(item)
            if (need := _size(key) + 2 + min(size, least)) > spare:
                note["next_fields"] = self._some(islice(record, len(sizes), None))
                break
            sizes[key] = size
            spare -= need
        kept = dict.fromkeys(sizes)
        for done, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
            own = min(sizes[key], least)
            share = own + spare // (len(sizes) - done)
            kept[key] = record[key] if sizes[key] <= share else self.value(record[key], share, (*path, key))
            spare -= _size(kept[key]) - own
        return kept

    def _rows(self, rows: list[Any], room: int, path: Path, offset: int, note: Json | None) -> list[Any]:
        if len(path) > _DEPTH:
            return []
        head = rows[: room // 2]
        if note is not None and len(rows) > 2 and all(isinstance(row, dict) for row in head):
            head = head[: max(room // 24, 1)]
            if kept := _leading(self._narrow(head, room, note), room):
                return kept
            note.pop("omitted_fields", None)
            note.pop("shortened_fields", None)
        return _leading(head, room) or [self.value(rows[0], room - 2, (*path, str(offset)))]

    def _narrow(self, rows: list[Json], room: int, note: Json) -> list[Json]:
        """Every row with fewer fields: first those that name it, then the cheapest that tell rows apart."""
        columns: dict[str, list[Any]] = {}
        for row in rows:
            for key, item in islice(row.items(), 300):
                columns.setdefault(key, []).append(item)
        brief = {key: [_brief(item) for item in items] for key, items in columns.items()}

        def cost(key: str, items: list[Any]) -> int:
            return _size(items) + len(items) * (_size(key) + 1)

        def rank(key: str) -> tuple[bool, bool, bool, int]:
            items = brief[key]
            same = len(items) == len(rows) and items.count(items[0]) == len(items)
            return not _IDENTITY.fullmatch(key), bool(_LINK.search(key)), same, cost(key, items)

        spare, chosen = room - 2 * len(rows), set[str]()
        ranked = sorted(columns, key=rank)
        named = any(map(_IDENTITY.fullmatch, ranked[:1]))
        for place, key in enumerate(ranked):
            # Rows with nothing but an id are of no use: past that point rows go, not fields.
            needed = _IDENTITY.fullmatch(key) or place < (3 if named else 6)
            if needed or cost(key, brief[key]) <= spare:
                chosen.add(key)
                spare -= cost(key, brief[key])
        shortened = []
        for key in ranked:
            if key in chosen and brief[key] != columns[key]:
                if (extra := _size(columns[key]) - _size(brief[key])) <= spare:
                    spare -= extra
                else:
                    shortened.append(key)
        if omitted := [key for key in ranked if key not in chosen]:
            note["omitted_fields"] = self._some(omitted)
        if shortened:
            note["shortened_fields"] = self._some(shortened)
        return [
            {key: _brief(item) if key in shortened else item for key, item in row.items() if key in chosen}
            for row in rows
        ]

    def _some(self, names: Iterable[str]) -> list[str]:
        listed = list(islice(names, self._names))
        kept = _leading(listed, self._names)
        return kept if len(kept) == len(listed) else [*kept, "…"]


def _brief(value: Any, depth: int = 0) -> Any:
    """A cell of a table: short text, and a nested record by what names it."""
    if isinstance(value, str):
        return value if len(value) <= _CELL else f"{value[:_CELL]}…"
    if not isinstance(value, list | dict) or not value:
        return value
    if depth > 2:
        return "…"
    if isinstance(value, list):
        return [_brief(item, depth + 1) for item in value[:5]] + ["…"] * (len(value) > 5)
    keys = list(islice(value, 100))
    names = sorted(filter(_IDENTITY.fullmatch, keys), key=lambda key: not isinstance(value[key], str))
    return {key: _brief(value[key], depth + 1) for key in names[:2] or keys[:4]}


def _size(value: Any) -> int:
    return len(encode(value))


def _fits(value: Any, room: int) -> bool:
    return len(value) <= room and _size(value) <= room


def _leading(items: list[Any], room: int) -> list[Any]:
    room -= 1
    for count, item in enumerate(items):
        room -= _size(item) + 1
        if room < 0:
            return items[:count]
    return items


def _prefix(text: str, room: int) -> str:
    text = text[: max(room, 0)]
    while text and (size := _size(text)) > room:
        text = text[: len(text) * room // size]
    return text


def _find(content: Json, written: Any) -> tuple[Path, Any]:
    """Takes `items.3.body` and `$.items[3].body`. A key may itself hold dots or brackets."""
    if not isinstance(written, str) or len(written) > 1_000:
        raise Invalid("path must be text of at most 1,000 characters, such as items.3.body.", field="path")
    try:
        return _follow(content, written)
    except Invalid:
        return _follow(content, re.sub(r"\[(\d+)\]", r".\1", written).lstrip("$."))


def _follow(value: Any, written: str) -> tuple[Path, Any]:
    path: Path = ()
    steps = written.split(".") if written else []
    while steps:
        taken = 0
        if isinstance(value, dict):
            taken = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in value), 0)
        elif isinstance(value, list) and steps[0].isdecimal() and int(steps[0]) < len(value):
            taken = 1
        if not taken:
            where = ".".join(path) or "The result"
            raise Invalid(f"{where} has no {steps[0][:80]!r}. {_contents(value)}", field="path")
        key, steps = ".".join(steps[:taken]), steps[taken:]
        path, value = (*path, key), value[key] if isinstance(value, dict) else value[int(key)]
    return path, value


def _contents(value: Any) -> str:
    if isinstance(value, dict):
        return f"Its fields are: {', '.join(key[:60] for key in islice(value, 60))}."
    if isinstance(value, list):
        return f"It has {len(value)} rows, numbered from 0."
    return f"It is text of {len(value)} characters." if isinstance(value, str) else "It is a single value."


def _main_part(content: Json, fields: list[str]) -> tuple[Path, Any]:
    """Where `fields` or `offset` without a path is meant: the part that makes up most of the result."""
    path: Path = ()
    value: Any = content
    while isinstance(value, dict) and value and len(path) < _DEPTH:
        key = max(value, key=lambda key: _size(value[key]))
        inner = value[key]
        named_here = any(field in value or field.partition(".")[0] in value for field in fields)
        if named_here or _size(inner) * 2 < _size(value) or (fields and not isinstance(inner, list | dict)):
            break
        path, value = (*path, key), inner
    return path, value


def _from(value: Any, offset: int) -> Any:
    if not isinstance(value, str | list | dict) or offset >= len(value):
        raise Invalid(f"offset {offset} is past the end. {_contents(value)}", field="offset")
    return dict(islice(value.items(), offset, None)) if isinstance(value, dict) else value[offset:]


def _choose(value: Any, fields: list[str], budget: int) -> Any:
    # Rows past the budget are only counted, never shown.
    shown = value[: budget // 2] if isinstance(value, list) else [value]
    chosen = [_project(row, fields) for row in shown]
    if shown and not any(chosen):
        raise Invalid(f"None of these fields is there. {_contents(shown[0])}", field="fields")
    return chosen + value[len(shown) :] if isinstance(value, list) else chosen[0]


def _project(value: Any, fields: list[str]) -> Any:
    if isinstance(value, list):
        return [_project(item, fields) for item in value]
    if not isinstance(value, dict):
        return None
    kept = {field: value[field] for field in fields if field in value}
    for key in dict.fromkeys(field.partition(".")[0] for field in fields):
        if key in value and key not in kept:
            inner = [field.partition(".")[2] for field in fields if field.startswith(f"{key}.")]
            kept[key] = _project(value[key], inner)
    return kept
