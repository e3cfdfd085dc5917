"""Lists, newest first, paged by the integer key of their last row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from baize.errors import Invalid
from baize.store.database import Reader, Row

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None


def position(cursor: str | None) -> int | None:
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise Invalid("cursor: pass the `next_cursor` of the previous page.", field="cursor")
    return int(cursor) if cursor else None


def page(
    db: Reader,
    select: str,
    key: str,
    filters: Mapping[str, object],
    build: Callable[[Row], T],
    limit: int,
    cursor: str | None,
) -> Page[T]:
    """`filters` maps conditions with one `?` to their values; those whose value is None do not apply."""
    conditions = {**filters, f"{key} < ?": position(cursor)}
    applied = {condition: value for condition, value in conditions.items() if value is not None}
    where = " AND ".join(applied) or "1"
    rows = db.all(f"{select} WHERE {where} ORDER BY {key} DESC LIMIT ?", *applied.values(), limit + 1)
    last = str(rows[limit - 1][key.rpartition(".")[2]]) if len(rows) > limit else None
    return Page([build(row) for row in rows[:limit]], last)
