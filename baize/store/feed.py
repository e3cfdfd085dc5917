"""Wakes those who wait for a run's next event, whichever worker writes it."""

from collections.abc import Iterator
from contextlib import contextmanager

import gevent
from gevent.event import Event

from baize.store import events
from baize.store.database import Store

POLL_S = 0.025  # For other workers' commits, and only while someone is watching.


class Feed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._watchers: dict[str, set[Event]] = {}
        self._cursor = 0
        self._polling = False
        self.closed = False
        store.on_commit.append(self._announce)

    @contextmanager
    def watch(self, run_id: str) -> Iterator[Event]:
        """A flag that is set when the run has new events or the feed closes. Clear it, read, then wait."""
        if not self._watchers:
            self._cursor = events.last_id(self._store)
        flag = Event()
        self._watchers.setdefault(run_id, set()).add(flag)
        if not self._polling:
            self._polling = True
            gevent.spawn(self._poll)
        try:
            yield flag
        finally:
            self._watchers[run_id].remove(flag)
            if not self._watchers[run_id]:
                del self._watchers[run_id]

    def close(self) -> None:
        """Lets go of open streams, which would otherwise hold up the worker's exit."""
        self.closed = True
        for flags in self._watchers.values():
            for flag in flags:
                flag.set()

    def _poll(self) -> None:
        try:
            while self._watchers and not self.closed:
                self._announce()
                gevent.sleep(POLL_S)
        finally:
            self._polling = False

    def _announce(self) -> None:
        if not self._watchers:
            return
        for id, run_id in self._store.all("SELECT id, run_id FROM events WHERE id > ?", self._cursor):
            self._cursor = id
            for flag in self._watchers.get(run_id, ()):
                flag.set()
