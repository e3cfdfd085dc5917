"""A run's rows, read into memory. The next step is derived from these and from nothing else."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import gevent

from baize import jsontext
from baize.errors import Unavailable
from baize.evidence.timeline import Call, calls_of
from baize.jsontext import Json
from baize.runs.run import Run
from baize.store import events
from baize.store.database import Reader, Store, Tx
from baize.tools.contract import Result
from baize.tools.results import fit

T = TypeVar("T")
log = logging.getLogger(__name__)


class LetGo(Exception):
    """The run is no longer this greenlet's: it waits, has ended, or is being handed back."""


@dataclass(frozen=True, slots=True)
class Turn:
    setup: str
    message: Json


class Journal:
    def __init__(self, store: Store, run: Run) -> None:
        self.store = store
        self.run = run
        rows = store.all("SELECT setup, message FROM turns WHERE run = ? ORDER BY turn", run.n)
        self.turns = [Turn(setup, jsontext.loads(message)) for setup, message in rows]
        self.calls: list[Call] = []
        self._events: list[Json] = []
        self._seq = -1

    def catch_up(self) -> None:
        rows = self.store.all(
            "SELECT seq, type, data FROM events WHERE run_id = ? AND seq > ?"
            " AND type IN ('llm.tool_call', 'tool.result') ORDER BY seq",
            *(self.run.id, self._seq),
        )
        if rows:
            self._seq = rows[-1]["seq"]
            self._events += [{"type": kind, "data": jsontext.loads(data)} for _, kind, data in rows]
            self.calls = calls_of(self._events)

    def call(self, id: str) -> Call:
        return next(call for call in self.calls if call.id == id)

    def arguments(self, call: Call) -> Json:
        """As the model wrote them. In the event, secrets among them are masked."""
        asked = self._message(call)["tool_calls"][int(call.id.rpartition("_")[2])]
        arguments: Json = jsontext.loads(asked["function"]["arguments"])
        return arguments

    def said(self, call: Call) -> str:
        """The text that came with the call."""
        content = self._message(call).get("content")
        return content if isinstance(content, str) else ""

    def whole(self, call: Call) -> Json:
        """Its result before it was cut for the model."""
        whole = whole_result(self.store, self.run, call.id) if "_cut" in call.content else None
        return whole or dict(call.content)

    def _message(self, call: Call) -> Json:
        return self.turns[(call.turn or 0) - 1].message


class Claim(Journal):
    """A journal that one worker may write to, for as long as the run is its own."""

    def __init__(self, store: Store, run: Run, worker: str) -> None:
        super().__init__(store, run)
        self.worker = worker

    def commit(self, change: Callable[[Tx], T]) -> T:
        """Outlasts a full disk or a lock: the change may be the only trace of a write's result."""
        warned = False
        while True:
            try:
                return self.try_commit(change)
            except Unavailable as error:
                if not warned:  # Once: the log may be on the disk that is full.
                    log.warning("%s", error, extra={"run_id": self.run.id})
                warned = True
                gevent.sleep(1)

    def try_commit(self, change: Callable[[Tx], T]) -> T:
        with self.store.write() as tx:
            self.check(tx)
            return change(tx)

    def check(self, db: Reader) -> None:
        if db.value("SELECT worker FROM runs WHERE n = ?", self.run.n) != self.worker:
            raise LetGo


def call_id(run: int, turn: int, position: int) -> str:
    return f"call_{run}_{turn}_{position}"


def report(tx: Tx, run: Run, call_id: str, name: str, result: Result, budget: int, took_s: float = 0) -> None:
    """Closes a call. The event holds what the model is shown."""
    shown = fit(result.content, call_id, budget)
    if shown is not result.content:
        tx.execute("INSERT INTO results VALUES (?, ?, ?)", run.n, call_id, jsontext.dumps(result.content))
    data = {"tool_call_id": call_id, "name": name, "content": shown, "is_error": result.is_error}
    events.append(tx, run.id, "tool.result", data | {"duration_ms": round(took_s * 1000)})


def whole_result(db: Reader, run: Run, call_id: str) -> Json | None:
    """Of a call that was cut, in this run's conversation."""
    text = db.value(
        "SELECT content FROM results CROSS JOIN runs ON run = n WHERE conversation_id = ? AND call_id = ?",
        *(run.conversation_id, call_id),
    )
    return jsontext.loads(text) if text else None
