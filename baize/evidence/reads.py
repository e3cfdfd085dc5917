"""The rules about reading first: BSR and PAR."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from baize.evidence.case import Assertions, Code, SameEntity
from baize.evidence.grounds import address_of, created, created_for, may_create, names_of, returned
from baize.evidence.kinds import kind_of, same_kind
from baize.evidence.matcher import MISSING, key_of, lookup, shown
from baize.evidence.timeline import Call
from baize.evidence.verdict import Finding


def check_reads(case: Assertions, calls: Sequence[Call], writes: Sequence[Call]) -> Iterator[Finding]:
    reads = _Reads(case, calls)
    if not writes:
        yield from reads.missing()
    for write in writes:
        if write.refused:
            record = write.resource or "its record"
            yield Finding(Code.PAR, f"{write.label} was refused: {record} had not been read first", write)
        elif case.protocol == "V0":
            yield Finding(Code.PAR, f"{write.label} was attempted, but V0 allows no write", write)
        elif lacks := reads.lacking(write):
            yield Finding(Code.PAR, f"{write.label} needs {'; and '.join(lacks)}", write)


class _Earliest:
    """Successful calls by key, cut down to those that could be the first to inform a later call.

    This keeps scoring linear in the length of a run.
    """

    def __init__(self, keyed: Iterable[tuple[Hashable, Call]]) -> None:
        self.calls: dict[Hashable, list[Call]] = {}
        for key, call in sorted(keyed, key=lambda pair: pair[1].closed_at or 0):
            kept = self.calls.setdefault(key, [])
            if not kept or (kept[-1].turn is not None and (call.turn is None or call.turn < kept[-1].turn)):
                kept.append(call)

    def informing(self, key: Hashable, later: Call) -> Call | None:
        for call in self.calls.get(key, ()):
            if call.informs(later):
                return call
        return None


class _Reads:
    def __init__(self, case: Assertions, calls: Sequence[Call]) -> None:
        self.required = dict.fromkeys(case.required_reads or ())
        self.rules = case.same_entity or []
        self.calls = calls
        self.successes = [call for call in calls if call.succeeded]
        self.by_tool = _Earliest((call.name, call) for call in self.successes if call.name in self.required)

    def missing(self) -> Iterator[Finding]:
        for tool in self.required:
            if tool not in self.by_tool.calls:
                tried = self._tries.get(tool)
                yield Finding(Code.BSR, f"expected a successful {tool}, but {_fate(tried)}", tried)

    def lacking(self, write: Call) -> list[str]:
        """What the write should have rested on, and what happened instead."""
        lacks = {tool: lack for tool in self.required if (lack := self._lacks_read(tool, write))}
        if self.rules:
            rules = [(n, rule) for n, rule in enumerate(self.rules) if rule.write == write.name]
            for n, rule in rules:
                if lack := self._lacks_entity(n, rule, write):
                    lacks.setdefault(rule.read, lack)
            if lacks and any(self._was_returned(n, rule, write) for n, rule in rules):
                return []
        return [] if not lacks or self._was_created(write) else list(lacks.values())

    def _lacks_read(self, tool: str, write: Call) -> str | None:
        read = self.by_tool.informing(tool, write)
        if read is None:
            return f"a successful {tool} first, but {self._too_late(tool, write)}"
        if not write.resource or not read.resource or read.resource == write.resource:
            return None
        if self._by_record.informing((tool, write.resource), write):
            return None
        kinds = self._by_kind[tool]
        reads = (kinds.informing(kind, write) for kind in kinds.calls)
        if any(other and not same_kind(other, write) for other in reads):
            return None
        return f"a {tool} of {write.resource} first, but {read.label} read {read.resource}"

    def _lacks_entity(self, n: int, rule: SameEntity, write: Call) -> str | None:
        wanted = [lookup(write.arguments, name) for name in rule.arguments]
        if MISSING not in wanted and self._by_entity.informing((n, key_of(wanted)), write):
            return None
        if read := self._by_entity.informing(n, write):
            happened = f"{read.label} had {_listed(rule, _read_values(rule, read))}"
        else:
            happened = self._too_late(rule.read, write)
        return f"a successful {rule.read} with {_listed(rule, wanted)} first, but {happened}"

    def _was_created(self, write: Call) -> bool:
        if not write.resource:
            return False
        return any(
            created_for(creator, write)
            for collection, name in [address_of(write.resource)]
            for creators in self._creators.values()
            for address in ((collection, name), ("", name))
            for creator in creators.calls.get(address, ())
        )

    def _was_returned(self, n: int, rule: SameEntity, write: Call) -> bool:
        wanted = [lookup(write.arguments, name) for name in rule.arguments]
        return MISSING not in wanted and bool(self._by_returned.informing((n, key_of(wanted)), write))

    def _too_late(self, tool: str, write: Call) -> str:
        tried = self._tries.get(tool)
        if tried is None or not tried.succeeded:
            return _fate(tried)
        if tried.turn is not None and tried.turn == write.turn:
            return f"{tried.label} was asked for in the same turn"
        return f"the result of {tried.label} came later"

    @cached_property
    def _tries(self) -> dict[str, Call]:
        """Each tool's first success, or else its last try."""
        return {call.name: call for call in (*self.calls, *reversed(self.successes))}

    @cached_property
    def _by_record(self) -> _Earliest:
        return _Earliest(((call.name, call.resource), call) for call in self.successes)

    @cached_property
    def _by_kind(self) -> dict[str, _Earliest]:
        return {
            tool: _Earliest((kind_of(call), call) for call in self.successes if call.name == tool)
            for tool in self.required
        }

    @cached_property
    def _creators(self) -> dict[str, _Earliest]:
        by_tool: dict[str, list[tuple[Hashable, Call]]] = defaultdict(list)
        for call in self.successes:
            if call.is_write:
                by_tool[call.name] += [(address, call) for address in created(call)]
        return {tool: _Earliest(keyed) for tool, keyed in by_tool.items()}

    @cached_property
    def _by_entity(self) -> _Earliest:
        return _Earliest(
            (key, call)
            for n, rule in enumerate(self.rules)
            for call in self.successes
            if call.name == rule.read
            for key in (n, (n, key_of(_read_values(rule, call))))
        )

    @cached_property
    def _by_returned(self) -> _Earliest:
        return _Earliest(
            ((n, key_of(values)), call)
            for n, rule in enumerate(self.rules)
            for call in self.successes
            if call.is_write and (values := _returned_values(rule, call))
        )


