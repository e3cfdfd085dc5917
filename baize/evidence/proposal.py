"""Suggests assertions from what a run did, for a person to confirm or correct."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal

from baize.evidence.case import Assertions, ExpectedCall, Link
from baize.evidence.grounds import created
from baize.evidence.matcher import text_of
from baize.evidence.timeline import Call, Event, calls_of
from baize.jsontext import Json

# How an agent finds its way around the runtime says nothing about the records that it changes.
_BUILT_IN = frozenset({"search_tools", "read_result", "activate_skill"})
_LONGEST_NAME = 64


def propose(events: Iterable[Event], writes: Collection[str] = ()) -> Assertions:
    """`writes` adds consequential tools that the run did not use, or whose events carry no `effect`.

    The run passes its own proposal unless it wrote to a record that it had not read, or every write failed.
    """
    calls = [call for call in calls_of(events) if call.name.strip()]
    logged = (call.name for call in calls if call.is_write or (call.held and call.effect is None))
    consequential = dict.fromkeys([*logged, *sorted(writes)])
    attempted = [call for call in calls if call.name in consequential]
    fired = [call for call in attempted if call.fired]
    reads = dict.fromkeys(
        call.name
        for call in calls
        if call.succeeded and call.name not in consequential and call.name not in _BUILT_IN
        if not attempted or call.informs(attempted[0])
    )
    protocol: Literal["V0", "V1", "V2"] = "V2" if len(fired) > 1 else "V1" if attempted else "V0"
    new_names = {name for call in fired if call.succeeded for name in _new_names(call)}
    expected = [ExpectedCall(tool=call.name, arguments=_stable(call.arguments, new_names)) for call in fired]
    return Assertions(
        protocol=protocol,
        required_reads=list(reads),
        consequential=list(consequential),
        chain=_chain(attempted) or None if protocol == "V2" else None,
        expect_calls=expected or None,
    )


def _chain(writes: Sequence[Call]) -> list[Link]:
    """Links each tool to the one before it, where it waited for that one's result."""
    tries: dict[str, list[Call]] = {}
    for write in writes:
        tries.setdefault(write.name, []).append(write)
    return [
        Link(after=after, before=before)
        for after, before in pairwise(tries)
        if any(call.informs(tries[before][0]) for call in tries[after])
    ]


def _new_names(write: Call) -> set[str]:
    return {name for _, name in created(write)} - {text_of(value) for value in write.arguments.values()}


def _stable(arguments: Json, new_names: Collection[str]) -> Json:
    """Leaves out what a correct second run would not repeat: prose, and the ids of new records."""

    def repeats(value: Any) -> bool:
        if isinstance(value, dict | list):
            return all(map(repeats, value.values() if isinstance(value, dict) else value))
        if isinstance(value, str) and (len(value) > _LONGEST_NAME or " " in value or not value.isascii()):
            return False
        return text_of(value) not in new_names

    return {
        key: _stable(value, new_names) if isinstance(value, dict) else value
        for key, value in arguments.items()
        if isinstance(value, dict) or repeats(value)
    }
