"""A worker's chores in the background. With nothing to count and no retention, they soon all sleep."""

import ctypes
import fcntl
import logging
import time
from collections.abc import Callable
from contextlib import suppress

import gevent
from gevent import Greenlet
from gevent.event import Event

from baize.errors import Unavailable
from baize.operations import retention, snapshots, tally
from baize.operations.readiness import Readiness
from baize.store.database import Store

GATHER_S = 1
RETRY_S = 5
QUIET_S = 3
log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, store: Store, retention_days: float | None) -> None:
        self.readiness = Readiness(store)
        self._store = store
        self._keep_s = (retention_days or 0) * tally.DAY
        self._written = Event()
        self._chores: list[Greenlet[..., None]] = []
        self._snapshots_due = True

    def start(self) -> None:
        self._store.on_commit.append(self._written.set)
        self._written.set()  # A worker that died may have left events uncounted.
        chores = (self._count, self._retain) if self._keep_s else (self._count,)
        self._chores = [gevent.spawn(_repeat, chore) for chore in chores]

    def close(self) -> None:
        """After the last run has stopped, so that its end is logged."""
        if self._chores:
            gevent.killall(self._chores)
            with suppress(Unavailable), gevent.Timeout(GATHER_S, False):
                tally.catch_up(self._store)

    def _count(self) -> None:
        if not self._written.wait(QUIET_S):
            _give_memory_back()
            self._written.wait()
        gevent.sleep(GATHER_S)
        self._written.clear()
        try:
            tally.catch_up(self._store)
        except Unavailable:
            self._written.set()
            raise

    def _retain(self) -> None:
        # The worker that gets the lock keeps it while it sleeps, so that the others do not sweep as well.
        with self._store.path.with_name("retention.lock").open("w") as lock:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._sweep()
            gevent.sleep(min(max(self._keep_s / 24, 1), tally.HOUR))

    def _sweep(self) -> None:
        if removed := retention.Sweep(self._store, time.time() - self._keep_s).run():
            log.info("Retention removed old runs", extra={"runs": removed})
            self._snapshots_due = True
        if self._snapshots_due:
            snapshots.Collection(self._store).run()
            self._snapshots_due = False


def _give_memory_back() -> None:
    """glibc keeps what a burst of work has freed. Other C libraries lack the function."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _repeat(chore: Callable[[], None]) -> None:
    while True:
        try:
            chore()
        except Unavailable:
            gevent.sleep(RETRY_S)
        except Exception:
            log.exception("A chore failed, and is tried again")
            gevent.sleep(60)
