"""The append-only log of what happened in each run."""

import time
from dataclasses import dataclass

from baize import jsontext
from baize.jsontext import Json
from baize.store.database import Reader, Tx
from baize.store.event_types import EventType
from baize.store.stamps import rfc3339

COLUMNS = "id, run_id, seq, type, at, data, ends"


@dataclass(frozen=True, slots=True)
class Event:
    id: int  # Grows in commit order, over all runs.
    run_id: str
    seq: int
    type: str
    at: float
    text: str  # `data` as JSON, which most readers pass on unparsed.
    ends: str | None  # The run's final status, on the event that announces it.

    @property
    def data(self) -> Json:
        data: Json = jsontext.loads(self.text)
        return data

    def to_json(self) -> str:
        head = f'"seq":{self.seq},"type":"{self.type}","timestamp":"{rfc3339(self.at)}"'
        return f'{{{head},"data":{self.text}}}'


def append(tx: Tx, run_id: str, type: EventType, data: Json, ends: str | None = None) -> None:
    tx.execute(
        "INSERT INTO events (run_id, seq, type, at, data, ends)"
        " VALUES (?1, (SELECT coalesce(max(seq) + 1, 0) FROM events WHERE run_id = ?1), ?2, ?3, ?4, ?5)",
        *(run_id, type, time.time(), jsontext.dumps(data), ends),
    )


def of_run(db: Reader, run_id: str, after: int = -1) -> list[Event]:
    rows = db.all(f"SELECT {COLUMNS} FROM events WHERE run_id = ? AND seq > ? ORDER BY seq", run_id, after)
    return [Event(*row) for row in rows]


def first(db: Reader, run_id: str) -> Event | None:
    row = db.one(f"SELECT {COLUMNS} FROM events WHERE run_id = ? AND seq = 0", run_id)
    return Event(*row) if row else None


def since(db: Reader, cursor: int, limit: int) -> list[Event]:
    """Events of all runs whose `id` is past the cursor."""
    rows = db.all(f"SELECT {COLUMNS} FROM events WHERE id > ? ORDER BY id LIMIT ?", cursor, limit)
    return [Event(*row) for row in rows]


def last_id(db: Reader) -> int:
    return int(db.value("SELECT coalesce(max(id), 0) FROM events"))
