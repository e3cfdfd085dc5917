"""Conditions on JSON values, shared by cases, approval rules and inbox filters."""

import json
import operator
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, model_serializer, model_validator

from baize import jsontext

if TYPE_CHECKING:
    import regex

Op = Literal["eq", "ne", "contains", "regex", "in", "lt", "le", "gt", "ge"]

MISSING: Final = object()
MAX_PATTERN = 2_000
REGEX_TIMEOUT_S = 0.25

_ORDER = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
# JSON's own grammar, so "007" and "1_000" stay text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")


class Matcher(BaseModel):
    """A bare value, which means `eq`, or `{op, value}`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    op: Op
    value: Any

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if not _names_an_op(given):
            return {"op": "eq", "value": given}
        return {**given, "op": given["op"].strip().lower()} if isinstance(given["op"], str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:  # 1e999 is read as infinity and would be stored as null, which is another condition.
            json.dumps(self.value, allow_nan=False)
        except ValueError:
            raise ValueError("a number in its value is too large") from None
        if self.op == "in" and not isinstance(self.value, list):
            raise ValueError("`in` needs a list as its value")
        if self.op in _ORDER and text_of(self.value) is None:
            raise ValueError(f"`{self.op}` needs a number, a time or a text as its value")
        if self.op == "regex":
            if not isinstance(self.value, str):
                raise ValueError("`regex` needs a text as its value")
            pattern(self.value)
        return self

    @model_serializer
    def written(self) -> Any:
        """The shortest form that reads back as this matcher."""
        bare = self.op == "eq" and not _names_an_op(self.value)
        return self.value if bare else {"op": self.op, "value": self.value}

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"description": "A bare value, or {op, value}: eq, ne, contains, regex, in, lt, le, gt or ge."}

    def test(self, actual: Any, fold_case: bool = False) -> bool | None:
        """None when the two values cannot be compared."""
        match self.op:
            case "eq":
                return equal(self.value, actual, fold_case)
            case "ne":
                same = equal(self.value, actual, fold_case)
                return None if same is None else not same
            case "in":
                return _some(equal(option, actual, fold_case) for option in self.value)
            case "contains":
                return _contains(self.value, actual, fold_case)
            case "regex":
                return _search(self.value, actual, fold_case)
        pair = _comparable(actual, self.value, fold_case)
        return None if pair is None else bool(_ORDER[self.op](*pair))

    def accepts(self, actual: Any) -> bool:
        if actual is MISSING:
            return False
        outcome = self.test(actual)
        # Values of different types are certainly not equal.
        return self.op == "ne" if outcome is None else outcome


Fields = dict[str, Matcher]


def matches(fields: Mapping[str, Matcher], record: Any) -> bool:
    return all(matcher.accepts(lookup(record, path)) for path, matcher in fields.items())


def decide(fields: Mapping[str, Matcher], record: Any, *, fold_case: bool = False) -> bool | None:
    """False if a field certainly does not match, else None if one is missing or cannot be compared."""
    return _every(
        None if (actual := lookup(record, path)) is MISSING else matcher.test(actual, fold_case)
        for path, matcher in fields.items()
    )


def lookup(value: Any, path: str) -> Any:
    """The value at a dotted path, with numbers for list positions, or MISSING."""
    for step in path.split("."):
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def equal(expected: Any, actual: Any, fold_case: bool = False) -> bool | None:
    """`7` equals `"7"`. None for types that cannot be compared, such as `true` and `1`."""
    if isinstance(expected, str) and isinstance(actual, str):
        return expected == actual or (fold_case and expected.casefold() == actual.casefold())
    if type(expected) is int is type(actual):
        return bool(expected == actual)
    if expected is None:
        return actual is None
    if isinstance(expected, bool):
        return expected == actual if isinstance(actual, bool) else None
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and _every(
            equal(one, other, fold_case) for one, other in zip(expected, actual, strict=True)
        )
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and _every(
            equal(value, actual[key], fold_case) for key, value in expected.items()
        )
    one, other = number_of(expected), number_of(actual)
    return None if one is None or other is None else one == other


def key_of(values: Iterable[Any]) -> Hashable:
    """For an index: scalars that are `equal` have the same key."""
    return tuple(
        value if value is MISSING else jsontext.dumps(value) if (n := number_of(value)) is None else n
        for value in values
    )


def number_of(value: Any) -> Decimal | int | None:
    """Decimal, because a float cannot tell two 19-digit ids apart."""
    if type(value) is int:
        return value
    text = text_of(value)
    return Decimal(text) if text is not None and _NUMBER.fullmatch(text) else None


def text_of(value: Any) -> str | None:
    """A string, or a number as it is written."""
    if isinstance(value, str):
        return value
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def texts_in(value: Any) -> Iterator[str]:
    """Every value at any depth, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield value if isinstance(value, str) else jsontext.dumps(value)


@lru_cache(maxsize=512)
def pattern(source: str, fold_case: bool = False) -> "regex.Pattern[str]":
    """Raises ValueError. Search it with `timeout=REGEX_TIMEOUT_S`."""
    import regex

    if len(source) > MAX_PATTERN:
        raise ValueError(f"a regular expression may have at most {MAX_PATTERN} characters")
    try:
        return regex.compile(source, regex.IGNORECASE if fold_case else 0)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


def shown(value: Any, limit: int = 120) -> str:
    """A value as a note quotes it."""
    text = "nothing" if value is MISSING else jsontext.dumps(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _names_an_op(value: Any) -> bool:
    return isinstance(value, dict) and "op" in value


def _every(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True


def _some(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return True if True in seen else None if None in seen else False


def _contains(part: Any, actual: Any, fold_case: bool) -> bool | None:
    if isinstance(actual, list):
        return _some(equal(part, item, fold_case) for item in actual)
    needle, text = text_of(part), text_of(actual)
    if needle is None or text is None:
        return None
    return needle.casefold() in text.casefold() if fold_case else needle in text


def _search(source: str, actual: Any, fold_case: bool) -> bool | None:
    if (text := text_of(actual)) is None:
        return None
    try:
        return pattern(source, fold_case).search(text, timeout=REGEX_TIMEOUT_S) is not None
    except TimeoutError:
        return None


def _comparable(actual: Any, bound: Any, fold_case: bool) -> tuple[Any, Any] | None:
    """The bound decides whether both are read as numbers, as times or as text."""
    for read in (number_of, _time_of):
        if (limit := read(bound)) is not None:
            value = read(actual)
            return None if value is None else (value, limit)
    if not (isinstance(actual, str) and isinstance(bound, str)):
        return None
    return (actual.casefold(), bound.casefold()) if fold_case else (actual, bound)


def _time_of(value: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
