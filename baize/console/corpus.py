"""The corpus, and one case with its timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from flask import Response, render_template, request, url_for
from pydantic import BaseModel

from baize import jsontext
from baize.access.roles import May, User
from baize.console import corpus_form
from baize.console.answers import go
from baize.console.corpus_form import Cells
from baize.console.navigation import Link
from baize.corpus import entries, transfer
from baize.corpus.entries import CaseFilter, Outcome
from baize.corpus.service import Expectations
from baize.corpus.state import StateRead
from baize.errors import Invalid
from baize.evidence.case import Code
from baize.evidence.packages import Package
from baize.evidence.proposal import propose
from baize.evidence.timeline import Call, timeline_of
from baize.evidence.verdict import Finding, Verdict
from baize.web.downloads import download
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

CASE = "/ui/evaluation/cases/<id>"
DISPUTES_SHOWN = 5
# The events that the timeline shows between calls, and where their text is.
SAID = {"llm.message": "content", "llm.error": "error", "run.cancelled": "reason"}

routes = Routes()
links = [Link("Evaluation", "ui.corpus.index", May.SEE_ALL, also=("corpus_intake", "replay"))]


class CaseQuery(CaseFilter, Paging):
    pass


class Opening(BaseModel):
    propose: bool = False


class Saving(BaseModel):
    version: int


class Judgement(BaseModel):
    mark: Literal["agree", "disagree", "withdraw"]
    passed: bool | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    """A call with the findings that blame it, or something that was said."""

    type: str
    text: str = ""
    call: Call | None = None
    findings: Sequence[Finding] = ()
    unchecked: Sequence[Finding] = ()


@routes("GET /ui/evaluation", May.SEE_ALL)
def index(parts: Parts, query: CaseQuery) -> str:
    return render_template(
        "corpus/index.html",
        summary=parts.corpus.summary(),
        found=parts.corpus.search(query, query.limit, query.cursor),
        disputes=parts.corpus.search(CaseFilter(disputed=True), DISPUTES_SHOWN).items,
        query=query,
        codes=list(Code),
    )


@routes("POST /ui/runs/<id>/case", May.APPROVE)
def add(parts: Parts, user: User, id: str) -> Response:
    if earlier := entries.of_run(parts.store, id):
        return go(url_for(".case", id=earlier), "This run is already in the corpus.")
    return go(url_for(".case", id=parts.corpus.ingest(id, Expectations(), user.name)), "Added as a draft.")


@routes(f"GET {CASE}", May.SEE_ALL)
def case(parts: Parts, user: User, id: str, query: Opening) -> str:
    entry, package = parts.corpus.entry(id), parts.corpus.get(id)
    fields, draft = package.case.written(), package.case.is_draft
    result = None if draft else package.scored()
    steps = list(_steps(package, result.verdict if result and result.verdict else Verdict()))
    calls = [step.call for step in steps if step.call and step.call.name.strip()]
    if proposed := (draft or query.propose) and user.may(May.APPROVE):
        proposal = propose(package.events).written()
        kept = {key: value for key, value in fields.items() if key not in ("chain", "expect_calls")}
        fields = kept | proposal if query.propose else proposal | fields
    drafts = parts.corpus.search(CaseFilter(outcome=Outcome.DRAFT), 2).items
    read = _likely_read(calls)
    return render_template(
        "corpus/case.html",
        entry=entry,
        case=package.case,
        result=result,
        steps=steps,
        proposed=proposed,
        cells=corpus_form.shown(fields, (call.name for call in calls)),
        codes=list(Code),
        tools=parts.registry.catalog().tools,
        read={"tool": read.name, "rows": corpus_form.rows_of(read.arguments)} if read else {"rows": [{}]},
        next_draft=next((other.id for other in drafts if other.id != id), None),
        has_run=entries.has_run(parts.store, entry),
    )


@routes(f"POST {CASE}", May.APPROVE)
def save(parts: Parts, user: User, id: str, body: Saving) -> Response:
    changes = corpus_form.submitted(request.form)
    parts.corpus.update(id, changes, user.name, body.version)
    return go(url_for(".case", id=id), "Saved and scored." if changes["protocol"] else "Saved as a draft.")


@routes(f"POST {CASE}/state", May.APPROVE)
def check_state(parts: Parts, user: User, id: str) -> Response:
    cells = Cells.of(request.form)
    if not cells.get("tool"):
        raise Invalid("Name a read tool.", field="tool")
    read = StateRead(tool=cells.get("tool"), arguments=corpus_form.arguments_of(cells))
    parts.state_checks.check(id, read, user)
    return go(url_for(".case", id=id), "Fetched the state and scored again.")


@routes(f"POST {CASE}/calibration", May.APPROVE)
def calibrate(parts: Parts, user: User, id: str, body: Judgement) -> Response:
    agree = None if body.mark == "withdraw" else body.mark == "agree"
    parts.corpus.calibrate(id, agree, body.note, user.name, body.passed)
    return go(url_for(".case", id=id), "Withdrawn." if agree is None else "Your judgement is recorded.")


@routes(f"POST {CASE}/delete", May.APPROVE)
def delete(parts: Parts, user: User, id: str) -> Response:
    parts.corpus.delete(id, user.name)
    return go(url_for(".index"), "Deleted the case.")


@routes(f"GET {CASE}/export", May.SEE_ALL)
def export(parts: Parts, id: str) -> Response:
    package = transfer.exported(parts.corpus.get(id))
    return download(jsontext.encode(package, indent=2), f"{id}.json", "application/json")


def _steps(package: Package, verdict: Verdict) -> Iterator[Step]:
    asked = {call.asked_at: call for call in timeline_of(package.events, package.case.writes).calls}
    for position, event in enumerate(package.events):
        kind, data = event["type"], event.get("data")
        if call := asked.get(position):
            blaming = (
                [finding for finding in findings if finding.call and finding.call.index == call.index]
                for findings in (verdict.findings, verdict.unchecked)
            )
            yield Step(kind, "", call, *blaming)
        elif kind in SAID and isinstance(data, dict) and data.get(SAID[kind]):
            yield Step(
                kind if data.get("role", "assistant") == "assistant" else "input", str(data[SAID[kind]])
            )


def _likely_read(calls: Sequence[Call]) -> Call | None:
    """The last read of a record that was written, else the last read."""
    written = {call.resource for call in calls if call.is_write and call.resource}
    reads = [call for call in reversed(calls) if call.succeeded and not call.is_write]
    return next((call for call in reads if call.resource in written), reads[0] if reads else None)
