"""Policy by argument: who must agree to one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from baize.evidence.matcher import Fields, decide, lookup
from baize.jsontext import Json


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    tools: list[str] = Field(min_length=1, description="Names; globs too, except to allow.")
    when: Fields = Field({}, description="Matchers on the call's arguments, all of which must hold.")
    action: Literal["allow", "approve", "deny"] = Field(
        "approve", description="Send without asking, ask people, or refuse."
    )
    approvals: int = Field(1, ge=1, le=10, description="How many different people must approve.")
    approvers: list[str] | None = Field(None, min_length=1, description="Only these users may approve.")
    not_requester: bool | None = Field(None, description="Defaults to true above one approval.")
    reason: str = Field("", max_length=500, description="Shown on the card, or to the model when denied.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.action != "approve" and (self.approvals > 1 or self.approvers or self.not_requester):
            raise ValueError("approvals, approvers and not_requester go with `action: approve`")
        if self.action == "allow" and any(sign in name for name in self.tools for sign in "*?["):
            raise ValueError("an allow rule names its tools, so that it cannot exempt one that comes later")
        if self.approvers and len({name.lower() for name in self.approvers}) < self.approvals:
            raise ValueError(f"{self.approvals} approvals need at least as many approvers")
        return self

    def applies(self, arguments: Json) -> bool:
        """A value that is missing, mistyped or in other letter case counts against the call."""
        if any(_is_spelt_twice(path, arguments) for path in self.when):
            return self.action != "allow"
        if self.action == "allow":
            return decide(self.when, arguments) is True
        return any(decide(self.when, arguments, fold_case=fold) is not False for fold in (False, True))


def _is_spelt_twice(path: str, value: object) -> bool:
    """Given `amount` and `Amount`, many services take either, so which value counts is unknown."""
    for step in path.split("."):
        if isinstance(value, dict) and sum(name.casefold() == step.casefold() for name in value) > 1:
            return True
        value = lookup(value, step)
    return False


@dataclass(frozen=True, slots=True)
class Demand:
    """The agreement that a call needs. No approvals means that it is exempt."""

    approvals: int = 1
    approvers: tuple[str, ...] | None = None
    not_requester: bool = False
    denied: bool = False
    reasons: tuple[str, ...] = ()

    def objection(self, user: str, requester: str | None) -> str | None:
        """Why this person's approval does not count, if it does not."""
        if self.approvers is not None and user.lower() not in self.approvers:
            return f"Only {', '.join(self.approvers)} may approve this."
        if self.not_requester and user == requester:
            return "Someone other than the person who asked must approve this."
        return None

    def is_met(self, voters: Iterable[str], requester: str | None) -> bool:
        counted = {voter for voter in voters if not self.objection(voter, requester)}
        return not self.denied and len(counted) >= self.approvals


def demand(rules: Iterable[Rule], gated: bool, arguments: Json) -> Demand:
    """Every rule that applies must be met, so the strictest wins."""
    applying = [rule for rule in rules if rule.applies(arguments)]
    if denying := [rule for rule in applying if rule.action == "deny"]:
        return Demand(denied=True, reasons=tuple(rule.reason for rule in denying if rule.reason))
    asking = [rule for rule in applying if rule.action == "approve"]
    if not asking:
        return Demand(approvals=int(gated and not applying))
    approvals = max(rule.approvals for rule in asking)
    circles = [{name.lower() for name in rule.approvers} for rule in asking if rule.approvers]
    approvers = tuple(sorted(set.intersection(*circles))) if circles else None
    if approvers is not None and len(approvers) < approvals:
        return Demand(denied=True, reasons=("The rules that apply leave too few people who may approve.",))
    return Demand(
        approvals,
        approvers,
        any(rule.approvals > 1 if rule.not_requester is None else rule.not_requester for rule in asking),
        reasons=tuple(rule.reason for rule in asking if rule.reason),
    )
