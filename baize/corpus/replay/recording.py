"""A case's recorded results, handed out by tool and arguments, in step with the writes."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from typing import Any

from baize.errors import Invalid
from baize.evidence.matcher import equal
from baize.evidence.timeline import Call
from baize.jsontext import Json
from baize.runs.writes import EDITED
from baize.tools.contract import Outcome, Result
from baize.tools.masking import MASK
from baize.tools.tool import Tool
from baize.tools.toolbox import with_bodies

APPROXIMATE = "_approximate"
_CAVEAT = "This is a rehearsal, and this result may not show your own changes."


@dataclass(frozen=True, slots=True)
class Scope:
    """What a call is about, as far as that is known."""

    connector: str | None
    resource: str | None
    kind: str | None

    def overlaps(self, other: "Scope") -> bool:
        """False only where a write to this one certainly leaves a read of the other as it was."""
        another_record = self.kind and self.kind == other.kind and self.resource != other.resource
        return self.connector in (None, other.connector) and not another_record


@dataclass(slots=True, eq=False)
class _Take:
    call: Call
    arguments: Json
    edited: Json | None  # What an approver sent in their place.
    scope: Scope
    used: bool

    def result(self) -> Result:
        content = self.call.content
        outcome = Outcome.ERROR if self.call.is_error else Outcome.OK
        return Result(content if isinstance(content, dict) else {"raw": content}, outcome)

    def precedes(self, read: "_Take") -> bool:
        return self.call.closed_at is not None and self.call.closed_at < (read.call.closed_at or 0)


class Recording:
    """For one trial. The first `past` events are history: their writes have happened already."""

    def __init__(self, calls: Sequence[Call], tools: Mapping[str, Tool], pin: Json, past: int = 0) -> None:
        self._tools = tools
        # The guard's refusal came from the runtime, which will judge the candidate for itself.
        self._takes = [self._take(call, pin, call.asked_at < past) for call in calls if not call.refused]
        self._applied = [take for take in self._takes if take.call.is_write and take.call.succeeded]
        self._done = {take for take in self._applied if take.used}
        self._stubbed: list[Scope] = []
        self._made: list[tuple[str, Json]] = []
        self._pin = pin

    def has(self, name: str, arguments: Json) -> bool:
        return any(take.call.closed for take in self._matching(name, arguments))

    def read(self, name: str, arguments: Json) -> Result | None:
        """Never a value from after a write that the candidate has yet to make."""
        reached = [
            take
            for take in self._matching(name, arguments)
            if take.call.closed and all(w in self._done for w in self._writes_to(take) if w.precedes(take))
        ]
        if not reached:
            return None
        current = [
            take
            for take in reached
            if all(write.precedes(take) for write in self._writes_to(take) if write in self._done)
        ]
        take = next((take for take in current if not take.used), (current or reached)[-1])
        take.used, result = True, take.result()
        if current and not any(scope.overlaps(take.scope) for scope in self._stubbed):
            return result
        return Result(result.content | {APPROXIMATE: _CAVEAT}, result.outcome)

    def write(self, name: str, arguments: Json, scope: Scope) -> Result | None:
        """Each recorded answer is given once. None means that the write needs a stub."""
        final = self._final(name, arguments)
        self._made.append((name, final))
        unused = [
            take for take in self._takes if take.call.name == name and take.call.closed and not take.used
        ]
        for take in unused:
            if (asked := _same(take.arguments, final)) or _same(take.edited, final):
                take.used, result = True, take.result()
                self._done.add(take)
                content = {key: part for key, part in result.content.items() if asked or key != EDITED}
                return Result(content, result.outcome)
        self._stubbed.append(scope)
        # It takes the place of a recorded write to the same record, so that the reads after it have answers.
        for take in unused:
            if take.call.succeeded and take.scope == scope and take not in self._done:
                self._done.add(take)
                break
        return None

    def ended_at(self, call: Call) -> bool:
        """Whether the recorded run asked for this too and got no further: a person rejected it, say."""
        arguments = self._pinned(call.name, call.arguments, self._pin)
        return any(not take.call.closed for take in self._matching(call.name, arguments))

    def unmade(self, fields: Collection[str]) -> list[Call]:
        """The applied writes that the candidate did not make with the same values for these arguments."""

        def is_made(take: _Take) -> bool:
            sent = {key: value for key, value in (take.edited or take.arguments).items() if key in fields}
            alike = (made for name, made in self._made if name == take.call.name)
            return take.used or any(_same(sent, {key: made.get(key) for key in sent}) for made in alike)

        return [take.call for take in self._applied if not is_made(take)]

    def _take(self, call: Call, pin: Json, used: bool) -> _Take:
        def final(arguments: Json) -> Json:
            return self._final(call.name, self._pinned(call.name, arguments, pin))

        edited, tool = edit_of(call), self._tools.get(call.name)
        scope = Scope(tool.connector_id if tool else None, call.resource, call.resource_kind)
        return _Take(call, final(call.arguments), None if edited is None else final(edited), scope, used)

    def _matching(self, name: str, arguments: Json) -> list[_Take]:
        final = self._final(name, arguments)
        return [take for take in self._takes if take.call.name == name and _same(take.arguments, final)]

    def _writes_to(self, read: _Take) -> list[_Take]:
        return [write for write in self._applied if write.scope.overlaps(read.scope)]

    def _properties(self, name: str) -> Json:
        return self._tools[name].contract.input_schema.get("properties", {}) if name in self._tools else {}

    def _pinned(self, name: str, arguments: Json, pin: Json) -> Json:
        """Events hold what the model wrote. The service got the pinned arguments too."""
        pins = with_bodies(pin)
        free = {key: value for key, value in arguments.items() if key not in pins}
        return free | {key: value for key, value in pins.items() if key in self._properties(name)}

    def _final(self, name: str, arguments: Json) -> Json:
        """Mended as the loop mends them, and without those that only repeat a default."""
        if tool := self._tools.get(name):
            with suppress(Invalid):  # A mask may not fit the schema.
                arguments = tool.validator.check(arguments)
        properties = self._properties(name)

        def is_default(key: str, value: Any) -> bool:
            schema = properties.get(key)
            return isinstance(schema, dict) and "default" in schema and bool(equal(schema["default"], value))

        return {key: value for key, value in arguments.items() if not is_default(key, value)}


def edit_of(call: Call) -> Json | None:
    """The arguments that an approver sent in place of the agent's."""
    edit = call.content.get(EDITED) if isinstance(call.content, dict) else None
    arguments = edit.get("arguments") if isinstance(edit, dict) else None
    return arguments if isinstance(arguments, dict) else None


def _same(recorded: Any, asked: Any) -> bool:
    """A mask stands for whatever was there."""
    if isinstance(recorded, str) and MASK in recorded:
        pattern = "*".join(map(escape, recorded.split(MASK)))
        return recorded == MASK or (isinstance(asked, str) and fnmatchcase(asked, pattern))
    if isinstance(recorded, dict) and isinstance(asked, dict):
        return recorded.keys() == asked.keys() and all(_same(recorded[key], asked[key]) for key in recorded)
    if isinstance(recorded, list) and isinstance(asked, list):
        return len(recorded) == len(asked) and all(map(_same, recorded, asked))
    return bool(equal(recorded, asked))
