"""Claims queued runs for this worker, gives each a greenlet, and hands them back when it stops."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import gevent
from gevent import Greenlet
from gevent.event import Event

from baize.errors import Unavailable
from baize.jsontext import Json
from baize.runs import lifecycle, recovery, transcript
from baize.runs.journal import Claim
from baize.runs.kit import Kit
from baize.runs.lifecycle import BACKGROUND, Lane, NewRun
from baize.runs.loop import Loop
from baize.runs.run import Run, Source, Status, load
from baize.runs.settings import RunSettings
from baize.runs.workers import Worker
from baize.store.database import Reader, Store, Tx

TICK_S = 0.5
Task: TypeAlias = "Greenlet[..., None]"
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, store: Store, kit: Callable[[str], Kit], settings: RunSettings) -> None:
        self._store = store
        self._kit = kit
        self._settings = settings
        self._worker = Worker(store.path.with_name("workers"))
        self._active: dict[Loop, Task] = {}
        self._chores: list[Task] = []
        self._nudged = Event()
        self._stopping = False

    def start(self) -> None:
        self._chores = [gevent.spawn(self._repeat, chore) for chore in (self._tend, self._drain_queue)]

    def nudge(self) -> None:
        """There may be a queued run to take."""
        self._nudged.set()

    def take(self, tx: Tx, run: Run) -> Run | None:
        """Claims the run in the transaction that queued it, if it is next and there is room."""
        first = tx.value("SELECT min(n) FROM runs WHERE lane = ?", Lane.PEOPLE)
        if first == run.n and self._room(tx) > 0:
            return self._claim(tx, run.n)
        tx.after(self.nudge)
        return None

    def rehearse(
        self, kit: Kit, input: str, history: Sequence[Json] = (), timeout_s: float | None = None
    ) -> Run:
        """Runs to the end, here and now. Nobody is asked, so the kit's invokers must send no write.

        A run that takes too long comes back cancelled.
        """
        with self._store.write() as tx:
            run = lifecycle.create(tx, NewRun(kit.agent.id, input, Source.EVAL, "eval"))
            lifecycle.claim(tx, run.n, self._worker.id)
        greenlet = self._spawn(run, lambda: kit, transcript.given(history))
        try:
            greenlet.join(timeout_s)
        finally:
            greenlet.kill()
            with self._store.write() as tx:
                if not load(tx, run.id).ended:
                    recovery.abandon(tx, run, Status.CANCELLED)
        return load(self._store, run.id)

    def stop(self) -> None:
        """A write in flight finishes. Any other step is safe to repeat, so its run goes back at once."""
        self._stopping = True
        gevent.killall(self._chores)
        for loop in self._active:
            loop.stopping = True
        for loop, greenlet in list(self._active.items()):
            if not loop.sender.in_flight:
                greenlet.kill()
        self._hand_back(keep=[loop.claim.run.n for loop, greenlet in self._active.items() if greenlet])
        gevent.joinall(list(self._active.values()))
        self._hand_back(keep=[])

    def close(self) -> None:
        self._worker.close()

    def _hand_back(self, keep: Sequence[int]) -> None:
        # If this fails, the next worker finds the claims of a dead one.
        with suppress(Unavailable), self._store.write() as tx:
            for run in recovery.held_by(tx, self._worker.id):
                if run.n not in keep:
                    recovery.hand_back(tx, run, self._worker.id, crashed=False)

    def _room(self, db: Reader) -> int:
        held = int(db.value("SELECT count(*) FROM runs WHERE worker = ?", self._worker.id))
        return 0 if self._stopping else self._settings.max_active_runs - held

    def _claim(self, tx: Tx, n: int) -> Run | None:
        if run := lifecycle.claim(tx, n, self._worker.id):
            tx.after(partial(self._spawn, run, partial(self._kit, run.agent_id)))
        return run

    def _spawn(self, run: Run, kit: Callable[[], Kit], past: transcript.Past | None = None) -> Task:
        loop = Loop(Claim(self._store, run, self._worker.id), kit, self._settings.approval_ttl_s, past)
        loop.stopping = self._stopping
        greenlet = self._active[loop] = gevent.spawn(self._drive, loop)
        greenlet.rawlink(lambda _: self._forget(loop))
        return greenlet

    def _forget(self, loop: Loop) -> None:
        del self._active[loop]
        self.nudge()

    def _drive(self, loop: Loop) -> None:
        try:
            loop.drive()
        except Exception:
            log.exception("A run failed unexpectedly", extra={"run_id": loop.claim.run.id})
            gevent.sleep(TICK_S)
            loop.fail("An internal error stopped this run. The log has the details.")

    def _repeat(self, chore: Callable[[], None]) -> None:
        while True:
            try:
                chore()
            except Unavailable as error:
                log.error("%s", error)
                gevent.sleep(1)
            except Exception:
                log.exception("A chore failed, and is tried again")
                gevent.sleep(1)

    def _tend(self) -> None:
        recovery.rescue(self._store, self._worker.is_alive)
        recovery.expire(self._store)
        self._drop_ended()
        self.nudge()
        gevent.sleep(TICK_S)

    def _drop_ended(self) -> None:
        """A cancelled run stops paying for its model call."""
        held = {row[0] for row in self._store.all("SELECT n FROM runs WHERE worker = ?", self._worker.id)}
        for loop, greenlet in list(self._active.items()):
            if loop.claim.run.n not in held and loop.claim.run.source != Source.EVAL:
                greenlet.kill(block=False)

    def _drain_queue(self) -> None:
        self._nudged.wait()
        self._nudged.clear()
        if self._store.one("SELECT 1 FROM runs WHERE lane IS NOT NULL") and self._due(self._store):
            with self._store.write() as tx:
                for n in self._due(tx):
                    self._claim(tx, n)

    def _due(self, db: Reader) -> list[int]:
        queued, room = "SELECT n FROM runs WHERE lane = ? ORDER BY n LIMIT max(?, 0)", self._room(db)
        rows = db.all(queued, Lane.PEOPLE, room)
        if db.one(queued, Lane.BACKGROUND, 1):
            busy = db.value(f"SELECT count(*) FROM runs WHERE worker IS NOT NULL AND {BACKGROUND}")
            rows += db.all(
                queued, Lane.BACKGROUND, min(room - len(rows), self._settings.max_background_runs - busy)
            )
        return [row[0] for row in rows]
