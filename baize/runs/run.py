"""A run's row."""

from dataclasses import dataclass, fields
from enum import StrEnum

from baize.errors import NotFound
from baize.store.database import Reader, Row


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING_HUMAN = "waiting_human"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class Source(StrEnum):
    API = "api"
    CONSOLE = "console"
    CHAT = "chat"
    INBOX = "inbox"
    FOLLOW_UP = "follow_up"
    EVAL = "eval"


@dataclass(frozen=True, slots=True)
class Run:
    n: int
    id: str
    agent_id: str
    conversation_id: str
    source: str
    owner: str
    user: str | None
    depth: int
    skills: str | None
    status: str
    restored: bool
    ending: str | None
    created_at: float
    ended_at: float | None
    tokens: int
    writes_applied: int
    writes_failed: int
    error: str | None
    output: str | None
    input: str

    @property
    def ended(self) -> bool:
        return self.ended_at is not None

    @property
    def account(self) -> str | None:
        """Whose connected accounts it may use. A follow-up is the service's wish, not the person's."""
        return None if self.source == Source.FOLLOW_UP else self.user


COLUMNS = ", ".join(field.name for field in fields(Run))
SELECT = f"SELECT {COLUMNS} FROM runs"


def from_row(row: Row) -> Run:
    return Run(*row)


def load(db: Reader, run_id: str) -> Run:
    if row := db.one(f"{SELECT} WHERE id = ?", run_id):
        return from_row(row)
    raise NotFound("run", run_id)
