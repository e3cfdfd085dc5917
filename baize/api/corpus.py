from dataclasses import dataclass
from typing import Any, Literal

from flask import Response, request
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.corpus import sampling, transfer
from baize.corpus.entries import Calibration, CaseFilter, Entry, Outcome, Summary
from baize.corpus.sampling import Batch, Candidate, RunWindow, Sample
from baize.corpus.service import Expectations
from baize.corpus.state import StateRead
from baize.corpus.transfer import MOST_UPLOAD_BYTES, Export, Imported
from baize.errors import Invalid
from baize.evidence.case import Assertions, Case, Code
from baize.evidence.packages import read_packages
from baize.evidence.proposal import propose
from baize.evidence.verdict import Verdict
from baize.jsontext import Json
from baize.store.pages import Page
from baize.store.stamps import Time
from baize.web.downloads import download
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes, raw_body

EVAL = "/v0/settings/eval"
FORMATS = {"jsonl": "jsonl", "ndjson": "jsonl", "yaml": "yaml"}
routes = Routes()


class Ingest(Expectations):
    run_id: str
    replace: bool = False


class CaseQuery(CaseFilter, Paging):
    pass


class Judgement(BaseModel, extra="forbid"):
    agree: bool | None = Field(description="Whether today's verdict is right. `null` withdraws the mark.")
    note: str = ""


class ImportQuery(BaseModel):
    replace: bool = Field(False, description="Overwrite the cases whose ids are taken.")


class VerdictView(BaseModel, serialize_by_alias=True):
    passed: bool = Field(alias="pass")
    codes: list[Code]
    notes: list[str]
    as_expected: bool | None = Field(None, exclude_if=lambda value: value is None)
    unchecked: list[Code] = Field([], exclude_if=lambda value: not value)

    @classmethod
    def of(cls, verdict: Verdict) -> "VerdictView":
        return cls.model_validate(verdict.written())


class CaseView(Case):
    status: Literal["draft", "confirmed"]
    outcome: Outcome
    verdict: VerdictView | None
    calibration: Calibration | None
    created_at: Time


@dataclass
class Candidates:
    items: list[Candidate]


@dataclass
class PackageView:
    case: Case
    events: list[dict[str, Any]]


def _view(parts: Parts, id: str) -> CaseView:
    entry, package = parts.corpus.entry(id), parts.corpus.get(id)
    verdict = package.scored().verdict
    return CaseView(
        **package.case.written(),
        status="draft" if package.case.is_draft else "confirmed",
        outcome=entry.outcome,
        verdict=VerdictView.of(verdict) if verdict else None,
        calibration=entry.calibration,
        created_at=entry.created_at,
    )


@routes(f"GET {EVAL}/runs", May.SEE_ALL)
def candidates(parts: Parts, query: RunWindow) -> Candidates:
    """List the finished runs that a sample is drawn from, newest first."""
    return Candidates(sampling.candidates(parts.store, query))


@routes(f"POST {EVAL}/sample", May.APPROVE)
def sample(parts: Parts, user: User, body: Sample) -> Batch:
    """Freeze a sample of finished runs as cases.

    The same seed draws the same batch from the same candidates.
    """
    return sampling.sample(parts.store, parts.corpus, body, user.name)


@routes(f"POST {EVAL}/cases", May.APPROVE, status=201)
def ingest(parts: Parts, user: User, body: Ingest) -> CaseView:
    """Freeze one finished run as a case."""
    expected = Expectations.among(body)
    return _view(parts, parts.corpus.ingest(body.run_id, expected, user.name, replacing=body.replace))


@routes(f"GET {EVAL}/cases", May.SEE_ALL)
def index(parts: Parts, query: CaseQuery) -> Page[Entry]:
    """List cases, newest first."""
    return parts.corpus.search(query, query.limit, query.cursor)


@routes(f"GET {EVAL}/cases/<id>", May.SEE_ALL)
def get(parts: Parts, id: str) -> CaseView:
    """Get a case."""
    return _view(parts, id)


@routes(f"PATCH {EVAL}/cases/<id>", May.APPROVE)
def update(parts: Parts, user: User, id: str, body: Expectations) -> CaseView:
    """Change what is expected of a case.

    Only the fields that are given change. `null` unsets one, and an empty list counts as set.
    """
    parts.corpus.update(id, body.given(), user.name)
    return _view(parts, id)


@routes(f"DELETE {EVAL}/cases/<id>", May.APPROVE)
def delete(parts: Parts, user: User, id: str) -> None:
    """Delete a case."""
    parts.corpus.delete(id, user.name)


@routes(f"GET {EVAL}/cases/<id>/proposal", May.SEE_ALL)
def proposal(parts: Parts, id: str) -> Assertions | Json:
    """Propose assertions from the run's own timeline.

    The answer can be sent back as it is to confirm the case.
    """
    return propose(parts.corpus.get(id).events).written()


@routes(f"POST {EVAL}/cases/<id>/score", May.SEE_ALL)
def score(parts: Parts, id: str) -> VerdictView:
    """Score a case."""
    return VerdictView.of(parts.corpus.score(id))


@routes(f"POST {EVAL}/cases/<id>/check-state", May.APPROVE)
def check_state(parts: Parts, user: User, id: str, body: StateRead) -> VerdictView:
    """Fetch the live state through a read tool, store it, and score again."""
    return VerdictView.of(parts.state_checks.check(id, body, user))


@routes(f"PATCH {EVAL}/cases/<id>/calibration", May.APPROVE)
def calibrate(parts: Parts, user: User, id: str, body: Judgement) -> CaseView:
    """Agree or disagree with a case's verdict."""
    parts.corpus.calibrate(id, body.agree, body.note, user.name)
    return _view(parts, id)


@routes(f"GET {EVAL}/calibration-summary", May.SEE_ALL)
def summary(parts: Parts) -> Summary:
    """Get the pass rate, the counts of codes and the agreement rate."""
    return parts.corpus.summary()


@routes(f"GET {EVAL}/cases/<id>/export", May.SEE_ALL)
def export(parts: Parts, id: str) -> PackageView | Json:
    """Export a case for the offline scorer."""
    return transfer.exported(parts.corpus.get(id))


@routes(f"GET {EVAL}/export", May.SEE_ALL)
def export_all(parts: Parts, query: Export) -> Response:
    """Export the corpus as JSON Lines."""
    return download(*query.file(parts.corpus))


@routes(f"POST {EVAL}/import", May.APPROVE, max_bytes=MOST_UPLOAD_BYTES)
def take_in(parts: Parts, user: User, query: ImportQuery) -> Imported:
    """Import cases.

    The body is a package or a list of them, or JSON Lines with the type `application/jsonl`.
    """
    suffix = FORMATS.get(request.mimetype.rpartition("/")[2].removeprefix("x-"), "json")
    packages = read_packages(raw_body(), f"body.{suffix}")
    tally = transfer.take_in(parts.store, parts.corpus, packages, user.name, replacing=query.replace)
    if not (tally.created or tally.replaced or tally.skipped):
        raise Invalid(f"No package is usable. {tally.errors[0]}")
    return tally