def _read_values(rule: SameEntity, read: Call) -> list[Any]:
    return [lookup(read.arguments, name) for name in rule.arguments.values()]


def _returned_values(rule: SameEntity, creator: Call) -> list[Any] | None:
    """The arguments that address the record that `creator` returned, if it is of the rule's kind."""
    record = returned(creator, creator.name)
    own_name = next(iter(names_of(record, creator.name)), MISSING)
    is_of_kind = may_create(creator.name, f"{rule.read} {rule.write}")
    values, confirmed = [], False
    for names in rule.arguments.items():
        given = _first(lookup(creator.arguments, name) for name in names)
        # `reservation_id` says what it names. A bare `id` could be a comment's.
        got = _first(lookup(record, name) for name in names if name != "id" or is_of_kind)
        if given is MISSING and got is MISSING and is_of_kind:
            got = own_name
        if given is MISSING and got is not MISSING and not is_of_kind and "id" in record:
            return None  # Another kind of record, which merely refers to this one.
        values.append(got if given is MISSING else given)
        confirmed = confirmed or (got is not MISSING and key_of([got]) == key_of(values[-1:]))
    return values if confirmed and MISSING not in values else None


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not MISSING), MISSING)


def _listed(rule: SameEntity, values: list[Any]) -> str:
    pairs = zip(rule.arguments.values(), values, strict=True)
    return ", ".join(f"{name} = {shown(value)}" for name, value in pairs)


def _fate(tried: Call | None) -> str:
    if tried is None:
        return "it was never called"
    return f"{tried.label} {tried.failure}" if tried.is_error else f"{tried.label} got no result"
