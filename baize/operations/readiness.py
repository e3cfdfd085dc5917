"""Whether this worker can take new work, found out by writing."""

import shutil
import time

import gevent
from gevent import Greenlet

from baize.errors import Unavailable
from baize.store.database import Store

FRESH_S = 1  # Anyone may ask, so all who ask within this time share one write.
PATIENCE_S = 2
LEAST_FREE_BYTES = 8 * 2**20  # The probe's one page still fits where a run does not.


class Readiness:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._probe: Greenlet[[], str | None] | None = None
        self._probed_at = 0.0
        self.stopping = False

    def require(self) -> None:
        """Raises Unavailable, with the reason."""
        if self.stopping:
            raise Unavailable("This worker is stopping.")
        if shutil.disk_usage(self._store.path.parent).free < LEAST_FREE_BYTES:
            raise Unavailable("The disk that holds the database is full, or nearly.")
        if self._probe is None or (self._probe.ready() and time.monotonic() - self._probed_at > FRESH_S):
            self._probe, self._probed_at = gevent.spawn(self._write), time.monotonic()
        probe = self._probe
        probe.join(PATIENCE_S)
        if fault := probe.get() if probe.ready() else "The database is locked, or its disk has stalled.":
            raise Unavailable(fault)

    def _write(self) -> str | None:
        try:
            with self._store.write() as tx:
                tx.execute("UPDATE probe SET at = ?", time.time())
        except Unavailable as refusal:
            return refusal.message
        return None
