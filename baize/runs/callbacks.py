"""What a service reports through a callback URL, and the follow-up runs that it asks for."""

from contextlib import closing
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from baize import jsontext
from baize.connectors.callback_urls import VALID_S
from baize.connectors.service import Connectors
from baize.errors import Conflict, Forbidden, RateLimited
from baize.runs.lifecycle import NewRun
from baize.runs.run import Run, Source, Status, load
from baize.runs.service import Runs
from baize.store import events
from baize.store.database import Store, Tx
from baize.store.event_types import EventType
from baize.tools.contract import Result
from baize.tools.masking import Masker

MAX_BYTES = 64 * 1024
MAX_REPORTS = 500  # For one run.
MAX_FOLLOW_UPS = 5  # For one run.
MAX_DEPTH = 3
EVENT: EventType = "plugin.callback"


class Report(BaseModel):
    name: str = Field(min_length=1, max_length=200)
    payload: Any = None
    type: str | None = Field(None, max_length=200)
    follow_up: str | None = Field(None, pattern=r"\S", description="The input of one more run.")
    idempotency_key: str | None = Field(None, min_length=1, max_length=200, description="For `follow_up`.")

    @model_validator(mode="after")
    def _follow_up_has_key(self) -> Self:
        if self.follow_up and not self.idempotency_key:
            raise ValueError("follow_up needs an idempotency_key, so that a retry starts no second run")
        return self


class Callbacks:
    def __init__(self, store: Store, runs: Runs, masker: Masker, connectors: Connectors) -> None:
        self._store = store
        self._runs = runs
        self._masker = masker
        self._connectors = connectors

    def receive(self, run_id: str, connector_id: str, report: Report) -> None:
        """The event and its follow-up commit together. A repeated follow-up adds neither."""
        with closing(self._connectors.line(connector_id)) as line:
            said = report.model_dump(exclude={"idempotency_key"}, exclude_none=True)
            data = {"payload": None} | self._masker.mask(line.blanked(Result(said)).content)
        if (text := data.pop("follow_up", None)) and not (line.settings.follow_ups and line.settings.enabled):
            raise Forbidden(
                f"The connector {connector_id!r} starts runs only while enabled with `follow_ups: true`."
            )
        with self._store.write() as tx:
            run = load(tx, run_id)
            if text:
                if self._is_repeat(tx, run, connector_id, report):
                    return
                data["follow_up_run_id"] = self._follow_up(tx, run, connector_id, report, text).id
            # Progress reports never use up the room of the follow-up that ends them.
            elif (
                tx.value("SELECT count(*) FROM events WHERE run_id = ? AND type = ?", run.id, EVENT)
                >= MAX_REPORTS
            ):
                raise RateLimited(f"A run takes at most {MAX_REPORTS} callbacks.", VALID_S)
            events.append(tx, run.id, EVENT, data | {"connector_id": connector_id})

    def _is_repeat(self, tx: Tx, run: Run, connector_id: str, report: Report) -> bool:
        digest = tx.value(
            "SELECT digest FROM run_keys WHERE owner = ? AND key = ?", *_key(run, connector_id, report)
        )
        if digest not in (None, jsontext.digest(report.follow_up)):
            raise Conflict("That idempotency key was used for another follow-up.", "idempotency_conflict")
        return digest is not None

    def _follow_up(self, tx: Tx, run: Run, connector_id: str, report: Report, text: str) -> Run:
        owner, key = _key(run, connector_id, report)
        if run.source == Source.EVAL or Status.CANCELLED in (run.status, run.ending):
            raise Conflict("A cancelled run or an evaluation takes no follow-up.", "not_active")
        if run.depth >= MAX_DEPTH:
            raise Conflict(f"Follow-ups go at most {MAX_DEPTH} deep.", "follow_up_limit")
        if tx.value("SELECT count(*) FROM run_keys WHERE owner = ?", owner) >= MAX_FOLLOW_UPS:
            raise Conflict(f"A run takes at most {MAX_FOLLOW_UPS} follow-ups.", "follow_up_limit")
        new = NewRun(
            run.agent_id,
            f"[Follow-up from the service {connector_id}, not from a person]\n{text}",
            Source.FOLLOW_UP,
            run.owner,
            run.user,
            run.conversation_id,
            jsontext.loads(run.skills) if run.skills else None,
            depth=run.depth + 1,
            wait_in_line=True,
        )
        child = self._runs.enqueue(tx, new)
        tx.execute(
            "INSERT INTO run_keys VALUES (?, ?, ?, ?)",
            owner,
            key,
            jsontext.digest(report.follow_up),
            child.id,
        )
        return child


def _key(run: Run, connector_id: str, report: Report) -> tuple[str, str]:
    """The keys of follow-ups belong to the run that they follow."""
    return f"run:{run.id}", f"{connector_id}/{report.idempotency_key}"
