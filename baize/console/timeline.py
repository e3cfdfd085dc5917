"""A run as people read it: its events, joined into steps."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from baize.corpus import entries
from baize.evidence.timeline import Call, calls_of
from baize.jsontext import Json
from baize.runs import approvals
from baize.runs.approvals import Approval, Kind
from baize.runs.decisions import Choice
from baize.runs.run import Run, Status
from baize.runs.sight import failure_of
from baize.store import events
from baize.store.database import Reader
from baize.web.parts import Parts

TITLE_LENGTH = 140
UNREAD = "The agent had not read this record. Nothing was sent, and it was told to read first."
# What the steps of calls, the reply and the count of tokens already say.
TOLD_ELSEWHERE = {"run.started", "tool.result", "llm.usage", "hitl.waiting"}


class Seen(BaseModel):
    """How far a page has got. Status and streamed text change without an event."""

    after: int = Field(-1, ge=-1, le=2**53)
    state: str = ""

    def is_behind(self, parts: Parts, run: Run) -> bool:
        return self.state != _state(run, _draft(parts, run)) or bool(
            events.of_run(parts.store, run.id, self.after)
        )


@dataclass(frozen=True, slots=True)
class Step:
    seq: int
    type: str
    at: float
    data: Json


@dataclass(frozen=True, slots=True)
class Outcome:
    label: str
    tone: str = ""
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    run: Run
    title: str
    steps: list[Step]
    calls: dict[str, Call]
    approvals: list[Approval]
    draft: str
    seen: Seen
    case: str | None  # Its case in the corpus.
    label: str | None  # What the configuration says about its model.

    @property
    def pending(self) -> list[Approval]:
        return [approval for approval in self.approvals if approval.pending]

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls.values() if call.is_write]

    def latest_approval(self, call_id: str) -> Approval | None:
        return next((one for one in reversed(self.approvals) if one.call_id == call_id), None)

    def outcome(self, call: Call) -> Outcome:
        """By the record, whatever the model says of it."""
        if call.refused:
            return Outcome("Refused by the guard", "bad", UNREAD)
        approval = self.latest_approval(call.id)
        if approval and approval.state == Choice.REVISE:
            return Outcome("Not sent")  # Its error is worded for the model.
        if call.closed and call.is_error:
            return Outcome("Not applied" if call.is_write else "Failed", "bad", failure_of(call.content))
        if call.closed:
            return Outcome("Stubbed" if call.stubbed else "Applied" if call.is_write else "Done", "good")
        if approval and approval.pending:
            return Outcome("In doubt" if approval.kind == Kind.IN_DOUBT else "Needs approval", "warn")
        if self.run.ended:
            return Outcome("Not sent" if call.is_write else "No result")
        return Outcome("In line" if self.run.status == Status.WAITING_HUMAN else "In progress", "info")


def timeline(parts: Parts, run: Run) -> Timeline:
    found = events.of_run(parts.store, run.id)
    told = [
        Step(event.seq, event.type, event.at, event.data)
        for event in found
        if not event.ends or event.type == "hitl.rejected"
    ]
    calls = calls_of({"type": step.type, "data": step.data} for step in told)
    draft = _draft(parts, run)
    return Timeline(
        run=run,
        title=title(parts.store, run),
        steps=[step for step in told if step.type not in TOLD_ELSEWHERE],
        calls={call.id: call for call in calls},
        approvals=approvals.of_run(parts.store, run.id),
        draft=draft,
        seen=Seen(after=found[-1].seq if found else -1, state=_state(run, draft)),
        case=entries.of_run(parts.store, run.id) if run.ended else None,
        label=_model_label(parts, run.agent_id),
    )


def title(db: Reader, run: Run) -> str:
    text = (run.owner.startswith("channel:") and delivery_title(db, run.id)) or run.input
    line = text.lstrip()[: TITLE_LENGTH + 1].partition("\n")[0]
    return line if len(line) <= TITLE_LENGTH else f"{line[:-1]}…"


def delivery_title(db: Reader, run_id: str) -> str | None:
    """A webhook's input starts the same way every time, so its delivery names it."""
    first = events.first(db, run_id)
    return first.data.get("title") if first and first.type == "inbox.received" else None


def _model_label(parts: Parts, agent_id: str) -> str | None:
    agent = parts.agents.find(agent_id)
    model = parts.models.get(agent.model) if agent else None
    return model.settings.label if model else None


def _draft(parts: Parts, run: Run) -> str:
    return parts.runs.draft(run) if run.status == Status.RUNNING else ""


def _state(run: Run, draft: str) -> str:
    return f"{run.status}.{run.ending}.{len(draft)}"
