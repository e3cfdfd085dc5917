"""Turns a run's events into its calls and replies."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from baize import jsontext
from baize.errors import Invalid
from baize.jsontext import Json

Event = Mapping[str, Any]

GUARD_REFUSAL = "evidence_missing"
_DECLINED = {"revise": "was sent back to be revised", "not_applied": "was not applied"}


@dataclass(slots=True, eq=False)
class Call:
    """What the agent asked for, and how it ended. Only this module changes one, as its events arrive."""

    id: str
    name: str
    arguments: Json
    turn: int | None = None
    effect: str | None = None
    resource: str | None = None
    resource_kind: str | None = None
    target: str | None = None
    method: str | None = None
    # Ids repeat, so this position in the timeline is what tells calls apart.
    index: int = 0
    # Positions in the list of events.
    asked_at: int = 0
    closed_at: int | None = None
    content: Any = None
    is_error: bool = False
    held: bool = False
    decision: str | None = None

    @property
    def closed(self) -> bool:
        return self.closed_at is not None

    @property
    def succeeded(self) -> bool:
        return self.closed_at is not None and not self.is_error

    @property
    def is_write(self) -> bool:
        return self.effect == "write"

    @property
    def fired(self) -> bool:
        """Also true of a call that is held, rejected or in doubt: the agent did its part."""
        return not self.is_error

    @property
    def refused(self) -> bool:
        """The read-before-write guard turned it down."""
        error = self.content.get("error") if self.is_error and isinstance(self.content, dict) else None
        return isinstance(error, dict) and error.get("code") == GUARD_REFUSAL

    @property
    def stubbed(self) -> bool:
        return isinstance(self.content, dict) and self.content.get("_stub") is True

    @property
    def label(self) -> str:
        return f"{self.name} (call {self.index + 1})"

    @property
    def failure(self) -> str:
        """How a note words its error result."""
        return "was refused" if self.refused else _DECLINED.get(self.decision or "", "failed")

    def informs(self, later: "Call") -> bool:
        """Whether the model had this call's successful result when it asked for `later`."""
        if self.closed_at is None or self.is_error or self.closed_at > later.asked_at:
            return False
        return self.turn is None or later.turn is None or self.turn < later.turn


@dataclass(frozen=True, slots=True)
class Timeline:
    calls: list[Call]
    replies: list[str]


def calls_of(events: Iterable[Event]) -> list[Call]:
    return timeline_of(events).calls


def timeline_of(events: Iterable[Event], writes: Collection[str] = ()) -> Timeline:
    """The tools in `writes` are writes, whatever their events say. Raises Invalid for a broken event."""
    reader = _Reader(writes)
    for position, event in enumerate(events):
        try:
            kind, data = event["type"], event.get("data")
        except (KeyError, TypeError):
            raise _broken(position, "type", "an event is an object with `type` and `data`") from None
        if not isinstance(kind, str):
            raise _broken(position, "type", "should be a text")
        if step := _STEPS.get(kind):
            if not isinstance(data, dict | None):
                raise _broken(position, "data", "should be an object")
            step(reader, position, data or {})
    return Timeline(reader.calls, reader.replies)


@dataclass(slots=True)
class _Reader:
    """Events are checked by hand, and only where they are used: this runs before every live write."""

    writes: Collection[str]
    calls: list[Call] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    # Oldest first. A call without an id waits under its tool's name.
    open: defaultdict[str, deque[Call]] = field(default_factory=lambda: defaultdict(deque))
    unheld: defaultdict[str, deque[Call]] = field(default_factory=lambda: defaultdict(deque))
    approvals: defaultdict[str, deque[Call]] = field(default_factory=lambda: defaultdict(deque))

    def ask(self, position: int, data: Json) -> None:
        get = data.get
        name, turn, effect = get("name"), get("turn"), get("effect")
        # A model can ask for a tool with an empty name, and the log records that faithfully.
        if not isinstance(name, str):
            raise _broken(position, "data.name", "a tool call needs the tool's name")
        if turn is not None and type(turn) is not int:
            raise _broken(position, "data.turn", "should be a whole number")
        for key in ("effect", "resource", "resource_kind", "target", "method"):
            if key in data and not isinstance(data[key], str | None):
                raise _broken(position, f"data.{key}", "should be a text")
        call = Call(
            _id(get("id")),
            name,
            _arguments(get("arguments")),
            turn,
            "write" if name in self.writes else effect and effect.lower(),
            get("resource"),
            get("resource_kind"),
            get("target"),
            get("method"),
            len(self.calls),
            position,
        )
        self.calls.append(call)
        self.open[call.id or name].append(call)
        self.unheld[name].append(call)

    def close(self, position: int, data: Json) -> None:
        is_error = data.get("is_error")
        if is_error is not None and type(is_error) is not bool:
            raise _broken(position, "data.is_error", "should be true or false")
        call_id = _id(data.get("tool_call_id")) or _id(data.get("id"))
        if waiting := self.open.get(call_id or _id(data.get("name"))):
            call = waiting.popleft()
            call.closed_at, call.content, call.is_error = position, data.get("content"), bool(is_error)
        elif not call_id:
            raise _broken(position, "data.tool_call_id", "a result needs the id of its call")
        else:
            self._require_asked(position, "name", data)

    def hold(self, position: int, data: Json) -> None:
        self._require_asked(position, "tool_name", data)
        name = _id(data.get("tool_name"))
        if same_id := self.open.get(_id(data.get("tool_call_id"))):
            named = [call for call in same_id if call.name == name] or same_id
            call = next((call for call in named if not call.held), named[0])
        else:
            same_tool = self.unheld[name]
            while same_tool and (same_tool[0].closed or same_tool[0].held):
                same_tool.popleft()
            if not same_tool:
                return
            call = same_tool[0]
        call.held, call.decision = True, None
        self.approvals[_id(data.get("approval_id"))].append(call)

    def decide(self, position: int, data: Json, default: str = "approve") -> None:
        if waiting := self.approvals.get(_id(data.get("approval_id"))):
            waiting.popleft().decision = _id(data.get("decision")) or default

    def reject(self, position: int, data: Json) -> None:
        self.decide(position, data, "reject")

    def reply(self, position: int, data: Json) -> None:
        content = data.get("content")
        if not isinstance(content, str | None):
            raise _broken(position, "data.content", "should be a text")
        if content and data.get("role", "assistant") == "assistant":
            self.replies.append(content)

    def _require_asked(self, position: int, key: str, data: Json) -> None:
        """A trace that has lost a write would otherwise pass as one that made none."""
        if (name := _id(data.get(key))) in self.writes and name not in self.unheld:
            raise _broken(
                position, f"data.{key}", f"no llm.tool_call asked for {name}; the trace is incomplete"
            )


_STEPS = {
    "llm.tool_call": _Reader.ask,
    "tool.result": _Reader.close,
    "hitl.waiting": _Reader.hold,
    "hitl.resumed": _Reader.decide,
    "hitl.rejected": _Reader.reject,
    "llm.message": _Reader.reply,
}


def _id(value: Any) -> str:
    return "" if value is None else str(value)


def _arguments(given: Any) -> Json:
    """Models do send broken arguments. Such a call was still attempted, with none."""
    if isinstance(given, str):
        try:
            given = jsontext.loads(given)
        except ValueError:
            return {}
    return given if isinstance(given, dict) else {}


def _broken(position: int, key: str, problem: str) -> Invalid:
    return Invalid(f"events.{position}.{key}: {problem}", field=f"events.{position}.{key}")
