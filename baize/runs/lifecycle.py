"""Every change of a run's status. Each is in the caller's transaction, with the event that announces it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from baize import jsontext
from baize.errors import Conflict, Forbidden
from baize.jsontext import Json
from baize.runs.run import COLUMNS, Run, Source, Status, from_row
from baize.store import events
from baize.store.database import Tx
from baize.store.event_types import EventType
from baize.store.stamps import new_id

BACKGROUND = f"source IN ('{Source.INBOX}', '{Source.FOLLOW_UP}')"
TITLE_LENGTH = 100
ENDINGS: dict[Status, tuple[EventType, str]] = {
    Status.SUCCEEDED: ("llm.message", "content"),
    Status.FAILED: ("llm.error", "error"),
    Status.REJECTED: ("run.rejected", "reason"),
    Status.CANCELLED: ("run.cancelled", "reason"),
}


class Lane(StrEnum):
    """People never queue behind an alert storm."""

    PEOPLE = "people"
    BACKGROUND = "background"


OWN_LANE = f"iif({BACKGROUND}, '{Lane.BACKGROUND}', '{Lane.PEOPLE}')"


@dataclass(frozen=True, slots=True)
class NewRun:
    agent_id: str
    input: str
    source: Source
    owner: str
    user: str | None = None
    conversation_id: str | None = None
    skills: Sequence[str] | None = None
    title: str | None = None  # Of a new conversation. The input's start by default.
    depth: int = 0
    wait_in_line: bool = False  # Queue behind a busy conversation rather than be refused.


def create(tx: Tx, new: NewRun) -> Run:
    run_id = new_id("run")
    conversation_id = new.conversation_id or run_id.replace("run", "conv")
    busy = new.conversation_id is not None and _is_busy(tx, conversation_id, new)
    lane = Lane.BACKGROUND if new.source in (Source.INBOX, Source.FOLLOW_UP) else Lane.PEOPLE
    skills = None if new.skills is None else jsontext.dumps(new.skills)
    (row,) = tx.all(
        "INSERT INTO runs (id, agent_id, conversation_id, source, owner, user, depth, skills, status, lane,"
        f" created_at, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?) RETURNING {COLUMNS}",
        *(run_id, new.agent_id, conversation_id, new.source, new.owner, new.user, new.depth, skills),
        *(None if busy else lane, time.time(), new.input),
    )
    tx.execute(
        "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET last_run = ?3",
        *(conversation_id, new.owner, row["n"], (new.title or new.input)[:TITLE_LENGTH]),
    )
    return from_row(row)


def claim(tx: Tx, n: int, worker: str) -> Run | None:
    row = tx.one(
        "UPDATE runs SET status = 'running', lane = NULL, worker = ? WHERE n = ? AND lane IS NOT NULL"
        f" RETURNING {COLUMNS}",
        *(worker, n),
    )
    if row and not tx.one("SELECT 1 FROM events WHERE run_id = ? AND type = 'run.started'", row["id"]):
        events.append(tx, row["id"], "run.started", {})
    return from_row(row) if row else None


def release(tx: Tx, n: int, worker: str, crashed: bool) -> int | None:
    """Back to the queue, if it is still that worker's. Returns how many workers have died with it."""
    crashes: int | None = tx.value(
        f"UPDATE runs SET status = 'queued', worker = NULL, lane = {OWN_LANE}, crashes = crashes + ?"
        " WHERE n = ? AND worker = ? RETURNING crashes",
        *(crashed, n, worker),
    )
    return crashes


def park(tx: Tx, run: Run) -> None:
    tx.execute("UPDATE runs SET status = 'waiting_human', worker = NULL WHERE n = ?", run.n)


def wake(tx: Tx, run: Run) -> None:
    tx.execute(
        "UPDATE runs SET status = 'queued', lane = ? WHERE n = ? AND status = 'waiting_human'",
        Lane.PEOPLE,
        run.n,
    )


def end(tx: Tx, run: Run, status: Status, text: str, event: tuple[EventType, Json] | None = None) -> None:
    """Ends the run, now or once its write on the way is settled. From here on nothing unsent is sent."""
    tx.execute(
        "UPDATE approvals SET state = 'withdrawn', decided_at = ?"
        " WHERE run_id = ? AND state = 'pending' AND kind = 'approval'",
        *(time.time(), run.id),
    )
    tx.execute("DELETE FROM writes WHERE run_id = ? AND state IN ('held', 'cleared')", run.id)
    if tx.one("SELECT 1 FROM writes WHERE run_id = ?", run.id):
        tx.execute(
            "UPDATE runs SET ending = ?, error = ? WHERE n = ? AND ending IS NULL", status, text, run.n
        )
        if event:
            events.append(tx, run.id, *event)
        return
    output, error = (text, None) if status is Status.SUCCEEDED else (None, text)
    tx.execute(
        "UPDATE runs SET status = ?, output = ?, error = ?, ended_at = ?, worker = NULL, lane = NULL,"
        " ending = NULL WHERE n = ?",
        *(status, output, error, time.time(), run.n),
    )
    kind, key = ENDINGS[status]
    events.append(tx, run.id, *(event or (kind, {key: text})), ends=status)
    tx.execute("DELETE FROM drafts WHERE run = ?", run.n)
    tx.execute(
        f"UPDATE runs SET lane = {OWN_LANE} WHERE status = 'queued' AND lane IS NULL AND n ="
        " (SELECT min(n) FROM runs WHERE conversation_id = ? AND ended_at IS NULL)",
        run.conversation_id,
    )


def end_if_due(tx: Tx, run: Run) -> None:
    if row := tx.one("SELECT ending, error FROM runs WHERE n = ? AND ending IS NOT NULL", run.n):
        end(tx, run, Status(row["ending"]), row["error"])


def _is_busy(tx: Tx, conversation_id: str, new: NewRun) -> bool:
    owner = tx.value("SELECT owner FROM conversations WHERE id = ?", conversation_id)
    # Channels name their conversations `ch_...`. Nobody else may take such a name first.
    reserved = conversation_id.startswith("ch_") and new.source in (Source.API, Source.CONSOLE)
    if owner != new.owner and (owner or reserved):
        raise Forbidden(f"The conversation {conversation_id!r} belongs to someone else.")
    busy = tx.value("SELECT id FROM runs WHERE conversation_id = ? AND ended_at IS NULL", conversation_id)
    if busy and not new.wait_in_line:
        raise Conflict(
            f"The conversation is busy with {busy}. Wait for it, or cancel it.", "conversation_busy"
        )
    return bool(busy)
