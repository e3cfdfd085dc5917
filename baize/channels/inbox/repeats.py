"""Remembers what was accepted, for good: an old signed request must not start a run after its own is gone."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from baize.errors import Conflict
from baize.store.database import Reader, Tx


@dataclass(frozen=True, slots=True)
class Accepted:
    delivery_id: str
    run_id: str
    conversation_id: str


@dataclass(frozen=True, slots=True)
class Identity:
    """A delivery is a repeat if any of its `names` is known, or if all of its `parts` are."""

    names: Sequence[bytes]
    parts: Sequence[bytes] = ()
    content: bytes | None = None  # If given, a known name with other content is a conflict.


def mark(kind: str, value: str | bytes) -> bytes:
    digest = hashlib.sha256(f"{kind}:".encode())
    digest.update(value.encode() if isinstance(value, str) else value)
    return digest.digest()[:16]


def original(db: Reader, channel: str, identity: Identity) -> Accepted | None:
    """Raises Conflict."""
    select = (
        "SELECT delivery_id, run_id, conversation_id, content FROM inbox_marks WHERE channel = ? AND mark = ?"
    )
    for name in identity.names:
        if row := db.one(select, channel, name):
            if row["content"] != identity.content:
                raise Conflict(
                    "That idempotency_key came before with another body. Use a new key.",
                    "idempotency_conflict",
                )
            return Accepted(*row[:3])
    known = []
    for part in identity.parts:
        if not (row := db.one(select, channel, part)):
            return None
        known.append(row[:3])
    return Accepted(*max(known)) if known else None  # Ids start with the time.


def remember(tx: Tx, channel: str, identity: Identity, accepted: Accepted) -> None:
    ids = (accepted.delivery_id, accepted.run_id, accepted.conversation_id)
    for one in (*identity.names, *identity.parts):
        tx.execute(
            "INSERT OR IGNORE INTO inbox_marks VALUES (?, ?, ?, ?, ?, ?)",
            channel,
            one,
            identity.content,
            *ids,
        )
