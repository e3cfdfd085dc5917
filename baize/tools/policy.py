"""What admins say about tools, and how it carries over when a connector is imported again."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from baize.jsontext import Json
from baize.tools.contract import Contract, Effect
from baize.tools.rules import Rule


class Guard(StrEnum):
    ENFORCE = "enforce"
    WARN = "warn"
    OFF = "off"


class ReadFirst(BaseModel):
    """The read that a write rests on, where the paths do not tell."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tool: str = Field(description="A read of the same connector.")
    arguments: dict[str, str] = Field({}, description="The read's argument: the write's argument.")
    fields: dict[str, str] = Field({}, description="The write's argument: its dotted path in the record.")


class ToolEdit(BaseModel):
    """Only the fields that are given change. `null` takes back an edit, leaving the connector's setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: bool | None = Field(None, description="Agents cannot call a disabled tool.")
    description: str | None = Field(
        None, max_length=8000, description="Replaces what the model is told about the tool."
    )
    effect: Effect | None = Field(None, description="A write waits for a person; a read does not.")
    require_approval: bool | None = Field(
        None, description="`false` exempts a write, and `true` holds a read."
    )
    require_login: bool | None = Field(None, description="It runs as the person who asked.")
    read_before_write: Guard | None = Field(None, description="In place of the connector's.")
    read_first: ReadFirst | None = Field(
        None, description="The read that it rests on, where paths do not tell."
    )
    volatile: list[str] | None = Field(None, description="Fields of the record whose changes do not count.")


class Terms(BaseModel):
    """The part of a connector's settings that is policy."""

    model_config = ConfigDict(extra="forbid")

    enabled: bool = Field(True, description="Agents cannot call the tools of a disabled connector.")
    idempotent: bool = Field(False, description="The service honours `Idempotency-Key`, so resends are safe.")
    auto_approve: list[str] = Field([], description="Writes that are sent without asking.")
    require_approval: list[str] = Field([], description="Reads that wait for a person too.")
    require_login: list[str] | Literal[True] = Field(
        [], description="Tools that run as the person who asked."
    )
    read_before_write: Guard = Field(
        Guard.ENFORCE, description="For a write whose record the agent has not read."
    )
    volatile: list[str] = Field([], description="Fields of a record whose changes do not count.")
    rules: list[Rule] = Field([], max_length=500, description="Policy by argument.")
    tools: dict[str, ToolEdit] = Field({}, description="Settings of single tools, by name.")

    def names(self) -> dict[str, list[str]]:
        """The tools that each setting refers to."""
        return {
            "auto_approve": self.auto_approve,
            "require_approval": self.require_approval,
            "require_login": [] if self.require_login is True else self.require_login,
            "rules": [pattern for rule in self.rules for pattern in rule.tools],
            "tools": [*self.tools, *(e.read_first.tool for e in self.tools.values() if e.read_first)],
        }

    def declare(self, name: str, former: Sequence[str] = ()) -> Json:
        """The fields of Policy that these terms set for one tool. What restricts a former name holds too."""
        allow = [rule for rule in self.rules if rule.action == "allow" and name in rule.tools]
        strict = [
            rule
            for rule in self.rules
            if rule.action != "allow"
            and any(fnmatchcase(one, glob) for one in (name, *former) for glob in rule.tools)
        ]
        gated = True if name in self.require_approval else False if name in self.auto_approve else None
        fields = {
            "connector_enabled": None if self.enabled else False,
            "idempotent": self.idempotent or None,
            "require_approval": gated,
            "require_login": self.require_login is True or name in self.require_login or None,
            "read_before_write": None if self.read_before_write is Guard.ENFORCE else self.read_before_write,
            "volatile": self.volatile or None,
            # Apart, so that a change to the strict rules does not grant a dropped exemption again.
            "allow": [rule.model_dump(mode="json") for rule in allow] or None,
            "rules": [rule.model_dump(mode="json") for rule in strict] or None,
        }
        if edit := self.tools.get(name):
            fields |= edit.model_dump(mode="json", exclude_none=True)
        inherited = {
            field: value for old in former for field, value in restrictions(self.declare(old)).items()
        }
        return inherited | {field: value for field, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Policy:
    """What is in force for one tool. It is stored as the fields that someone has set."""

    effect: Effect
    require_approval: bool
    enabled: bool = True
    connector_enabled: bool = True
    description: str | None = None
    require_login: bool = False
    idempotent: bool = False
    read_before_write: Guard = Guard.ENFORCE
    read_first: ReadFirst | None = None
    volatile: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()


def with_defaults(fields: Json, contract: Contract) -> Json:
    effect = fields.get("effect", contract.effect)
    rules = [*fields.get("allow", ()), *fields.get("rules", ())]
    return {"effect": effect, "require_approval": effect == Effect.WRITE} | fields | {"rules": rules}


def restrictions(fields: Json) -> Json:
    """What goes with an operation to its new name, apart from rules. Exemptions stay behind."""
    strictest = {"enabled": False, "effect": Effect.WRITE, "require_approval": True, "require_login": True}
    return {
        field: value
        for field, value in fields.items()
        if field == "read_first" or (field, value) in strictest.items()
    }


def changed(fields: Json, changes: Json) -> Json:
    """`None` unsets a field. What was waived for a read is not waived for the write that it becomes."""
    effect = fields.get("effect")
    if changes.get("effect", effect) not in (effect, Effect.READ):
        fields = fields | {"require_approval": fields.get("require_approval") or None}
    return {field: value for field, value in (fields | changes).items() if value is not None}


def carried_over(fields: Json, old: Contract, new: Contract) -> Json:
    """A tool's policy after a re-import, which never loosens it."""
    was_write = fields.get("effect", old.effect) == Effect.WRITE
    began_to_write = old.effect is Effect.READ and new.effect is Effect.WRITE
    if began_to_write or (old.method, old.path) != (new.method, new.path):
        # Exemptions were granted for another operation.
        gated = fields.get("require_approval") or None
        fields = fields | {"effect": None, "allow": None, "require_approval": gated}
    if was_write and new.effect is Effect.READ:
        fields = fields | {"effect": Effect.WRITE}
    return {field: value for field, value in fields.items() if value is not None}
