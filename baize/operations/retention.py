"""Removes conversations that have gone quiet, whole, and in transactions too short for anyone to notice."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import gevent

from baize.operations import tally
from baize.store.database import Reader, Store, Tx

SLICE_S = 0.005
EVERY_TURN = 2**31


@dataclass(frozen=True, slots=True)
class Expired:
    conversation_id: str
    last_run: int


class Sweep:
    """One pass over the conversations, oldest first."""

    def __init__(self, store: Store, cutoff: float) -> None:
        self._store = store
        self._cutoff = cutoff
        self._cursor = 0
        self._current: Expired | None = None
        self._removed = 0

    def run(self) -> int:
        """The number of runs removed. Raises Unavailable, and another sweep carries on from there."""
        tally.catch_up(self._store)  # What is removed has been counted.
        in_slices(self._store, self._step)
        with self._store.write() as tx:
            tx.execute("DELETE FROM deliveries WHERE at < ?", self._cutoff)
        return self._removed

    def _step(self, tx: Tx) -> bool:
        if self._current:
            self._remove_a_run(tx, self._current)
            return True
        row = tx.one(
            "SELECT conversations.id, last_run, created_at FROM conversations LEFT JOIN runs ON n = last_run"
            " WHERE last_run > ? ORDER BY last_run LIMIT 1",
            self._cursor,
        )
        if not row or (row["created_at"] or 0) >= self._cutoff:
            return False
        self._cursor = row["last_run"]
        if self._is_quiet(tx, row["id"]):
            self._current = Expired(row["id"], row["last_run"])
            _blank(tx, self._current)
        return True

    def _is_quiet(self, db: Reader, conversation_id: str) -> bool:
        undelivered = (
            "SELECT 1 FROM outbox INDEXED BY outbox_by_run WHERE run_id = runs.id AND state = 'waiting'"
        )
        return not db.one(
            "SELECT 1 FROM runs WHERE conversation_id = ?"
            f" AND (coalesce(ended_at >= ?, 1) OR EXISTS ({undelivered})) ORDER BY n DESC",
            *(conversation_id, self._cutoff),
        )

    def _remove_a_run(self, tx: Tx, expired: Expired) -> None:
        id, last = expired.conversation_id, expired.last_run
        oldest = tx.value("SELECT min(n) FROM runs WHERE conversation_id = ? AND n <= ?", id, last)
        self._removed += tx.execute("DELETE FROM runs WHERE n = ?", oldest)
        if oldest in (None, last):
            tx.execute("DELETE FROM conversations WHERE id = ? AND last_run = ?", id, last)
            self._current = None


def in_slices(store: Store, step: Callable[[Tx], bool]) -> None:
    """Takes steps until one returns False, and lets go of the hub and the lock every few milliseconds."""
    while True:
        with store.write() as tx:
            deadline = time.monotonic() + SLICE_S
            while (more := step(tx)) and time.monotonic() < deadline:
                pass
        if not more:
            return
        gevent.sleep(tally.PAUSE_S)


def _blank(tx: Tx, expired: Expired) -> None:
    """An empty summary stands for all of it, so one that is taken up halfway through starts afresh."""
    tx.execute("DELETE FROM summaries WHERE conversation_id = ?", expired.conversation_id)
    tx.execute(
        "INSERT INTO summaries VALUES (NULL, ?1, ?2, ?2, ?3, '')",
        *(expired.conversation_id, expired.last_run, EVERY_TURN),
    )
