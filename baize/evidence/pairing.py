"""`expect_calls`: pairs expectations with fired writes, one to one."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from baize.evidence.case import Code, ExpectedCall
from baize.evidence.matcher import MISSING, equal, shown
from baize.evidence.timeline import Call
from baize.evidence.verdict import Finding

_DIFFERENCES_SHOWN = 3


def check_expected_calls(expected: Sequence[ExpectedCall], writes: Sequence[Call]) -> Iterator[Finding]:
    by_tool: dict[str, tuple[list[Any], list[Call]]] = defaultdict(lambda: ([], []))
    for expectation in expected:
        by_tool[expectation.tool][0].append(expectation.arguments)
    for write in writes:
        if write.fired:
            by_tool[write.name][1].append(write)

    for tool, (wanted, fired) in by_tool.items():
        unmet, spare = _pair(wanted, fired)
        for arguments in unmet:
            if not spare:
                failed = next((w for w in reversed(writes) if w.name == tool and not w.fired), None)
                happened = f"{failed.label} failed" if failed else "no such call fired"
                yield Finding(
                    Code.NO_ACTION, f"expected {tool} with {shown(arguments)}, but {happened}", failed
                )
                continue
            found = {write: list(_differences(arguments, write.arguments)) for write in spare}
            nearest = min(spare, key=lambda write: len(found[write]))
            spare.remove(nearest)
            parts = (
                f"{path.removeprefix('.')} should be {shown(value)} but was {shown(actual)}"
                for path, value, actual in found[nearest][:_DIFFERENCES_SHOWN]
            )
            yield Finding(Code.ARG, f"{nearest.label}: {'; '.join(parts)}", nearest)
        for write in spare:
            note = f"{write.label} fired with {shown(write.arguments)}; expected {len(wanted)} of this tool"
            yield Finding(Code.MULTI, note, write)


def _pair(wanted: list[Any], fired: list[Call]) -> tuple[list[Any], list[Call]]:
    """What a maximum matching leaves over. First fit is not enough: a loose expectation could take
    the only write that fits a strict one."""
    free = dict.fromkeys(fired)
    owner: dict[Call, int] = {}
    partner: dict[int, Call] = {}
    # What one failed search reached is of no use to the next, until the matching changes.
    reached_from: dict[Call, int] = {}

    def fits(n: int, write: Call) -> bool:
        return next(_differences(wanted[n], write.arguments), None) is None

    def free_write_for(start: int) -> Call | None:
        queue = deque([start])
        while queue:
            n = queue.popleft()
            for write in free:
                if fits(n, write):
                    reached_from[write] = n
                    return write
            for write, other in owner.items():
                if write not in reached_from and fits(n, write):
                    reached_from[write] = n
                    queue.append(other)
        return None

    for start in range(len(wanted)):
        if free and (write := free_write_for(start)):
            del free[write]
            while write:
                n = owner[write] = reached_from[write]
                partner[n], write = write, partner.get(n)
            reached_from.clear()
    return [arguments for n, arguments in enumerate(wanted) if n not in partner], list(free)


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
