"""Runs that something happened to: a dead worker, an approval that nobody decided, a restored copy."""

import time
from collections.abc import Callable

from baize.access import audit
from baize.runs import approvals, lifecycle
from baize.runs.run import SELECT, Run, Source, Status, from_row, load
from baize.store.database import Store, Tx

MOST_CRASHES = 5  # Without a turn in between.
BATCH = 200


def rescue(store: Store, is_alive: Callable[[str], bool]) -> None:
    for (worker,) in store.all("SELECT DISTINCT worker FROM runs WHERE worker IS NOT NULL"):
        if not is_alive(worker):
            with store.write() as tx:
                for run in held_by(tx, worker):
                    hand_back(tx, run, worker, crashed=True)


def held_by(tx: Tx, worker: str) -> list[Run]:
    return [from_row(row) for row in tx.all(f"{SELECT} WHERE worker = ?", worker)]


def hand_back(tx: Tx, run: Run, worker: str, crashed: bool) -> None:
    crashes = lifecycle.release(tx, run.n, worker, crashed)
    if crashes is None:
        return
    if run.source == Source.EVAL:
        abandon(tx, run, Status.FAILED)
    elif crashes >= MOST_CRASHES:
        lifecycle.end(tx, run, Status.FAILED, f"Its worker died {crashes} times at this step.")


def expire(store: Store) -> None:
    overdue = f"{approvals.SELECT} WHERE state = 'pending' AND expires_at <= ? LIMIT {BATCH}"
    while store.one(overdue, time.time()):
        with store.write() as tx:
            for approval in map(approvals.from_row, tx.all(overdue, time.time())):
                if approvals.close(tx, approval, "expired", approval.votes):
                    card, run = approval.card, load(tx, approval.run_id)
                    audit.record(
                        tx, "baize", "approval.expired", run.id, tool=card.tool, resource=card.resource
                    )
                    lifecycle.end(tx, run, Status.CANCELLED, f"The approval of {card.tool} expired.")


def after_restore(tx: Tx) -> int:
    """A copy is older than the world: any write of an unfinished run may since have been sent.

    Each is planned again, or for the first time, for a person. Returns the number of such runs.
    """
    unfinished = [from_row(row) for row in tx.all(f"{SELECT} WHERE ended_at IS NULL")]
    for run in unfinished:
        tx.execute("UPDATE runs SET restored = 1 WHERE n = ?", run.n)
        tx.execute(
            "UPDATE approvals SET state = 'withdrawn', decided_at = ? WHERE run_id = ? AND state = 'pending'",
            *(time.time(), run.id),
        )
        tx.execute("UPDATE writes SET state = iif(attempts, 'sending', 'cleared') WHERE run_id = ?", run.id)
        # With no fingerprint a write cannot be sent as it stands.
        tx.execute(
            "UPDATE writes SET plan = json_set(plan, '$.fingerprint', '', '$.voters', json('[]'))"
            " WHERE run_id = ? AND NOT attempts",
            run.id,
        )
        lifecycle.wake(tx, run)
        if worker := tx.value("SELECT worker FROM runs WHERE n = ?", run.n):
            hand_back(tx, run, worker, crashed=False)
    return len(unfinished)


def abandon(tx: Tx, run: Run, status: Status) -> None:
    """Ends an evaluation run whose greenlet has gone. Resumed, it would get real tools."""
    tx.execute("DELETE FROM writes WHERE run_id = ?", run.id)
    lifecycle.end(tx, run, status, "The evaluation was stopped before it finished.")
