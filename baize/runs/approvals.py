"""Questions to people. Whatever changes a card issues a new one, so a decision is always on what was seen."""

import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter

from baize import jsontext
from baize.errors import NotFound
from baize.runs import writes
from baize.runs.card import Card
from baize.runs.run import Run
from baize.runs.writes import State, Write
from baize.store import events
from baize.store.database import Reader, Row, Tx
from baize.store.pages import Page, position
from baize.store.stamps import new_id

PENDING = "pending"
CARD = TypeAdapter(Card)
SELECT = "SELECT * FROM approvals"


class Kind(StrEnum):
    APPROVAL = "approval"
    IN_DOUBT = "in_doubt"


KINDS = {State.HELD: Kind.APPROVAL, State.DOUBT: Kind.IN_DOUBT}


@dataclass(frozen=True, slots=True)
class Approval:
    n: int
    id: str
    run_id: str
    call_id: str
    kind: str
    state: str  # pending; a decision; or edited, expired or withdrawn.
    created_at: float
    expires_at: float | None
    decided_at: float | None
    votes: list[str]  # Those who agreed, and last whoever settled it.
    card: Card

    @property
    def pending(self) -> bool:
        return self.state == PENDING


def queue(tx: Tx, run: Run, write: Write, ttl_s: float) -> None:
    """Stores the write and, if it waits for a person, asks."""
    writes.save(tx, run, write)
    if write.state in KINDS:
        announce(tx, run, write, ask(tx, run, write, ttl_s))


def ask(tx: Tx, run: Run, write: Write, ttl_s: float) -> str:
    id, card, now = new_id("apr"), write.plan.card, time.time()
    kind, expires_at = KINDS[write.state], now + ttl_s if write.state is State.HELD else None
    tx.execute(
        "INSERT INTO approvals (id, run_id, call_id, kind, state, created_at, expires_at, user, card)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(id, run.id, write.call_id, kind, PENDING, now, expires_at, run.user),
        CARD.dump_json(card, exclude_defaults=True).decode(),
    )
    return id


def announce(tx: Tx, run: Run, write: Write, id: str) -> None:
    card, kind = write.plan.card, KINDS[write.state]
    data = {"kind": kind, "tool_name": card.tool, "arguments": card.arguments}
    events.append(tx, run.id, "hitl.waiting", data | {"approval_id": id, "tool_call_id": write.call_id})


def vote(tx: Tx, approval: Approval, votes: list[str]) -> None:
    tx.execute("UPDATE approvals SET votes = ? WHERE n = ?", jsontext.dumps(votes), approval.n)


def close(tx: Tx, approval: Approval, state: str, votes: list[str]) -> bool:
    """False if it was no longer pending."""
    return bool(
        tx.execute(
            "UPDATE approvals SET state = ?, votes = ?, decided_at = ? WHERE n = ? AND state = 'pending'",
            *(state, jsontext.dumps(votes), time.time(), approval.n),
        )
    )


def get(db: Reader, id: str) -> Approval:
    if row := db.one(f"{SELECT} WHERE id = ?", id):
        return from_row(row)
    raise NotFound("approval", id)


def of_run(db: Reader, run_id: str) -> list[Approval]:
    return [from_row(row) for row in db.all(f"{SELECT} WHERE run_id = ? ORDER BY n", run_id)]


def pending(db: Reader, user: str | None, limit: int, cursor: str | None = None) -> Page[Approval]:
    """Oldest first. With `user`, only those of that person's own runs."""
    query = f"{SELECT} WHERE {_pending_for(user)} AND n > ?2 ORDER BY n LIMIT ?3"
    rows = db.all(query, user, position(cursor) or 0, limit + 1)
    return Page([from_row(row) for row in rows[:limit]], str(rows[-2]["n"]) if len(rows) > limit else None)


def count_pending(db: Reader, user: str | None) -> int:
    return int(db.value(f"SELECT count(*) FROM approvals WHERE {_pending_for(user)}", user))


def from_row(row: Row) -> Approval:
    values: tuple[Any, ...] = (*row[:-3], jsontext.loads(row["votes"]), CARD.validate_json(row["card"]))
    return Approval(*values)


def _pending_for(user: str | None) -> str:
    return "state = 'pending' AND " + ("user = ?1" if user else "?1 IS NULL")
