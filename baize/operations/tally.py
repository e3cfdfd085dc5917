"""Sums by hour, by day and for all time. They follow the event log, so a run itself pays nothing for them."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import gevent

from baize.operations import counting
from baize.operations.counting import Name
from baize.store import events
from baize.store.database import Reader, Row, Store, Tx

EVER, HOUR, DAY = 0, 3600, 86400
HOURS_KEPT_S = 8 * DAY
BATCH = 1000  # Events in one transaction.
PAUSE_S = 0.015  # Between two. Longer than another worker sleeps between tries for the lock.
MOST_UNFOLDED = 5000  # Events that a reader adds by itself.
BY_TOOL = (Name.CALLS, Name.CALL_ERRORS, Name.CALL_S)
CHARTED = (Name.RUNS, Name.DECISIONS, Name.WAITS, Name.WAIT_S, Name.TOKENS, Name.CALLS, Name.CALL_ERRORS)

log = logging.getLogger(__name__)


class Key(NamedTuple):
    span: int
    start: int
    name: str
    agent: str
    label: str


def read(db: Reader, span: int, since: float = 0) -> dict[Key, float]:
    """With the events that are not folded in yet, so it is the same on every worker and needs no write."""
    # One statement, so that the sums and their cursor are of one moment.
    (*_, cursor), *rows = db.all(
        "SELECT 0, 0, '', '', '', event FROM tallied"
        " UNION ALL SELECT * FROM tallies WHERE span = ? AND start >= ?",
        *(span, since),
    )
    sums = {Key(*key): value for *key, value in rows}
    for key, value in _sums(db, counting.after(db, cursor, MOST_UNFOLDED).events).items():
        if key.span == span and key.start >= since:
            sums[key] = sums.get(key, 0) + value
    return sums


def catch_up(store: Store) -> None:
    """Folds in every event that there is. Raises Unavailable."""
    while events.last_id(store) > _cursor(store):
        with store.write() as tx:
            more = _fold(tx)
        if not more:
            return
        gevent.sleep(PAUSE_S)


def _fold(tx: Tx) -> bool:
    stretch = counting.after(tx, _cursor(tx), BATCH)
    for key, value in _sums(tx, stretch.events).items():
        tx.execute(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?6) ON CONFLICT DO UPDATE SET value = value + ?6",
            *key,
            value,
        )
    tx.execute("UPDATE tallied SET event = ?", stretch.end)
    tx.execute("DELETE FROM tallies WHERE span = ? AND start < ?", HOUR, time.time() - HOURS_KEPT_S)
    tx.after(partial(_announce, [event for event in stretch.events if event["ends"]]))
    return stretch.more


def _cursor(db: Reader) -> int:
    return int(db.value("SELECT event FROM tallied"))


def _sums(db: Reader, counted: Sequence[Row]) -> dict[Key, float]:
    hourly: dict[tuple[int, str, Name, str], float] = defaultdict(float)
    for event in counted:
        hour, agent = int(event["at"]) // HOUR * HOUR, event["agent_id"]
        for name, label, amount in counting.amounts(db, event):
            hourly[hour, agent, name, label] += amount
    sums: dict[Key, float] = defaultdict(float)
    for (hour, agent, name, label), amount in hourly.items():
        sums[Key(EVER, 0, name, "" if name in BY_TOOL else agent, label)] += amount
        if amount and name in CHARTED:
            for span in (HOUR, DAY):
                sums[Key(span, hour // span * span, name, "", "" if name is Name.CALLS else label)] += amount
    return sums


def _announce(endings: Sequence[Row]) -> None:
    """Here, because each event is folded once, whichever worker ended the run and however."""
    for event in endings:
        facts = {name: event[name] for name in ("run_id", "agent_id", "source")}
        facts |= {"status": event["ends"], "duration_s": round(event["at"] - event["created_at"], 3)}
        facts |= {name: event[name] for name in ("tokens", "writes_applied", "writes_failed")}
        log.info("A run ended", extra=facts)
