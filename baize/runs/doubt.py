"""A write that may have taken effect: its card, and the result that a person's answer gives it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from baize.errors import Refusal
from baize.runs import card, gate
from baize.runs.card import Concern, Note
from baize.runs.kit import Kit
from baize.runs.run import Run
from baize.runs.sight import Change
from baize.runs.writes import Plan, State, Write
from baize.tools.contract import Outcome, Result


def raised(get_kit: Callable[[], Kit], run: Run, write: Write, reason: str) -> Write:
    """With the record as it is now. The question is asked even if the agent or the tool has gone."""
    plan, record, demand = write.plan, None, write.plan.card.demand
    question = Note(Concern.IN_DOUBT, f"This may or may not have taken effect. {reason}")
    shown = replace(
        plan.card,
        notes=[question] + [gate.RESTORED] * run.restored,
        changes=[Change(change.field, None, change.new, False) for change in plan.card.changes],
        drift=[],
    )
    with suppress(Refusal):
        kit = get_kit()
        pick = kit.toolbox.pick(shown.tool, plan.arguments)
        if plan.sight:
            fresh = plan.sight.look(kit, run)
            now = plan.sight.after(fresh.content, fresh.is_error)
            shown = card.refreshed(shown, pick, plan.sight, now)
            plan = replace(plan, sight=now, repeats=0)  # A resend is checked against what this card shows.
            record = None if fresh.is_error else fresh.content
        if not (today := pick.demand()).is_met(plan.voters, run.user):
            demand = today
    shown = replace(shown, demand=replace(demand, approvals=max(demand.approvals, 1)))
    return replace(write, state=State.DOUBT, plan=replace(plan, card=shown, record_now=record))


def answered(plan: Plan, applied: bool, user: str, comment: str) -> Result:
    finding = "took effect" if applied else "did not take effect"
    message = f"The service gave no clear answer. {user} checked: it {finding}. {comment}".strip()
    content = (
        {"applied": True, "message": message} if applied else Result.failure("not_applied", message).content
    )
    if plan.record_now is not None:
        content["_record_now"] = plan.record_now
    return Result(content, Outcome.OK if applied else Outcome.ERROR)
