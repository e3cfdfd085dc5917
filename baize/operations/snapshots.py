"""Removes the prompts and tool contracts that no stored turn was given.

A turn names a list, and the list names its parts. `setup.save` trusts a stored list to have all its parts,
so lists go first. Turns have no index by snapshot, which every run would pay for. Instead all are read once,
and whatever deletes first reads what has been written since, in the same transaction.
"""

from collections.abc import Callable

import gevent

from baize import jsontext
from baize.operations.retention import in_slices
from baize.store import events
from baize.store.database import Reader, Store, Tx

SCAN = 500
BATCH = 50
IS_LIST = "substr(body, 1, 1) = '['"


class Collection:
    """One pass, by one process at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._used: set[str] = set()
        self._event = events.last_id(store)
        self._list = 0

    def run(self) -> None:
        """Raises Unavailable."""
        self._mark_old_turns()
        self._delete_unused(IS_LIST, self._mark_new_turns)
        self._delete_unused(f"NOT {IS_LIST}", self._mark_parts)

    def _mark_old_turns(self) -> None:
        cursor, select = 0, "SELECT rowid, setup FROM turns WHERE rowid > ? ORDER BY rowid LIMIT ?"
        while rows := self._store.all(select, cursor, SCAN):
            cursor = rows[-1][0]
            self._used.update(setup for _, setup in rows)
            gevent.sleep(0.001)

    def _mark_new_turns(self, db: Reader) -> bool:
        """By the events that commit with them: unlike a turn's rowid, an event's id is never used twice."""
        rows = db.all("SELECT id, run_id FROM events WHERE id > ? ORDER BY id LIMIT ?", self._event, SCAN)
        for run_id in {run_id for _, run_id in rows}:
            turns = db.all("SELECT setup FROM runs JOIN turns ON run = n WHERE id = ?", run_id)
            self._used.update(setup for (setup,) in turns)
        self._event = rows[-1][0] if rows else self._event
        return len(rows) == SCAN

    def _mark_parts(self, db: Reader) -> bool:
        """The newest list stays, so no rowid up to it is used again."""
        rows = db.all(
            f"SELECT rowid, body FROM snapshots WHERE rowid > ? AND {IS_LIST} ORDER BY rowid LIMIT ?",
            *(self._list, BATCH),
        )
        self._used.update(part for _, body in rows for part in jsontext.loads(body))
        self._list = rows[-1][0] if rows else self._list
        return len(rows) == BATCH

    def _delete_unused(self, kind: str, mark_more: Callable[[Reader], bool]) -> None:
        cursor = 0

        def step(tx: Tx) -> bool:
            nonlocal cursor
            if mark_more(tx):
                return True
            rows = tx.all(
                f"SELECT rowid, hash, {kind} FROM snapshots WHERE rowid > ? ORDER BY rowid LIMIT ?",
                *(cursor, BATCH),
            )
            for rowid, hash, is_of_kind in rows:
                cursor = rowid
                if is_of_kind and hash not in self._used:
                    tx.execute("DELETE FROM snapshots WHERE hash = ?", hash)
            return len(rows) == BATCH

        in_slices(self._store, step)
