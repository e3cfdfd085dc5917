"""Replays that a server runs in the background, and their stored reports."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, cached_property

import gevent
from gevent.pool import Group
from pydantic import TypeAdapter

from baize import jsontext
from baize.access import audit
from baize.corpus.draft import Draft
from baize.corpus.replay.bench import Bench, Entry, Match, Played
from baize.corpus.replay.candidate import Candidate
from baize.corpus.replay.comparison import Change, Comparison
from baize.corpus.replay.job import Job, Replay, State, label_of
from baize.corpus.replay.report import Totals
from baize.corpus.replay.selection import evaluation, stored, stored_ids
from baize.corpus.service import Corpus
from baize.errors import Conflict, Invalid, NotFound, RateLimited, Refusal, Unavailable
from baize.evidence.packages import Package, package_of
from baize.runs.workers import Worker
from baize.skills.pack import Pack
from baize.store import pages
from baize.store.database import Row
from baize.store.pages import Page
from baize.store.stamps import moment, new_id

MOST_RUNNING = 2  # Over all workers.
KEPT_REPORTS = 50
TICK_S = 0.25
STOPPED = "The service stopped before this finished. The cases below had been played by then."
log = logging.getLogger(__name__)


@cache
def _comparison() -> TypeAdapter[Comparison]:
    return TypeAdapter(Comparison)


class Replays:
    def __init__(self, bench: Bench, corpus: Corpus) -> None:
        self.bench = bench
        self._store = bench.store
        self._corpus = corpus
        self._running = Group()

    def start(self, replay: Replay, user: str, eval_yaml: str | None = None) -> Job:
        """`eval_yaml` goes with a draft, and is kept for when that is installed."""
        # A misspelt name would give a green report that tests nothing.
        if unknown := replay.tool_descriptions.keys() - self.bench.registry.catalog().tools.keys():
            raise Invalid(f"There is no tool {min(unknown)!r} to describe. Check its name.", field="tool")
        ids = stored_ids(self._store, replay.case_ids, replay.of_agent)
        return self._start(replay, stored(self._corpus, ids), len(ids), user, None, eval_yaml)

    def evaluate(self, pack: Pack, case_ids: Sequence[str] | None, candidate: Candidate, user: str) -> Job:
        candidate, cases = evaluation(pack, case_ids, candidate)
        return self._start(candidate, cases, len(cases), user, pack.skill.id, pack.eval_yaml)

    def get(self, id: str) -> Job:
        if row := self._store.one(f"{_SELECT} WHERE id = ?", id):
            return self._job(row)
        raise NotFound("replay", id)

    def wait(self, id: str, seconds: float) -> Job:
        deadline = time.monotonic() + seconds
        while (job := self.get(id)).state is State.RUNNING and time.monotonic() < deadline:
            gevent.sleep(TICK_S)
        return job

    def search(self, limit: int, cursor: str | None = None, skill_id: str | None = None) -> Page[Job]:
        return pages.page(self._store, _SELECT, "n", {"skill_id = ?": skill_id}, self._job, limit, cursor)

    def request(self, id: str) -> tuple[Replay, str | None]:
        """What was asked for, and the EVAL.yaml that came with it."""
        if row := self._store.one("SELECT request, eval_yaml FROM replays WHERE id = ?", id):
            return Replay.model_validate_json(row[0]), row[1]
        raise NotFound("replay", id)

    def draft(self, id: str) -> Draft:
        """The last of the drafts that it was started with."""
        replay, eval_yaml = self.request(id)
        if not replay.drafts:
            raise NotFound("draft", id)
        return Draft([*replay.drafted()][-1], replay.drafts[-1], eval_yaml, replay.of_agent, [])

    def totals(self, id: str) -> Totals:
        return Totals.of([one for _, one in self.results(id, timelines=False)])

    def results(self, id: str, *, timelines: bool = True) -> Iterator[tuple[int, Comparison]]:
        """In the order of the cases."""
        last, columns = -1, "position, summary" + ", timeline" * timelines
        query = f"SELECT {columns} {_RESULTS} AND position > ? ORDER BY position LIMIT 100"
        while rows := self._store.all(query, id, last):
            last = rows[-1]["position"]
            yield from ((row["position"], _compared(*row[1:])) for row in rows)
            gevent.sleep()

    def worst_first(
        self, job: Job, only: Change | None, limit: int, cursor: str | None
    ) -> Page[tuple[int, Comparison]]:
        """Without their timelines."""
        query = f"SELECT position, summary {_RESULTS} AND change = ? ORDER BY position LIMIT ? OFFSET ?"
        start = skip = pages.position(cursor) or 0
        rows: list[Row] = []
        for change in [only] if only else job.changes:
            rows += self._store.all(query, job.id, change, limit + 1 - len(rows), skip)
            skip = max(skip - job.changes.get(change, 0), 0)
        items = [(position, _compared(summary)) for position, summary in rows[:limit]]
        return Page(items, str(start + limit) if len(rows) > limit else None)

    def result(self, id: str, position: int) -> Comparison:
        return _compared(*self._result(id, position, "summary, timeline"))

    def failure(self, id: str, position: int) -> Package:
        """The case, with the events of the candidate's failing run."""
        if not (text := self._result(id, position, "failure")[0]):
            raise Conflict("The candidate did not fail this case, so there is nothing to draft a skill from.")
        return package_of(jsontext.loads(text), id)

    def cancel(self, id: str, user: str) -> Job:
        if self.get(id).state is not State.RUNNING:
            raise Conflict("This replay has ended already.", "not_active")
        self._end(id, State.CANCELLED, f"{user} cancelled it. The cases below had been played by then.")
        return self.get(id)

    def stop(self) -> None:
        """Before the dispatcher stops, whose abandoned runs would otherwise be scored."""
        self._running.kill()

    def close(self) -> None:
        if "_worker" in vars(self):
            self._worker.close()

    @cached_property
    def _worker(self) -> Worker:
        return Worker(self._store.path.with_name("workers"))

    def _start(
        self,
        candidate: Candidate,
        entries: Iterable[Entry],
        total: int,
        user: str,
        skill_id: str | None,
        eval_yaml: str | None,
    ) -> Job:
        match, id, worker = self.bench.match(candidate, user), new_id("replay"), self._worker
        label = label_of(candidate, skill_id)
        self._forget_old()
        with self._store.write() as tx:
            holders = tx.all("SELECT worker FROM replays WHERE state = 'running'")
            if sum(worker.is_alive(row[0]) for row in holders) >= MOST_RUNNING:
                raise RateLimited(f"{MOST_RUNNING} replays are in progress. Wait for one, or cancel it.", 10)
            tx.execute(
                "INSERT INTO replays (id, skill_id, label, user, state, worker, total, created_at, request,"
                " eval_yaml) VALUES (?, ?, ?, ?, 'running', ?, ?, ?, ?, ?)",
                *(id, skill_id, label, user, worker.id, total, time.time()),
                *(candidate.model_dump_json(), eval_yaml),
            )
            detail = {"label": label, "cases": total, "live_reads": candidate.live_reads}
            audit.record(tx, user, "replay.started", id, detail=detail)
        self._running.spawn(self._supervise, id, match, entries)
        return self.get(id)

    def _supervise(self, id: str, match: Match, entries: Iterable[Entry]) -> None:
        """A cancel may come through any worker."""
        work = gevent.spawn(self._work, id, match, entries)
        state, error = State.INTERRUPTED, STOPPED
        try:
            while not work.ready() and self._store.value(_STATE, id) == State.RUNNING:
                work.join(TICK_S)
            if work.ready():
                state, error = (State.INTERRUPTED, work.value) if work.value else (State.FINISHED, "")
        finally:
            work.kill()
            self._end(id, state, error)

    def _work(self, id: str, match: Match, entries: Iterable[Entry]) -> str | None:
        """Why it could not finish."""
        try:
            with closing(match.play(entries)) as finished:
                for position, played in finished:
                    self._keep(id, position, played)
        except Refusal as refusal:
            return refusal.message
        except Exception:
            log.exception("A replay failed unexpectedly")
            return "An internal error stopped it. The log has the details."
        return None

    def _keep(self, id: str, position: int, played: Played) -> None:
        one, failure = played.comparison, None
        if played.worst:
            worst = self._corpus.masked(played.worst)
            failure = jsontext.dumps({"case": worst.case.written(), "events": worst.events})
        parts = jsontext.dumps(replace(one, timeline=[])), jsontext.dumps(one.timeline), failure
        with self._store.write() as tx:
            tx.execute(
                "INSERT INTO replay_results SELECT n, ?, ?, ?, ?, ? FROM replays"
                " WHERE id = ? AND state = 'running'",
                *(position, one.change, *parts, id),
            )

    def _end(self, id: str, state: State, error: str) -> None:
        for _ in range(3):  # Left as running, it would hold its place until this worker has gone.
            with suppress(Unavailable):
                with self._store.write() as tx:
                    tx.execute(
                        "UPDATE replays SET state = ?, error = ?, ended_at = ?"
                        " WHERE id = ? AND state = 'running'",
                        *(state, error or None, time.time(), id),
                    )
                return

    def _forget_old(self) -> None:
        for row in self._store.all(f"{_SELECT} ORDER BY n DESC LIMIT 10 OFFSET ?", KEPT_REPORTS - 1):
            more = self._job(row).state is not State.RUNNING
            while more:
                with self._store.write() as tx:
                    if not (more := bool(tx.execute(_DELETE_SOME, row["n"]))):
                        tx.execute("DELETE FROM replays WHERE n = ?", row["n"])

    def _result(self, id: str, position: int, columns: str) -> Row:
        if position < 2**31 and (
            row := self._store.one(f"SELECT {columns} {_RESULTS} AND position = ?", id, position)
        ):
            return row
        raise NotFound("result", f"{id}/{position}")

    def _job(self, row: Row) -> Job:
        state, error = State(row["state"]), row["error"]
        if state is State.RUNNING and not self._worker.is_alive(row["worker"]):
            state, error = State.INTERRUPTED, STOPPED
        counted = "SELECT change, count(*) FROM replay_results WHERE replay = ? GROUP BY change"
        counts = {found[0]: found[1] for found in self._store.all(counted, row["n"])}
        return Job(
            row["id"],
            row["skill_id"],
            row["label"],
            row["user"],
            state,
            error,
            sum(counts.values()),
            row["total"],
            {change: counts[change] for change in Change if change in counts},
            moment(row["created_at"]),
            moment(row["ended_at"]) if row["ended_at"] else None,
        )


_SELECT = (
    "SELECT n, id, skill_id, label, user, state, error, worker, total, created_at, ended_at FROM replays"
)
_DELETE_SOME = (
    "DELETE FROM replay_results WHERE rowid IN (SELECT rowid FROM replay_results WHERE replay = ? LIMIT 200)"
)
_STATE = "SELECT state FROM replays WHERE id = ?"
_RESULTS = "FROM replay_results WHERE replay = (SELECT n FROM replays WHERE id = ?)"


def _compared(summary: str, timeline: str = "[]") -> Comparison:
    return _comparison().validate_python(jsontext.loads(summary) | {"timeline": jsontext.loads(timeline)})
