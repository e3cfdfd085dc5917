"""Each channel's recent deliveries. Every outcome has a ring of its own, so a flood hides nothing else."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import gevent

from baize.errors import Unavailable
from baize.store.database import Reader, Row, Store, Tx
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment

KEPT = 200
GATHER_S = 1


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REPEAT = "repeat"
    FILTERED = "filtered"
    REFUSED = "refused"
    UNVERIFIED = "unverified"


@dataclass(frozen=True, slots=True)
class Entry:
    outcome: Outcome
    event: str = ""
    title: str = ""
    reason: str = ""
    delivery_id: str | None = None
    run_id: str | None = None
    count: int = 1


@dataclass(frozen=True, slots=True)
class RecentDelivery:
    channel_id: str
    received_at: Time
    outcome: Outcome
    event: str
    title: str
    reason: str
    delivery_id: str | None
    run_id: str | None
    run_status: str | None  # None once retention has removed the run.
    count: int  # Unverified requests with one reason are counted together, second by second.


def record(tx: Tx, channel: str, entry: Entry) -> None:
    tx.execute(
        "REPLACE INTO deliveries (channel, outcome, slot, at, event, title, reason, id, run_id, count)"
        f" VALUES (?1, ?2, coalesce((SELECT (slot + 1) % {KEPT} FROM deliveries"
        " WHERE channel = ?1 AND outcome = ?2 ORDER BY n DESC LIMIT 1), 0), ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
        *(channel, entry.outcome, time.time(), entry.event, entry.title, entry.reason),
        *(entry.delivery_id, entry.run_id, entry.count),
    )


def recent(
    db: Reader, channel: str, outcome: Outcome | None, limit: int, cursor: str | None = None
) -> Page[RecentDelivery]:
    select = "SELECT deliveries.*, status FROM deliveries LEFT JOIN runs ON runs.id = run_id"
    return page(
        db, select, "deliveries.n", {"channel = ?": channel, "outcome = ?": outcome}, _seen, limit, cursor
    )


class Strangers:
    """Anyone can send a request that fails to verify, so these cost one write a second however many come."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._counts: Counter[tuple[str, str]] = Counter()

    def count(self, channel: str, reason: str) -> None:
        """The reason must quote nothing from the request."""
        if not self._counts:
            gevent.spawn_later(GATHER_S, self._flush)
        self._counts[channel, reason] += 1

    def _flush(self) -> None:
        counts, self._counts = self._counts, Counter()
        with suppress(Unavailable), self._store.write() as tx:
            for (channel, reason), count in counts.items():
                record(tx, channel, Entry(Outcome.UNVERIFIED, reason=reason, count=count))


def _seen(row: Row) -> RecentDelivery:
    same = (row[name] for name in ("event", "title", "reason", "id", "run_id", "status", "count"))
    return RecentDelivery(row["channel"], moment(row["at"]), Outcome(row["outcome"]), *same)
