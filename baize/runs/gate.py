"""Decides what must happen before a call may leave: nothing, a person's approval, or a refusal."""

from dataclasses import replace

from baize import jsontext
from baize.errors import Invalid
from baize.evidence.grounds import grounds
from baize.evidence.timeline import GUARD_REFUSAL, Call
from baize.outbound.request import Request
from baize.runs import card
from baize.runs.card import Card, Concern, Note
from baize.runs.journal import Journal
from baize.runs.kit import Kit
from baize.runs.run import Run, Source
from baize.runs.sight import Sight, failure_of
from baize.runs.writes import EDITED, Plan, State, Write
from baize.tools import rules
from baize.tools.policy import Guard
from baize.tools.rules import Demand
from baize.tools.toolbox import DENIED, Pick

REVISE = "revise"  # The error of a call that an approver sent back.
RESTORED = Note(
    Concern.RESTORED,
    "Possibly sent: Baize was restored from a copy that is older than this run's end. Check first.",
)
FOLLOW_UP = Note(Concern.FOLLOW_UP, "A service asked for this run as a follow-up, so no exemption applies.")


def fingerprint(pick: Pick, request: Request) -> str:
    """Of the request, and of the policy that decides as whom it is sent and what is checked first."""
    policy, body = pick.tool.policy, request.body and request.body.decode("latin-1")
    terms = (
        pick.tool.connector_id,
        policy.effect,
        policy.require_login,
        policy.read_before_write,
        pick.resource,
    )
    return jsontext.digest((request.method, request.url, dict(request.headers), body, terms))


def plan(
    journal: Journal, kit: Kit, call: Call, pick: Pick, because: Note | None = None, seen: Sight | None = None
) -> Write:
    """Raises a Refusal for the model.

    `because` is a reason to ask even where policy would not. `seen` is the record as a card has shown it.
    """
    run, tool = journal.run, pick.tool
    demand, request = pick.demand(), kit.prepare(run, pick)
    basis, warning = _guard(journal, kit, replace(call, resource=pick.resource), pick)
    if seen and seen.failure:
        warning = card.unreadable(seen)
    notes = [*filter(None, (because, warning)), *(_suspicions(run) if tool.writes else ())]
    if run.source == Source.EVAL:  # Its invoker sends nothing, so there is nobody to ask.
        demand = Demand(approvals=0)
    elif any(note.concern is not Concern.UNREAD for note in notes):
        demand = replace(demand, approvals=max(demand.approvals, 1))
    sight = seen
    if not seen and run.source != Source.EVAL:
        sight = _sight(journal, kit, pick, basis, bool(demand.approvals))
    notes += card.omissions(pick, sight)
    masked = kit.masker.mask(pick.arguments)
    title, link = card.heading(sight)
    shown = Card(
        tool=tool.name,
        summary=tool.description.partition("\n")[0][:200],
        arguments=masked,
        request=card.shown(kit, pick, request, masked),
        demand=demand,
        changes=card.changes(pick, masked, sight),
        why=journal.said(call),
        resource=pick.resource or pick.target,
        updates=bool(pick.link and (pick.link.own or pick.link.fields)),
        title=title,
        link=link,
        reads=[basis.id] if basis else [],
        notes=notes,
    )
    frozen = Plan(pick.arguments, fingerprint(pick, request), shown, tool.writes, sight)
    return Write(call.id, State.HELD if demand.approvals else State.CLEARED, frozen)


def _suspicions(run: Run) -> list[Note]:
    return [RESTORED] * run.restored + [FOLLOW_UP] * (run.source == Source.FOLLOW_UP)


def _guard(journal: Journal, kit: Kit, call: Call, pick: Pick) -> tuple[Call | None, Note | None]:
    """Read before write: the call that this one rests on, and what the card must say if that is no read."""
    mode, link = pick.tool.policy.read_before_write, pick.link
    if not link:
        return None, None
    basis = grounds(journal.calls, call)
    if basis and not basis.is_write and EDITED in basis.content:
        basis = None  # A person changed that read, so it may have shown another record.
    if basis or mode is Guard.OFF:
        return basis, None
    needed = kit.toolbox.unpinned(link.read_arguments(pick.arguments))
    for tried in reversed(journal.calls):
        # A read that its own schema refuses has no resource.
        same = tried.resource == call.resource or (tried.name, tried.arguments) == (link.read, needed)
        if same and not tried.is_write and tried.is_error and tried.turn != call.turn:
            reason = failure_of(tried.content)
            return tried, Note(
                Concern.UNREADABLE, f"The agent tried to read the record and could not. {reason}"
            )
    if mode is Guard.WARN:
        return None, Note(Concern.UNREAD, "The agent did not read this record first.")
    raise Invalid(
        f"Nothing was sent. First call {link.read} with {jsontext.dumps(needed)} and look at the result. "
        "Then ask again if the change still makes sense.",
        GUARD_REFUSAL,
    )


def _sight(journal: Journal, kit: Kit, pick: Pick, basis: Call | None, for_a_person: bool) -> Sight | None:
    """The agent's own read, unless it made none or the run has written since."""
    if not pick.link:
        return None
    if basis and not basis.is_write and not _was_stopped(basis):
        sight = Sight(basis.name, journal.arguments(basis))
        since = (call for call in journal.calls if (call.closed_at or 0) > basis.asked_at)
        if not any(call.is_write and not call.refused for call in since):
            return sight.after(journal.whole(basis), basis.is_error) if for_a_person else sight
    else:
        sight = Sight(pick.link.read, pick.link.read_arguments(pick.arguments))
        policy = kit.toolbox.tools[sight.tool].policy
        if not rules.demand(policy.rules, policy.require_approval, sight.arguments).is_met((), None):
            return None  # Nobody has allowed this read.
    if not for_a_person:
        return sight
    fresh = sight.look(kit, journal.run)
    return sight.after(fresh.content, fresh.is_error)


def _was_stopped(read: Call) -> bool:
    error = read.content.get("error") if read.is_error else None
    return isinstance(error, dict) and error.get("code") in (DENIED, REVISE)
