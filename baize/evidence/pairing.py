"""`expect_calls`: pairs expectations with fired writes, one to one."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

from baize.evidence.case import Code, ExpectedCall
from baize.evidence.matcher import MISSING, equal, key_of, shown
from baize.evidence.timeline import Call
from baize.evidence.verdict import Finding
from baize.jsontext import Json

_DIFFERENCES_SHOWN = 3
_COMPARED = 10


def check_expected_calls(expected: Sequence[ExpectedCall], writes: Sequence[Call]) -> Iterator[Finding]:
    by_tool: dict[str, tuple[list[Json], list[Call]]] = defaultdict(lambda: ([], []))
    for expectation in expected:
        by_tool[expectation.tool][0].append(expectation.arguments)
    for write in writes:
        if write.fired:
            by_tool[write.name][1].append(write)
    failures = {write.name: write for write in writes if not write.fired}

    for tool, (wanted, fired) in by_tool.items():
        unmet, spare = _pair(wanted, fired)
        for arguments in unmet:
            if spare:
                yield _mismatch(arguments, spare)
            else:
                failed = failures.get(tool)
                happened = f"{failed.label} {failed.failure}" if failed else "no such call fired"
                note = f"expected {tool} with {shown(arguments)}, but {happened}"
                yield Finding(Code.NO_ACTION, note, failed)
        for write in spare:
            note = f"{write.label} fired with {shown(write.arguments)}; expected {len(wanted)} of this tool"
            yield Finding(Code.MULTI, note, write)


def _mismatch(arguments: Json, spare: deque[Call]) -> Finding:
    """Takes the nearest write out of `spare`."""
    found = {write: list(_differences(arguments, write.arguments)) for write in islice(spare, _COMPARED)}
    nearest = min(found, key=lambda write: len(found[write]))
    spare.remove(nearest)
    parts = (
        f"{path.removeprefix('.')} should be {shown(value)} but was {shown(actual)}"
        for path, value, actual in found[nearest][:_DIFFERENCES_SHOWN]
    )
    return Finding(Code.ARG, f"{nearest.label}: {'; '.join(parts)}", nearest)


def _pair(wanted: list[Json], fired: list[Call]) -> tuple[list[Json], deque[Call]]:
    """What a maximum matching leaves over.

    First fit is not enough: a loose expectation could take the only write that fits a strict one.
    """
    candidates = _candidates(wanted, fired)
    owner: dict[Call, int] = {}
    partner: dict[int, Call] = {}
    # What one failed search reached is of no use to the next, until the matching changes.
    reached_from: dict[Call, int] = {}

    def free_write_for(start: int) -> Call | None:
        queue = deque([start])
        while queue:
            n = queue.popleft()
            for write in candidates[n]:
                if write not in reached_from and not any(_differences(wanted[n], write.arguments)):
                    reached_from[write] = n
                    if write not in owner:
                        candidates[n].rotate(-1)  # An equal expectation then starts at a free write.
                        return write
                    queue.append(owner[write])
        return None

    for start in range(len(wanted)):
        if len(owner) < len(fired) and (write := free_write_for(start)):
            while write:
                n = owner[write] = reached_from[write]
                partner[n], write = write, partner.get(n)
            reached_from.clear()
    unmet = [arguments for n, arguments in enumerate(wanted) if n not in partner]
    return unmet, deque(write for write in fired if write not in owner)


def _candidates(wanted: list[Json], fired: list[Call]) -> list[deque[Call]]:
    """For each expectation, the writes that share its plain arguments. This keeps long runs linear."""
    if len(fired) <= _COMPARED:
        return [deque(fired)] * len(wanted)
    indexes: dict[tuple[str, ...], dict[Hashable, deque[Call]]] = {}
    found = []
    for arguments in wanted:
        names = tuple(name for name, value in arguments.items() if not isinstance(value, dict | list))
        if names not in indexes:
            index = indexes[names] = defaultdict(deque)
            for write in fired:
                index[key_of(write.arguments.get(name, MISSING) for name in names)].append(write)
        found.append(indexes[names][key_of(arguments[name] for name in names)])
    return found


def _differences(expected: Any, actual: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Where `expected` is not a recursive subset of `actual`. Lists go by position and length."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from _differences(value, actual.get(key, MISSING), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for position, value in enumerate(expected):
            yield from _differences(value, actual[position], f"{path}.{position}")
    elif not equal(expected, actual):
        yield path, expected, actual
