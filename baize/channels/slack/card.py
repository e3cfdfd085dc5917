"""An approval as a Slack message. Only what is shown whole can be approved there."""

import math
import time

from baize import jsontext
from baize.channels.slack.text import CODE, QUOTE, SECTION, Message, link, part, words
from baize.channels.unseen import UNSEEN
from baize.jsontext import Json
from baize.runs.approvals import Approval, Kind
from baize.runs.decisions import Choice
from baize.runs.run import Run
from baize.runs.sight import Change

OUTCOMES = {
    Choice.APPROVE: "Approved by {all}.",
    Choice.REJECT: "Rejected by {last}.",
    Choice.REVISE: "{last} asked the agent to revise this. It was not sent.",
    Choice.APPLIED: "{last} checked: it took effect.",
    Choice.NOT_APPLIED: "{last} checked: it did not take effect.",
    Choice.RESEND: "{all} chose to send it again.",
    "edited": "Replaced: {last} changed the arguments. It was not sent as shown here.",
    "expired": "Expired. It was not sent.",
    "withdrawn": "Withdrawn: the run was stopped.",
}


def message(approval: Approval, run: Run, url: str) -> Message:
    card, asks = approval.card, approval.kind == Kind.APPROVAL
    heading = f"{'Approval' if asks else 'In doubt'}: {card.tool}"
    asker = f"{run.agent_id}, for {run.user or run.owner.replace(':', ' ')}"
    about = [_line(text) for text in (card.title, card.resource, card.summary, asker) if text]
    parts = [part(SECTION, words(heading, "bold"), words("\n" + "\n".join(about)))]
    if card.why.strip():
        parts.append(part(QUOTE, words(f"The agent says: {_line(card.why, 500)}")))
    request = card.request
    wire = [f"{request.method} {request.url}", *map(": ".join, request.headers.items()), request.body or ""]
    sections = (
        ("Take note", [*(note.text for note in card.notes), *card.demand.reasons], 1200),
        ("Changed since the last card", list(map(_change, card.drift)), 1000),
        ("Change", list(map(_change, card.changes)), 3000),
        ("Request", wire, 3000),
    )
    whole = True
    for label, lines, most in sections:
        if text := _visible("\n".join(lines).strip("\n")):
            shown = _fit(text, most)
            whole = whole and shown == text
            parts += [part(SECTION, words(label, "bold")), part(CODE, words(shown))]
    status = _waiting(approval, whole) if approval.pending else _outcome(approval)
    parts.append(part(SECTION, words(f"{status} ", "bold"), link(url, "Open in Baize")))
    if not (approval.pending and asks):
        return Message.of(f"{heading}. {status}", parts)
    buttons = [_button(approval, Choice.APPROVE, "primary")] * whole + [
        _button(approval, Choice.REJECT, "danger")
    ]
    return Message.of(heading, parts, {"type": "actions", "elements": buttons})


def reminder(approval: Approval, url: str) -> str:
    minutes = math.ceil(((approval.expires_at or 0) - time.time()) / 60)
    return f"{approval.card.tool} still needs approval, and expires within {max(minutes, 1)} min: {url}"


def _waiting(approval: Approval, whole: bool) -> str:
    if approval.kind == Kind.IN_DOUBT:
        return "Check the service, then answer in Baize."
    demand = approval.card.demand
    facts = (
        not whole and "This is too long to show whole, so it can be approved only in Baize.",
        demand.approvals > 1 and f"It needs {demand.approvals} approvals.",
        approval.votes and f"Approved so far by {', '.join(approval.votes)}.",
        demand.approvers and f"Only {_line(', '.join(demand.approvers))} may approve.",
        demand.not_requester and "The person who asked may not approve.",
        time.strftime("Expires %Y-%m-%d %H:%M UTC.", time.gmtime(approval.expires_at)),
    )
    return " ".join(fact for fact in facts if isinstance(fact, str))


def _outcome(approval: Approval) -> str:
    return OUTCOMES[approval.state].format(all=", ".join(approval.votes), last="".join(approval.votes[-1:]))


def _button(approval: Approval, choice: Choice, style: str) -> Json:
    label = {"type": "plain_text", "text": choice.capitalize()}
    return {"type": "button", "action_id": choice, "value": approval.id, "style": style, "text": label}


def _change(change: Change) -> str:
    """As JSON, so that no name or value can pose as another line."""
    old = f"{jsontext.dumps(change.old)} → " if change.known else ""
    return f"{jsontext.dumps(change.field)[1:-1]}: {old}{jsontext.dumps(change.new)}"


def _line(text: str, most: int = 200) -> str:
    return _fit(_visible(text.replace("\n", " ")), most)


def _visible(text: str) -> str:
    return UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def _fit(text: str, most: int) -> str:
    """`most` counts characters as JSON has them."""
    kept = text[:most]
    while (over := len(jsontext.dumps(kept)) - 2 - most) > 0:
        kept = kept[: -math.ceil(over / 2)]
    return text if kept == text else f"{kept}… [{len(text) - len(kept):,} more characters are not shown]"
