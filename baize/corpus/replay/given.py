"""What a case's run was given, in the form that a new run needs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from baize.errors import Invalid
from baize.evidence.case import Case
from baize.evidence.messages import events_of
from baize.evidence.packages import Package
from baize.evidence.timeline import Call, Event
from baize.jsontext import Json
from baize.runs.builtins import BUILT_IN
from baize.tools.contract import Contract, Effect
from baize.tools.masking import MASK
from baize.tools.policy import Policy
from baize.tools.tool import Tool

# The loop refuses to write a mask. The first run had the secret itself, so a replay gets a stand-in.
STAND_IN = "stand-in-0f3a9c51"

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


class Given(BaseModel, defer_build=True):
    """An input snapshot. That of an imported case may lack any part."""

    agent_id: str | None = None
    input: str | None = None
    history: list[Json] = []
    scored_history: bool = False
    chosen_skills: list[str] | None = None
    pin: Json = {}
    tools: list[Tool] | None = None

    @classmethod
    def of(cls, case: Case) -> "Given":
        try:
            given = cls.model_validate(case.input_snapshot or {})
        except ValidationError as error:
            raise Invalid.of(error, "input_snapshot") from None
        given.input = given.input or case.input
        return given

    def opening(self) -> tuple[str, list[Json]]:
        """The input, and the conversation before it."""
        if not self.input:
            raise Invalid("input: the case has none, so there is nothing to ask the agent.")
        history = [
            message | {"content": with_stand_in(message.get("content"))}
            if message.get("role") == "user"
            else message
            for message in self.history
        ]
        return with_stand_in(self.input), history

    def earlier(self, package: Package) -> list[Event]:
        """The events of the history, where the case's verdict covers it too."""
        if self.scored_history and any(message.get("role") == "assistant" for message in self.history):
            return package.events[: len(events_of(self.history))]
        return []


def with_stand_in(value: Any) -> Any:
    return value.replace(MASK, STAND_IN) if isinstance(value, str) else value


def inferred_tools(case: Case, calls: Sequence[Call]) -> list[Tool]:
    """For a case without contracts: the tools that it names or calls, with the arguments that were seen."""
    writes = case.writes | {call.name for call in calls if call.is_write}
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for call in calls:
        for name, value in call.arguments.items():
            seen[call.name][name].add(_TYPES.get(type(value), "null"))
    named = {*writes, *(case.required_reads or ()), *(case.forbid_tools or ()), *(c.name for c in calls)}
    tools = []
    for name in sorted(named.difference(BUILT_IN, [""])):
        effect = Effect.WRITE if name in writes else Effect.READ
        schema = {"type": "object", "properties": {key: _schema(types) for key, types in seen[name].items()}}
        contract = Contract(name, name.replace("_", " "), schema, effect)
        tools.append(Tool("recording", "recording", contract, Policy(effect, effect is Effect.WRITE)))
    return tools


def _schema(types: set[str]) -> Json:
    schema: Json = {"type": min(types)} if len(types) == 1 and types != {"null"} else {}
    return schema | {"items": {}} if types == {"array"} else schema
