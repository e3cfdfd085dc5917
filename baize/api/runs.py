from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from flask import Response, request
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.jsontext import Json
from baize.runs.lifecycle import NewRun
from baize.runs.run import Run, Source, Status
from baize.runs.service import RunFilter
from baize.store import events
from baize.store.pages import Page
from baize.store.stamps import Time, moment
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes, validated

PING_S = 15
routes = Routes()

Absent = Field(exclude_if=lambda value: value is None)


class RunRequest(BaseModel, extra="forbid"):
    agent_id: str
    input: str
    # The length stays out of the pattern, where 200 Unicode classes would compile to 20 MB.
    conversation_id: str | None = Field(None, max_length=200, pattern=r"^[\w.:@=+-]*$")
    skills: list[str] | None = Field(None, max_length=100, description="In place of the agent's own.")


class RunQuery(RunFilter, Paging):
    pass


class Waiting(BaseModel):
    wait: float = Field(0, ge=0, le=600, description="Seconds to wait for the run to pause or end.")


class Cursor(BaseModel):
    after: int = Field(-1, ge=-1, le=2**53, description="The last `seq` that you have.")


@dataclass
class Started:
    run_id: str
    status: Status
    conversation_id: str


@dataclass
class Changed:
    run_id: str
    status: Status

    @classmethod
    def of(cls, run: Run) -> "Changed":
        return cls(run.id, Status(run.status))


class Writes(BaseModel):
    applied: int
    failed: int


class RunView(BaseModel):
    id: str
    agent_id: str
    conversation_id: str
    source: Source
    user: Annotated[str | None, Absent] = None
    input: str
    status: Status
    output: Annotated[str | None, Absent] = None
    error: Annotated[str | None, Absent] = None
    writes: Writes
    total_tokens: int
    created_at: Time
    ended_at: Annotated[Time | None, Absent] = None

    @classmethod
    def of(cls, run: Run) -> "RunView":
        same = ("id", "agent_id", "conversation_id", "source", "user", "input", "status", "output", "error")
        return cls(
            **{name: getattr(run, name) for name in same},
            writes=Writes(applied=run.writes_applied, failed=run.writes_failed),
            total_tokens=run.tokens,
            created_at=moment(run.created_at),
            ended_at=moment(run.ended_at) if run.ended_at else None,
        )


@dataclass
class EventView:
    seq: int
    type: str
    timestamp: Time
    data: Json


@routes("POST /v0/runs", May.RUN)
def start(parts: Parts, user: User, body: RunRequest) -> Started:
    """Start a run.

    A repeat with the same `Idempotency-Key` header returns the first run.
    """
    conversation = body.conversation_id or None
    new = NewRun(
        body.agent_id, body.input, Source.API, user.owner, user.name, conversation, body.skills or None
    )
    run = parts.runs.start(new, request.environ.get("HTTP_IDEMPOTENCY_KEY"))
    return Started(run.id, Status(run.status), run.conversation_id)


@routes("GET /v0/runs", May.ENTER)
def index(parts: Parts, user: User, query: RunQuery) -> Page[RunView]:
    """List runs, newest first."""
    found = parts.runs.search(query, user, query.limit, query.cursor)
    return Page([RunView.of(run) for run in found.items], found.next_cursor)


@routes("GET /v0/runs/<id>", May.ENTER)
def get(parts: Parts, user: User, id: str, query: Waiting) -> RunView:
    """Get a run."""
    run = parts.runs.get(id, user)
    return RunView.of(parts.runs.wait(run, query.wait) if query.wait else run)


@routes("GET /v0/runs/<id>/events", May.ENTER)
def history(parts: Parts, user: User, id: str, query: Cursor) -> list[EventView] | Response:
    """List a run's events."""
    found = events.of_run(parts.store, parts.runs.get(id, user).id, query.after)
    return Response(f"[{','.join(event.to_json() for event in found)}]", content_type="application/json")


@routes("GET /v0/runs/<id>/stream", May.ENTER)
def stream(parts: Parts, user: User, id: str, query: Cursor) -> Response:
    """Follow a run's events as server-sent events.

    Resumes from `Last-Event-ID` or `after`. The last event is `run.ended`; a stream that closes without it
    should be opened again.
    """
    run, resumed = parts.runs.get(id, user), request.environ.get("HTTP_LAST_EVENT_ID")
    after = validated(Cursor, {"after": resumed}).after if resumed else query.after

    def frames() -> Iterator[bytes]:
        for batch, ended in parts.runs.follow(run, after, PING_S):
            text = "".join(f"id: {event.seq}\ndata: {event.to_json()}\n\n" for event in batch)
            if ended:
                text += f'event: run.ended\ndata: {{"status":"{ended}"}}\n\n'
            yield (text or ": ping\n\n").encode()

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return Response(frames(), content_type="text/event-stream", headers=headers, direct_passthrough=True)


@routes("POST /v0/runs/<id>/cancel", May.RUN)
def cancel(parts: Parts, user: User, id: str) -> Changed:
    """Cancel a run.

    With a write on its way or in doubt, the run ends once that is settled.
    """
    return Changed.of(parts.runs.cancel(id, user))
