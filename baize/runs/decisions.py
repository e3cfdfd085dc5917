"""People's answers. The deciding vote is one conditional update, so of many at once exactly one wins."""

import time
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from pydantic import BaseModel, Field, JsonValue

from baize.access import audit
from baize.access.roles import May, User
from baize.errors import Conflict, Forbidden, Invalid, NotFound
from baize.evidence.matcher import equal
from baize.jsontext import Json
from baize.runs import approvals, doubt, gate, lifecycle, writes
from baize.runs.approvals import Approval, Kind
from baize.runs.card import Concern, Note
from baize.runs.dispatcher import Dispatcher
from baize.runs.journal import Journal
from baize.runs.kit import Kit
from baize.runs.run import Run, Status, load
from baize.runs.writes import State, Write
from baize.store import events
from baize.store.database import Reader, Store, Tx
from baize.tools import results
from baize.tools.contract import Result


class Choice(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    REVISE = "revise"
    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    RESEND = "resend"


CHOICES = {
    Kind.APPROVAL: (Choice.APPROVE, Choice.REJECT, Choice.REVISE),
    Kind.IN_DOUBT: (Choice.APPLIED, Choice.NOT_APPLIED, Choice.RESEND),
}


class Decision(BaseModel, extra="forbid"):
    decision: Choice
    comment: str = Field("", max_length=4000)
    approval_id: str | None = Field(None, description="Needed for all but the first approval of a run.")
    arguments: dict[str, JsonValue] | None = Field(None, description="With `approve`: send these instead.")


class Decisions:
    def __init__(self, store: Store, dispatcher: Dispatcher, kit: Callable[[str], Kit], ttl_s: float) -> None:
        self._store = store
        self._dispatcher = dispatcher
        self._kit = kit
        self._ttl_s = ttl_s

    def decide(self, run_id: str, decision: Decision, user: User) -> Run:
        user.require(May.APPROVE)
        run, edited = load(self._store, run_id), None
        if decision.arguments is not None:
            edited = self._edit(run, decision, decision.arguments, user)
        with self._store.write() as tx:
            approval = _open_approval(tx, run, decision)
            if edited:
                approval = self._replace(tx, run, approval, edited, user)
            _apply(tx, run, approval, decision, user)
            if not writes.waits_for_a_person(tx, run.id):
                lifecycle.wake(tx, run)
                self._dispatcher.take(tx, run)
            return load(tx, run.id)

    def _edit(self, run: Run, decision: Decision, arguments: Json, user: User) -> Write | None:
        """The write with other arguments, through the schema, the guard and policy again."""
        if decision.decision is not Choice.APPROVE:
            raise Invalid("`arguments` go with the decision `approve`.", field="arguments")
        approval = _open_approval(self._store, run, decision)
        _check_voter(approval, run, user, again=True)
        plan, kit, journal = (
            _write_of(self._store, approval).plan,
            self._kit(run.agent_id),
            Journal(self._store, run),
        )
        # What was left as the card showed it keeps its real value, which may be masked there.
        kept = {
            name: plan.arguments[name]
            for name, shown in plan.card.arguments.items()
            if _same(arguments.get(name, ...), shown)
        }
        pick = kit.toolbox.pick(plan.card.tool, arguments | kept)
        if _same(pick.arguments, plan.arguments):
            return None
        journal.catch_up()
        note = Note(Concern.EDITED, f"{user.name} changed the agent's arguments.")
        # The editor decided on the record as their card showed it, so that is what must still hold.
        seen = plan.sight if pick.resource == plan.card.resource else None
        write = gate.plan(journal, kit, journal.call(approval.call_id), pick, note, seen)
        repeats = plan.repeats if seen else 0
        return replace(write, plan=replace(write.plan, edited_by=user.name, repeats=repeats))

    def _replace(self, tx: Tx, run: Run, old: Approval, edited: Write, user: User) -> Approval:
        """Votes for the old arguments go with the old card."""
        approvals.close(tx, old, "edited", [user.name])
        card = edited.plan.card
        change = {"approval_id": old.id, "original": old.card.arguments, "arguments": card.arguments}
        new_id = approvals.ask(tx, run, edited, self._ttl_s)
        about = {"new_approval_id": new_id, "tool_call_id": old.call_id, "user": user.name}
        events.append(tx, run.id, "hitl.edited", change | about)
        audit.record(
            tx, user.name, "approval.edited", run.id, tool=card.tool, resource=card.resource, detail=change
        )
        writes.save(tx, run, edited)
        if not card.demand.is_met([user.name], run.user):
            approvals.announce(tx, run, edited, new_id)
        return approvals.get(tx, new_id)


def _same(one: object, other: object) -> bool:
    """To Python alone `true` is 1, and to the matcher alone "1" is."""
    return one == other and bool(equal(one, other))


def _open_approval(db: Reader, run: Run, decision: Decision) -> Approval:
    raised = approvals.of_run(db, run.id)
    if decision.approval_id:
        approval = next((one for one in raised if one.id == decision.approval_id), None)
        if not approval:
            raise NotFound("approval", decision.approval_id)
    else:
        approval = raised[0] if raised else None
        if approval and not approval.pending and any(one.pending for one in raised):
            raise Conflict(
                "The run's first approval is settled. Pass the `approval_id` of the one that waits now.",
                "approval_id_required",
            )
    if not approval:
        raise Conflict("This run is not waiting for a decision.", "not_waiting")
    if not approval.pending or (approval.expires_at and approval.expires_at <= time.time()):
        outcome = "expired" if approval.pending else approval.state.replace("_", " ")
        by = f" by {approval.votes[-1]}" if approval.votes and outcome not in ("expired", "withdrawn") else ""
        raise Conflict(f"This is already settled: {outcome}{by}.", "not_waiting")
    if decision.decision not in (choices := CHOICES[Kind(approval.kind)]):
        raise Invalid(f"decision: this is an {approval.kind}; answer {', '.join(choices)}.", field="decision")
    return approval


def _write_of(db: Reader, approval: Approval) -> Write:
    if write := writes.get(db, approval.run_id, approval.call_id):
        return write
    raise Conflict("This is already settled.", "not_waiting")


def _check_voter(approval: Approval, run: Run, user: User, again: bool = False) -> None:
    if objection := approval.card.demand.objection(user.name, run.user):
        raise Forbidden(objection)
    if user.name in approval.votes and not again:
        raise Conflict("You have already approved this. It needs someone else too.", "already_voted")


def _apply(tx: Tx, run: Run, approval: Approval, decision: Decision, user: User) -> None:
    choice, card, write = decision.decision, approval.card, _write_of(tx, approval)
    votes = [*approval.votes, user.name]
    data = {"decision": choice, "comment": decision.comment, "approval_id": approval.id, "user": user.name}
    agrees = choice in (Choice.APPROVE, Choice.RESEND)
    if agrees:
        if decision.arguments is not None and card.demand.objection(user.name, run.user):
            return None  # The edit stands, but it now needs other people than its author.
        _check_voter(approval, run, user)
        if load(tx, run.id).ending:
            raise Conflict("The run was stopped, so nothing more is sent. Answer applied or not_applied.")
    detail = {"approval_id": approval.id, "arguments": card.arguments, "comment": decision.comment}
    audit.record(
        tx, user.name, f"approval.{choice}", run.id, tool=card.tool, resource=card.resource, detail=detail
    )
    if agrees and not card.demand.is_met(votes, run.user):
        approvals.vote(tx, approval, votes)
        return events.append(tx, run.id, "hitl.voted", data)
    if not approvals.close(tx, approval, choice, votes):
        raise Conflict("This is already settled.", "not_waiting")
    if choice is Choice.REJECT:
        reason = f"{user.name} rejected {card.tool}. {decision.comment}".strip()
        return lifecycle.end(tx, run, Status.REJECTED, reason, ("hitl.rejected", data))
    events.append(tx, run.id, "hitl.resumed", data)
    if agrees:
        state = State.CLEARED if choice is Choice.APPROVE else State.RESEND
        return writes.save(
            tx, run, replace(write, state=state, plan=replace(write.plan, voters=tuple(votes)))
        )
    if choice is Choice.REVISE:
        result = Result.failure(
            gate.REVISE, f"Nothing was sent. {user.name} asks you to revise it. {decision.comment}".strip()
        )
    else:
        result = doubt.answered(write.plan, choice is Choice.APPLIED, user.name, decision.comment)
    return writes.settle(tx, run, write, result, results.BUDGET)
