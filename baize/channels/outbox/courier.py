"""Serves one destination: queues what the event log holds for it, and sends what is due."""

import logging
import random
import time
from contextlib import suppress
from functools import cache, partial

import gevent
from gevent.event import Event
from gevent.pool import Group

from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import Delivery
from baize.channels.outbox.destination import Destination, Failure
from baize.errors import NotFound, Unavailable
from baize.runs.run import Source, load
from baize.store import events
from baize.store.database import Store

POLL_S = 0.25  # For other workers' commits, and for retries that fall due.
GATHER_S = 0.02  # Under load, many commits share one look at the log.
BATCH = 200
MOST_LINES = 16  # In flight at once.
LONGEST_WAIT_S = 900
log = logging.getLogger(__name__)


class Courier:
    def __init__(self, store: Store, destination: Destination) -> None:
        self._store = store
        self._destination = destination
        self._name = destination.name
        self._news = Event()
        self._cursor = self._saved = 0
        self._sending: set[str] = set()
        self._senders = Group()
        self._paused_until = 0.0
        self._failures = 0  # In a row, over all lines.
        self._stopping = False

    def serve(self) -> None:
        self._store.on_commit.append(self._news.set)
        cursor = self._store.value("SELECT event FROM outbox_cursors WHERE destination = ?", self._name)
        self._cursor = self._saved = events.last_id(self._store) if cursor is None else cursor
        while True:
            self._news.clear()
            try:
                self._follow()
                self._dispatch()
            except Exception as error:
                self._report(error)
                gevent.sleep(1)
            self._news.wait(POLL_S)
            gevent.sleep(GATHER_S)

    def finish(self, deadline: float) -> None:
        """What is still on its way by then stays due, for the next worker."""
        self._stopping = True
        self._senders.join(max(deadline - time.monotonic(), 0))
        self._senders.kill()

    def _follow(self) -> None:
        if not (batch := events.since(self._store, self._cursor, BATCH)):
            return
        run_of, parcels = cache(partial(load, self._store)), list[deliveries.Parcel]()
        for event in filter(self._destination.wants, batch):
            with suppress(NotFound):  # Another worker has just deleted the run.
                if (run := run_of(event.run_id)).source != Source.EVAL:
                    parcels += self._destination.parcels(run, event)
        # Events that gave nothing can be read again after a crash, so they rarely cost a commit.
        last = batch[-1].id
        if parcels or last - self._saved >= BATCH:
            with self._store.write() as tx:
                for parcel in parcels:
                    deliveries.add(tx, self._name, parcel)
                tx.execute("UPDATE outbox_cursors SET event = ? WHERE destination = ?", last, self._name)
            self._saved = last
        self._cursor = last

    def _dispatch(self) -> None:
        if not self._may_send() or len(self._sending) >= MOST_LINES:
            return
        for delivery in deliveries.due(self._store, self._name, MOST_LINES):
            if delivery.line not in self._sending and len(self._sending) < MOST_LINES:
                self._sending.add(delivery.line)
                self._senders.spawn(self._send_line, delivery)

    def _send_line(self, head: Delivery) -> None:
        delivery: Delivery | None = head
        try:
            while delivery and self._may_send():
                self._attempt(delivery)
                delivery = deliveries.next_in(self._store, self._name, head.line)
        except Exception as error:
            self._report(error)
            self._pause(5)  # The outcome is not on disk, so the row would go again at once.
        finally:
            self._sending.remove(head.line)
            self._news.set()

    def _attempt(self, delivery: Delivery) -> None:
        try:
            self._destination.send(delivery)
        except Failure as failure:
            return self._failed(delivery, failure)
        except Exception as error:
            self._report(error)
            return self._failed(delivery, Failure("An internal error. The log has the details."))
        self._failures = 0
        with self._store.write() as tx:
            return deliveries.remove(tx, delivery.id)

    def _failed(self, delivery: Delivery, failure: Failure) -> None:
        self._failures = 0 if failure.permanent else self._failures + 1
        # A destination that is down gets a few attempts a second, however many lines wait for it.
        self._pause(max(failure.pause_s, 1 if self._failures >= MOST_LINES else 0))
        now = time.time()
        with self._store.write() as tx:
            if failure.permanent or now - delivery.since >= self._destination.settings.retry_for_s:
                deliveries.give_up(tx, delivery.id, str(failure))
                tx.after(partial(log.warning, "A delivery to %s is dead: %s", self._name, failure))
            else:
                wait_s = min(2 ** min(delivery.attempts, 10), LONGEST_WAIT_S) * random.uniform(0.75, 1)
                deliveries.postpone(tx, delivery.id, str(failure), now + max(wait_s, failure.pause_s))

    def _may_send(self) -> bool:
        return not self._stopping and time.monotonic() >= self._paused_until

    def _pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _report(self, error: Exception) -> None:
        log.error("Sending to %s: %s", self._name, error, exc_info=not isinstance(error, Unavailable))
