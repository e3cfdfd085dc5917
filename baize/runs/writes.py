"""Calls on their way through the gate, which leave one at a time and in order.

held -> cleared -> sending -> (result)
                   sending -> doubt -> (result)
                              doubt -> resend -> sending
"""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import TypeAdapter

from baize.jsontext import Json
from baize.runs import lifecycle
from baize.runs.card import Card
from baize.runs.journal import report
from baize.runs.run import Run
from baize.runs.sight import Sight
from baize.store.database import Reader, Tx
from baize.tools.contract import Result

EDITED = "_edited"  # In the result of a call whose arguments a person changed.


class State(StrEnum):
    HELD = "held"
    CLEARED = "cleared"
    SENDING = "sending"
    DOUBT = "doubt"
    RESEND = "resend"


@dataclass(frozen=True, slots=True)
class Plan:
    """One write, frozen. The request is rebuilt at the send, and leaves only if it has this fingerprint."""

    arguments: Json
    fingerprint: str
    card: Card
    is_write: bool  # False for a read that an admin put behind the gate.
    sight: Sight | None = None
    voters: tuple[str, ...] = ()
    repeats: int = 0  # How often a changed record has sent it back to its approvers.
    edited_by: str | None = None
    if_match: str | None = None
    record_now: Json | None = None  # Read when it fell into doubt.


@dataclass(frozen=True, slots=True)
class Write:
    call_id: str
    state: State
    plan: Plan
    attempts: int = 0


PLAN = TypeAdapter(Plan)
RESTORED = "This run was restored from a copy, so an earlier attempt at this call may have taken effect."


def of_run(db: Reader, run_id: str) -> list[Write]:
    rows = db.all("SELECT call_id, state, plan, attempts FROM writes WHERE run_id = ? ORDER BY id", run_id)
    return [Write(id, State(state), PLAN.validate_json(plan), attempts) for id, state, plan, attempts in rows]


def get(db: Reader, run_id: str, call_id: str) -> Write | None:
    return next((write for write in of_run(db, run_id) if write.call_id == call_id), None)


def save(tx: Tx, run: Run, write: Write) -> None:
    tx.execute(
        "INSERT INTO writes (run_id, call_id, state, attempts, plan) VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET state = ?3, attempts = ?4, plan = ?5",
        *(run.id, write.call_id, write.state, write.attempts, PLAN.dump_json(write.plan).decode()),
    )


def waits_for_a_person(db: Reader, run_id: str) -> bool:
    state = db.value("SELECT state FROM writes WHERE run_id = ? ORDER BY id LIMIT 1", run_id)
    return state in (State.HELD, State.DOUBT)


def settle(tx: Tx, run: Run, write: Write, result: Result, budget: int, took_s: float = 0) -> None:
    """Gives the call its result. A run that was waiting for that in order to end, ends."""
    plan = write.plan
    if plan.edited_by:
        edit = {
            "by": plan.edited_by,
            "note": "A person changed your arguments.",
            "arguments": plan.card.arguments,
        }
        result = Result({EDITED: edit} | result.content, result.outcome)
    if run.restored and plan.is_write and result.is_error and write.state is not State.DOUBT:
        result = Result({"_restored": RESTORED} | result.content, result.outcome)
    report(tx, run, write.call_id, plan.card.tool, result, budget, took_s)
    tx.execute("DELETE FROM writes WHERE run_id = ? AND call_id = ?", run.id, write.call_id)
    if plan.is_write and write.attempts:
        count = "writes_failed" if result.is_error else "writes_applied"
        tx.execute(f"UPDATE runs SET {count} = {count} + 1 WHERE n = ?", run.n)
    lifecycle.end_if_due(tx, run)
