"""Draws a repeatable batch of finished runs, so that nobody picks only the flattering ones."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

import gevent
from pydantic import BaseModel, Field, model_validator

from baize.corpus import entries
from baize.corpus.entries import Outcome
from baize.corpus.service import Corpus, Expectations
from baize.errors import Refusal, Unavailable
from baize.store.database import Reader
from baize.store.stamps import Time, moment, seconds

MOST_SAMPLED = 20
STRIDE = 2000  # Runs that one query looks at, so that a search for a rare one never holds up the worker.

# As in the index `events_rare`. SQLite uses it only for a query that repeats its condition.
_COMMON = ("run.started", "llm.usage", "llm.tool_call", "tool.result", "llm.message")


class RunWindow(BaseModel):
    since: Time | None = Field(None, alias="from", description="The earliest start of a run.")
    until: Time | None = Field(None, alias="to")
    status: Literal["succeeded", "failed", "rejected", "cancelled"] | None = None
    agent_id: str | None = None
    min_duration_ms: int | None = Field(None, ge=0, le=2**53)
    event_type: str | None = Field(None, max_length=100, description="Such as `hitl.waiting`.")
    fetch_limit: int = Field(500, ge=1, le=5000, description="How many of the newest matches to fetch.")
    limit: int = Field(100, ge=1, le=5000, description="How many of those to keep as candidates.")

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("from: is later than `to`")
        return self


class Sample(RunWindow, Expectations):
    max_n: int = Field(10, ge=1, le=MOST_SAMPLED)
    seed: str = Field("", max_length=200)
    mode: Literal["draft", "score"] = Field("draft", description="`score` applies the assertions given here.")

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        if self.mode == "score" and self.missing:
            raise ValueError(f"mode: score needs {', '.join(self.missing)}. An empty list counts as set")
        return self


@dataclass(frozen=True, slots=True)
class Candidate:
    id: str
    agent_id: str
    status: str
    input: str  # Its start.
    created_at: Time
    duration_ms: int
    case_id: str | None


@dataclass(slots=True)
class Batch:
    """`case_ids` has the whole batch in order, with the cases that were there already (`skipped`)."""

    candidates: int
    sampled: int
    created: int = 0
    skipped: int = 0
    scored: int = 0
    errors: list[str] = field(default_factory=list)
    case_ids: list[str] = field(default_factory=list)


def candidates(db: Reader, wanted: RunWindow) -> list[Candidate]:
    """The newest finished runs that match."""
    rare = "" if wanted.event_type in _COMMON else f" AND type NOT IN {_COMMON}"
    filters = {
        "+created_at >= ?": seconds(wanted.since),
        "+created_at <= ?": seconds(wanted.until),
        "+status = ?": wanted.status,
        "+agent_id = ?": wanted.agent_id,
        "round((ended_at - created_at) * 1000) >= ?": wanted.min_duration_ms,
        f"EXISTS (SELECT 1 FROM events WHERE run_id = runs.id AND type = ?{rare})": wanted.event_type,
    }
    applied = {condition: value for condition, value in filters.items() if value is not None}
    # The plus signs keep SQLite on the range of `n`.
    query = (
        "SELECT id, agent_id, status, substr(input, 1, 200), created_at, ended_at FROM runs WHERE"
        f" {' AND '.join([*applied, 'n <= ? AND n > ?'])} AND ended_at IS NOT NULL AND source != 'eval'"
        " ORDER BY n DESC LIMIT ?"
    )
    found: list[Candidate] = []
    for stretch in _stretches(db, wanted.event_type):
        if not (room := min(wanted.limit, wanted.fetch_limit) - len(found)):
            break
        for id, agent, status, text, start, end in db.all(query, *applied.values(), *stretch, room):
            took = round((end - start) * 1000)
            found.append(Candidate(id, agent, status, text, moment(start), took, entries.of_run(db, id)))
        gevent.sleep()
    return found


def _stretches(db: Reader, event_type: str | None) -> list[tuple[int, int]]:
    """The ranges of `n` to look at, newest first. For an event that few runs have, just those runs."""
    if event_type and event_type not in _COMMON:
        having = db.all(
            "SELECT n FROM events CROSS JOIN runs ON runs.id = run_id"
            f" WHERE type = ? AND type NOT IN {_COMMON} LIMIT {STRIDE}",
            event_type,
        )
        if len(having) < STRIDE:
            return [(n, n - 1) for n in sorted({row["n"] for row in having}, reverse=True)]
    top, bottom = db.value("SELECT max(n) FROM runs") or 0, db.value("SELECT min(n) FROM runs") or 0
    return [(n, n - STRIDE) for n in range(top, bottom - 1, -STRIDE)]


def shuffled(run_ids: Iterable[str], seed: str) -> list[str]:
    return sorted(run_ids, key=lambda id: hashlib.sha256(f"{seed}\n{id}".encode()).hexdigest())


def sample(db: Reader, corpus: Corpus, wanted: Sample, actor: str) -> Batch:
    found, template = candidates(db, wanted), Expectations.among(wanted)
    drawn = shuffled((candidate.id for candidate in found), wanted.seed)[: wanted.max_n]
    if wanted.mode == "draft":  # What else was given is a start for the form.
        template = template.model_copy(update={"protocol": None})
    batch = Batch(len(found), len(drawn))
    for run_id in drawn:
        try:
            case_id = corpus.ingest(run_id, template, actor)
        except Unavailable:
            raise
        except Refusal as refusal:
            if not (earlier := entries.of_run(db, run_id)):
                batch.errors.append(f"{run_id}: {refusal.message}")
                continue
            batch.skipped += 1
            batch.case_ids.append(earlier)
        else:
            batch.created += 1
            batch.scored += corpus.entry(case_id).outcome in (Outcome.PASS, Outcome.FAIL)
            batch.case_ids.append(case_id)
    return batch
