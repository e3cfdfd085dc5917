"""The work that is unfinished now."""

import time
from dataclasses import dataclass

from baize.runs.approvals import Kind
from baize.runs.run import Status
from baize.store.database import Reader

UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.WAITING_HUMAN)


@dataclass(frozen=True, slots=True)
class Backlog:
    runs: dict[str, int]  # By status.
    approvals: dict[str, int]  # By kind.
    oldest_approval_s: float


def measure(db: Reader) -> Backlog:
    # Only a write in doubt never expires, so both kinds are counted from an index.
    pending = "FROM approvals WHERE state = 'pending'"
    asked_at = db.value(f"SELECT created_at {pending} ORDER BY n LIMIT 1")
    return Backlog(
        {status: db.value("SELECT count(*) FROM runs WHERE status = ?", status) for status in UNFINISHED},
        {
            Kind.APPROVAL: db.value(f"SELECT count(*) {pending} AND expires_at > 0"),
            Kind.IN_DOUBT: db.value(f"SELECT count(*) {pending} AND expires_at IS NULL"),
        },
        max(time.time() - asked_at, 0) if asked_at else 0,
    )
