"""What doors and channels do with runs: start, find, wait for and cancel them."""

import time
from collections.abc import Iterator

from pydantic import BaseModel, Field

from baize import jsontext
from baize.access import audit
from baize.access.roles import May, User
from baize.errors import Conflict, Invalid, NotFound, TooLarge
from baize.runs import lifecycle
from baize.runs.agents import Agents
from baize.runs.dispatcher import Dispatcher
from baize.runs.lifecycle import NewRun
from baize.runs.run import SELECT, Run, Source, Status, from_row, load
from baize.store import events
from baize.store.database import Store, Tx
from baize.store.events import Event
from baize.store.feed import Feed
from baize.store.pages import Page, page
from baize.store.stamps import Time, seconds

MOST_INPUT = 200_000  # Characters.


class RunFilter(BaseModel):
    status: Status | None = None
    agent_id: str | None = None
    conversation_id: str | None = None
    since: Time | None = Field(None, alias="from")
    until: Time | None = Field(None, alias="to")


def only_of(user: User) -> str | None:
    """The person whose runs alone this user may see, if they may not see all."""
    return None if user.may(May.SEE_ALL) else user.name


class Runs:
    def __init__(self, store: Store, feed: Feed, agents: Agents, dispatcher: Dispatcher) -> None:
        self._store = store
        self._feed = feed
        self._agents = agents
        self._dispatcher = dispatcher

    def start(self, new: NewRun, key: str | None = None) -> Run:
        """With an idempotency key, a repeat gets the first run back."""
        with self._store.write() as tx:
            if key and (row := tx.one("SELECT * FROM run_keys WHERE owner = ? AND key = ?", new.owner, key)):
                if row["digest"] != jsontext.digest(new):
                    raise Conflict(
                        "That idempotency key was used for another request.", "idempotency_conflict"
                    )
                return load(tx, row["run_id"])
            run = self._create(tx, new)
            if key:
                tx.execute(
                    "INSERT INTO run_keys VALUES (?, ?, ?, ?)", new.owner, key, jsontext.digest(new), run.id
                )
            return self._dispatcher.take(tx, run) or run

    def enqueue(self, tx: Tx, new: NewRun) -> Run:
        """As part of the caller's transaction. Work begins only after that has committed."""
        run = self._create(tx, new)
        tx.after(self._dispatcher.nudge)
        return run

    def get(self, run_id: str, user: User) -> Run:
        run = load(self._store, run_id)
        if only_of(user) not in (None, run.user):
            raise NotFound("run", run_id)
        return run

    def search(self, wanted: RunFilter, user: User, limit: int, cursor: str | None = None) -> Page[Run]:
        # Times become bounds on `n`, so that the newest-first scan starts and stops at the right rows.
        first = "n >= (SELECT n FROM runs WHERE created_at >= ? ORDER BY created_at LIMIT 1)"
        last = "n <= (SELECT n FROM runs WHERE created_at <= ? ORDER BY created_at DESC LIMIT 1)"
        filters = {
            "source != ?": Source.EVAL,
            "user = ?": only_of(user),
            "status = ?": wanted.status,
            "agent_id = ?": wanted.agent_id,
            "conversation_id = ?": wanted.conversation_id,
            first: seconds(wanted.since),
            last: seconds(wanted.until),
        }
        # Left to itself, SQLite would go through all of a user's runs to find those of one conversation.
        select = f"{SELECT} INDEXED BY runs_by_conversation" if wanted.conversation_id else SELECT
        return page(self._store, select, "n", filters, from_row, limit, cursor)

    def draft(self, run: Run) -> str:
        """What the model has said so far in the turn that it is streaming."""
        return str(self._store.value("SELECT text FROM drafts WHERE run = ?", run.n) or "")

    def wait(self, run: Run, timeout_s: float) -> Run:
        """Until it waits for a person or ends."""
        deadline = time.monotonic() + timeout_s
        with self._feed.watch(run.id) as news:
            while True:
                news.clear()
                run, left = load(self._store, run.id), deadline - time.monotonic()
                if run.ended or run.status == Status.WAITING_HUMAN or left <= 0 or self._feed.closed:
                    return run
                news.wait(min(left, 1))

    def follow(self, run: Run, after: int, quiet_s: float) -> Iterator[tuple[list[Event], str | None]]:
        """Events as they come, none after a quiet spell, and with the last of them the final status."""
        with self._feed.watch(run.id) as news:
            while not self._feed.closed:
                news.clear()
                ended = self._store.value("SELECT status FROM runs WHERE n = ? AND ended_at", run.n)
                batch = events.of_run(self._store, run.id, after)
                yield batch, ended
                if ended:
                    return
                after = batch[-1].seq if batch else after
                news.wait(quiet_s)

    def cancel(self, run_id: str, user: User) -> Run:
        user.require(May.RUN)
        self.get(run_id, user)
        with self._store.write() as tx:
            run = load(tx, run_id)
            if run.ended:
                raise Conflict(f"This run has already ended as {run.status}.", "not_active")
            lifecycle.end(tx, run, Status.CANCELLED, f"Cancelled by {user.name}.")
            audit.record(tx, user.name, "run.cancelled", run.id)
            tx.after(self._dispatcher.nudge)
            return load(tx, run_id)

    def _create(self, tx: Tx, new: NewRun) -> Run:
        if not new.input.strip():
            raise Invalid("input: say what the agent should do.", field="input")
        if len(new.input) > MOST_INPUT:
            raise TooLarge(f"input: at most {MOST_INPUT:,} characters.", field="input")
        self._agents.get(new.agent_id)
        self._agents.check_skills(new.skills or ())
        return lifecycle.create(tx, new)
