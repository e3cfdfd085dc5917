"""The outbox's rows. Triggers in the schema keep one row of each line due."""

import time
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from baize.store.database import Reader, Row, Tx
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment, new_id

HEAD = "FROM outbox WHERE destination = ? AND line = ? AND state = 'waiting'"
WHOLE = "SELECT id, line, kind, run_id, body, since, attempts FROM outbox"


class State(StrEnum):
    WAITING = "waiting"
    DEAD = "dead"


@dataclass(frozen=True, slots=True)
class Parcel:
    line: str  # Parcels of one line arrive in order.
    kind: str
    run_id: str | None
    body: str


@dataclass(frozen=True, slots=True)
class Delivery:
    id: str
    line: str
    kind: str
    run_id: str | None
    body: str
    since: float
    attempts: int


@dataclass(frozen=True, slots=True)
class Undelivered:
    """A row as people see it. Its body may hold a messenger's token, so that stays out."""

    id: str
    destination: str
    kind: str
    run_id: str | None
    state: State
    attempts: int
    error: str | None
    since: Time
    next_attempt_at: Time | None


class DeliveryFilter(BaseModel):
    state: State = State.DEAD
    destination: str | None = None


def add(tx: Tx, destination: str, parcel: Parcel, not_before: float | None = None) -> None:
    since = not_before or time.time()
    due_at = _due_at(tx, destination, parcel.line, since)
    tx.execute(
        "INSERT INTO outbox (id, destination, line, kind, run_id, body, since, due_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(new_id("msg"), destination, parcel.line, parcel.kind, parcel.run_id, parcel.body, since, due_at),
    )


def withdraw(tx: Tx, destination: str, line: str) -> None:
    tx.execute(f"DELETE {HEAD}", destination, line)


def due(db: Reader, destination: str, limit: int) -> list[Delivery]:
    oldest = f"{WHOLE} WHERE destination = ? AND due_at <= ? ORDER BY due_at LIMIT ?"
    return [Delivery(*row) for row in db.all(oldest, destination, time.time(), limit)]


def next_in(db: Reader, destination: str, line: str) -> Delivery | None:
    first = f"{WHOLE} WHERE n = (SELECT min(n) {HEAD}) AND due_at <= ?"
    row = db.one(first, destination, line, time.time())
    return Delivery(*row) if row else None


def remove(tx: Tx, id: str) -> None:
    tx.execute("DELETE FROM outbox WHERE id = ?", id)


def postpone(tx: Tx, id: str, error: str, due_at: float) -> None:
    tx.execute(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, due_at = ? WHERE id = ? AND due_at",
        *(error, due_at, id),
    )


def give_up(tx: Tx, id: str, error: str) -> None:
    tx.execute(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, due_at = NULL, state = 'dead' WHERE id = ?",
        *(error, id),
    )


def revive(tx: Tx, row: Row) -> None:
    """It gets the full time again, and goes ahead of all but the head of its line."""
    now = time.time()
    due_at = _due_at(tx, row["destination"], row["line"], now)
    tx.execute(
        "UPDATE outbox SET state = 'waiting', attempts = 0, since = ?, due_at = ? WHERE id = ?",
        *(now, due_at, row["id"]),
    )


def search(db: Reader, wanted: DeliveryFilter, limit: int, cursor: str | None) -> Page[Undelivered]:
    select = "SELECT n, id, destination, kind, run_id, state, attempts, error, since, due_at FROM outbox"
    filters = {"state = ?": wanted.state, "destination = ?": wanted.destination}
    return page(db, select, "n", filters, _undelivered, limit, cursor)


def _due_at(db: Reader, destination: str, line: str, when: float) -> float | None:
    """A row that joins a waiting line is not due until its turn."""
    return None if db.one(f"SELECT 1 {HEAD} LIMIT 1", destination, line) else when


def _undelivered(row: Row) -> Undelivered:
    _, id, destination, kind, run_id, state, attempts, error, since, due_at = row
    next_at = moment(due_at) if due_at else None
    return Undelivered(id, destination, kind, run_id, State(state), attempts, error, moment(since), next_at)
