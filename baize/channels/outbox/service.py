"""The outbox. One worker at a time sends: the one that holds a file lock, which its death lets go."""

import fcntl
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import gevent
from gevent.pool import Group

from baize.access import audit
from baize.channels.outbox import deliveries
from baize.channels.outbox.courier import Courier
from baize.channels.outbox.deliveries import State
from baize.channels.outbox.destination import Destination
from baize.errors import Conflict, NotFound
from baize.store import events
from baize.store.database import Row, Store, Tx

TAKEOVER_S = 0.5
FINISH_S = 5
BATCH = 200
MOST_COUNTED = 10_000
ROW = "SELECT id, destination, line, state FROM outbox"


@dataclass(frozen=True, slots=True)
class Backlog:
    """Counts stop at 10,000."""

    destination: str
    configured: bool
    waiting: int
    dead: int


class Outbox:
    def __init__(self, store: Store, destinations: Sequence[Destination]) -> None:
        self._store = store
        self._couriers = {one.name: Courier(store, one) for one in destinations}
        self._tasks = Group()
        self._lock = ExitStack()

    def start(self) -> None:
        """Call it before runs go on, since a new destination starts at the log's end."""
        known = {name for (name,) in self._store.all("SELECT destination FROM outbox_cursors")}
        if known != set(self._couriers):
            with self._store.write() as tx:
                for name in self._couriers:
                    tx.execute("INSERT OR IGNORE INTO outbox_cursors VALUES (?, ?)", name, events.last_id(tx))
                for name in known.difference(self._couriers):
                    _retire(tx, name)
        if self._couriers:
            self._tasks.spawn(self._lead)

    def stop(self) -> None:
        self._tasks.kill()
        deadline = time.monotonic() + FINISH_S
        gevent.joinall([gevent.spawn(courier.finish, deadline) for courier in self._couriers.values()])
        self._lock.close()

    def backlogs(self) -> list[Backlog]:
        """Also of destinations that have left the configuration and still have dead deliveries."""
        names, name = dict.fromkeys(self._couriers), ""
        later = "SELECT min(destination) FROM outbox WHERE state = 'dead' AND destination > ?"
        while name := self._store.value(later, name):
            names[name] = None
        return [
            Backlog(one, one in self._couriers, self._count(one, State.WAITING), self._count(one, State.DEAD))
            for one in names
        ]

    def retry(self, id: str, actor: str) -> None:
        """Queues a dead delivery again, or brings a waiting one's next attempt forward."""
        with self._store.write() as tx:
            row = _row(tx, id)
            self._require(row["destination"])
            if row["state"] == State.DEAD:
                deliveries.revive(tx, row)
            else:
                tx.execute("UPDATE outbox SET due_at = since WHERE id = ? AND due_at", id)
            audit.record(tx, actor, "delivery.retried", row["destination"], detail={"id": id})

    def discard(self, id: str, actor: str) -> None:
        with self._store.write() as tx:
            audit.record(tx, actor, "delivery.discarded", _row(tx, id)["destination"], detail={"id": id})
            deliveries.remove(tx, id)

    def retry_dead(self, destination: str, actor: str) -> int:
        self._require(destination)
        return self._sweep(destination, deliveries.revive, actor, "delivery.retried")

    def discard_dead(self, destination: str, actor: str) -> int:
        return self._sweep(
            destination, lambda tx, row: deliveries.remove(tx, row["id"]), actor, "delivery.discarded"
        )

    def _lead(self) -> None:
        lock = self._lock.enter_context(self._store.path.with_name("outbox.lock").open("w"))
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            gevent.sleep(TAKEOVER_S)
        for courier in self._couriers.values():
            self._tasks.spawn(courier.serve)

    def _sweep(self, destination: str, act: Callable[[Tx, Row], None], actor: str, action: str) -> int:
        """Oldest first, and each once, even if it dies again meanwhile."""
        done = after = 0
        while True:
            with self._store.write() as tx:
                rows = tx.all(
                    "SELECT n, id, destination, line FROM outbox"
                    " WHERE state = 'dead' AND destination = ? AND n > ? ORDER BY n LIMIT ?",
                    *(destination, after, BATCH),
                )
                for row in rows:
                    act(tx, row)
                if rows:
                    audit.record(tx, actor, action, destination, detail={"count": len(rows)})
            done += len(rows)
            if len(rows) < BATCH:
                return done
            after = rows[-1]["n"]

    def _count(self, destination: str, state: State) -> int:
        rows = "SELECT 1 FROM outbox WHERE state = ? AND destination = ? LIMIT ?"
        return int(self._store.value(f"SELECT count(*) FROM ({rows})", state, destination, MOST_COUNTED))

    def _require(self, destination: str) -> None:
        if destination not in self._couriers:
            raise Conflict(f"{destination} is not in the configuration. Add it and restart, or discard this.")


def _row(tx: Tx, id: str) -> Row:
    if row := tx.one(f"{ROW} WHERE id = ?", id):
        return row
    raise NotFound("delivery", id)


def _retire(tx: Tx, destination: str) -> None:
    waiting = "WHERE state = 'waiting' AND destination = ?"
    tx.execute("DELETE FROM outbox_cursors WHERE destination = ?", destination)
    tx.execute(f"UPDATE outbox SET due_at = NULL {waiting}", destination)
    tx.execute(
        f"UPDATE outbox SET state = 'dead', error = 'It left the configuration.' {waiting}", destination
    )
