from typing import Any

from flask import Response, render_template, request, url_for
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.console import editing
from baize.console.answers import changed
from baize.console.navigation import Link
from baize.console.runs import MOST_FORM_BYTES
from baize.console.timeline import Seen, timeline
from baize.errors import Conflict, Invalid, NotFound, Refusal
from baize.evidence.timeline import GUARD_REFUSAL
from baize.runs import approvals
from baize.runs.approvals import Approval
from baize.runs.decisions import Choice, Decision
from baize.runs.run import Run
from baize.runs.service import only_of
from baize.runs.thinking import MOST_CALLS
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes, validated

routes = Routes()
links = [Link("Approvals", "ui.approvals.index", May.ENTER)]

UNREAD_EDIT = (
    "Nothing was sent: these values name a record that the agent has not read. "
    "Say in the comment which record you mean, and press Revise."
)


class Answer(BaseModel):
    decision: Choice
    comment: str = ""
    also: list[str] = Field([], max_length=MOST_CALLS)  # Other approvals of the run, ticked on the card.


class Edit(BaseModel):
    comment: str = ""
    left_out: list[str] = []


@routes("GET /ui/approvals", May.ENTER)
def index(parts: Parts, user: User, query: Paging) -> str:
    found = approvals.pending(parts.store, only_of(user), query.limit, query.cursor)
    return render_template("approvals/index.html", found=found)


@routes("GET /ui/approvals/count", May.ENTER)
def count(parts: Parts, user: User) -> str:
    return f"{approvals.count_pending(parts.store, only_of(user)):,}"


@routes("GET /ui/approvals/<id>", May.ENTER)
def show(parts: Parts, user: User, id: str) -> str:
    return render_template("approvals/show.html", **_page(parts, user, id, _run_of(parts, user, id)))


@routes("GET /ui/runs/<run_id>/approvals/<id>/live", May.ENTER)
def live(parts: Parts, user: User, run_id: str, id: str, query: Seen) -> str | None:
    """Goes by the run, so that an empty poll need not read the card."""
    run = parts.runs.get(run_id, user)
    if not query.is_behind(parts, run):
        return None
    return render_template("approvals/live.html", **_page(parts, user, id, run))


@routes("POST /ui/approvals/<id>", May.APPROVE)
def decide(parts: Parts, user: User, id: str, body: Answer) -> Response:
    if body.decision is Choice.REVISE and not body.comment.strip():
        raise Invalid("Tell the agent what to do differently.", field="comment")
    run = _run_of(parts, user, id)
    ids = [id, *body.also] if body.decision is Choice.APPROVE else [id]
    for done, one in enumerate(ids):
        try:
            _decide(parts, user, run, decision=body.decision, comment=body.comment, approval_id=one)
        except Refusal as refusal:
            if not done:
                raise
            raise Conflict(
                f"Only the first {done} of {len(ids)} got your approval. {refusal.message}"
            ) from None
    return changed(url_for(".show", id=id))


@routes("GET /ui/approvals/<id>/edit", May.APPROVE)
def editor(parts: Parts, id: str) -> str:
    approval = approvals.get(parts.store, id)
    return render_template("approvals/edit.html", approval=approval, fields=_fields(parts, approval))


@routes("POST /ui/approvals/<id>/edit", May.APPROVE, max_bytes=MOST_FORM_BYTES)
def edit(parts: Parts, user: User, id: str, body: Edit) -> Response:
    fields = _fields(parts, approvals.get(parts.store, id))
    arguments = editing.edited(fields, request.form, body.left_out)
    decision = {"decision": Choice.APPROVE, "comment": body.comment, "arguments": arguments}
    try:
        _decide(parts, user, _run_of(parts, user, id), approval_id=id, **decision)
    except Invalid as refusal:
        if refusal.code == GUARD_REFUSAL:  # Its message tells a model which tool to call.
            raise Invalid(UNREAD_EDIT, GUARD_REFUSAL) from None
        raise
    return changed(url_for(".show", id=id))


def _decide(parts: Parts, user: User, run: Run, **decision: object) -> None:
    parts.decisions.decide(run.id, validated(Decision, decision), user)


def _fields(parts: Parts, approval: Approval) -> list[editing.Argument]:
    tool = parts.registry.catalog().get(approval.card.tool)
    return editing.editable(approval.card.arguments, tool.contract.input_schema)


def _run_of(parts: Parts, user: User, id: str) -> Run:
    try:
        return parts.runs.get(approvals.get(parts.store, id).run_id, user)
    except NotFound:
        raise NotFound("approval", id) from None


def _page(parts: Parts, user: User, id: str, run: Run) -> dict[str, Any]:
    line = timeline(parts, run)
    if not (approval := next((one for one in line.approvals if one.id == id), None)):
        raise NotFound("approval", id)
    waiting = line.pending or approvals.pending(parts.store, only_of(user), 1).items
    return {"line": line, "approval": approval, "next": waiting[0] if waiting else None}
