"""Remembers what was accepted, for good: an old signed request must start nothing once its run is gone."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from baize.errors import Conflict
from baize.store.database import Reader, Row, Tx

LATE_S = 20  # A state that returns this soon after it was undone is a late copy. After that it is news.


@dataclass(frozen=True, slots=True)
class Accepted:
    delivery_id: str
    run_id: str
    conversation_id: str


@dataclass(frozen=True, slots=True)
class State:
    """Such as one alert firing, which its resolution undoes."""

    mark: bytes
    undone_by: bytes


@dataclass(frozen=True, slots=True)
class Identity:
    """A delivery is a repeat if any of its `names` is known, or if all of its `states` are."""

    names: Sequence[bytes]
    states: Sequence[State] = ()
    content: bytes | None = None  # If given, a known name with other content is a conflict.


def mark(kind: str, value: str | bytes) -> bytes:
    digest = hashlib.sha256(f"{kind}:".encode())
    digest.update(value.encode() if isinstance(value, str) else value)
    return digest.digest()[:16]


def original(db: Reader, channel: str, identity: Identity) -> Accepted | None:
    """Raises Conflict."""
    for name in identity.names:
        if row := _find(db, channel, name):
            if row["content"] != identity.content:
                raise Conflict(
                    "That idempotency_key came before with another body. Use a new key.",
                    "idempotency_conflict",
                )
            return Accepted(*row[:3])
    known = []
    for state in identity.states:
        if not (row := _standing(db, channel, state)):
            return None
        known.append(row)
    return Accepted(*max(known, key=lambda row: row["at"])[:3]) if known else None


def remember(tx: Tx, channel: str, identity: Identity, accepted: Accepted) -> None:
    facts = (identity.content, time.time(), accepted.delivery_id, accepted.run_id, accepted.conversation_id)
    news = [state.mark for state in identity.states if not _standing(tx, channel, state)]
    for one in (*identity.names, *news):
        tx.execute("REPLACE INTO inbox_marks VALUES (?, ?, ?, ?, ?, ?, ?)", channel, one, *facts)


def _standing(db: Reader, channel: str, state: State) -> Row | None:
    if row := _find(db, channel, state.mark):
        undone = _find(db, channel, state.undone_by)
        if undone and row["at"] < undone["at"] < time.time() - LATE_S:
            return None
    return row


def _find(db: Reader, channel: str, wanted: bytes) -> Row | None:
    columns = "delivery_id, run_id, conversation_id, content, at"
    return db.one(f"SELECT {columns} FROM inbox_marks WHERE channel = ? AND mark = ?", channel, wanted)
