"""The stored cases: freeze a run, say what is expected of it, and keep every verdict current."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gevent
from gevent.lock import Semaphore

from baize import evidence, jsontext
from baize.access import audit
from baize.corpus import entries, redaction
from baize.corpus.entries import CaseFilter, Entry, Outcome, Summary
from baize.corpus.redaction import Redaction
from baize.errors import Conflict, Invalid, NotFound, TooLarge
from baize.evidence.case import Assertions, Case
from baize.evidence.packages import Package
from baize.evidence.scoring import score
from baize.evidence.verdict import Verdict
from baize.jsontext import Json
from baize.runs import run as runs
from baize.runs.setup import snapshot
from baize.store import events
from baize.store.database import Reader, Row, Store, Tx
from baize.store.pages import Page
from baize.store.stamps import new_id
from baize.tools import masking

MOST_BYTES = 16 * 2**20  # Of each of a case's fields, events and input snapshot.
MOST_NOTE = 4000
TITLE_LENGTH = 200
BATCH = 50


class Expectations(Assertions):
    """What a person may set on a case."""

    notes: str | None = None
    state_snapshot: Any = None
    stub_results: Json | None = None

    @staticmethod
    def among(request: "Expectations") -> "Expectations":
        """Without the other fields of a request."""
        given = request.given()
        return Expectations.read({key: given[key] for key in Expectations.model_fields if key in given})

    def given(self) -> Json:
        """Only the fields that were given, so that null can unset one."""
        return self.model_dump(mode="json", exclude_unset=True)


class Corpus:
    """`secrets` are blanked wherever they occur. They are named like variables of the environment."""

    def __init__(self, store: Store, mask_keys: Sequence[str], secrets: Mapping[str, str]) -> None:
        self._store = store
        self._mask_keys = mask_keys
        self._secrets = secrets
        # A key may be added to the configuration after a case was stored.
        self._on_read = Redaction(mask_keys)
        self._rescoring = Semaphore()

    def get(self, id: str) -> Package:
        """The whole case with its events, masked, as it is scored and exported."""
        return self._load(id, "input_snapshot")

    def packages(self, *, drafts: bool = False, inputs: bool = True) -> Iterator[Package]:
        """Oldest first, one in memory at a time. Scoring needs no `inputs`, which are the larger part."""
        last = 0
        query = "SELECT n, id FROM cases WHERE n > ? AND (? OR outcome != 'draft') ORDER BY n LIMIT ?"
        while rows := self._store.all(query, last, drafts, BATCH):
            last = rows[-1]["n"]
            for row in rows:
                gevent.sleep()
                try:
                    yield self.get(row["id"]) if inputs else self._load(row["id"])
                except NotFound:  # Deleted meanwhile.
                    continue

    def entry(self, id: str) -> Entry:
        self._rescore(self._store.all("SELECT id FROM cases WHERE id = ? AND rules != ?", id, self._rules))
        return entries.load(self._store, id)

    def search(self, wanted: CaseFilter, limit: int, cursor: str | None = None) -> Page[Entry]:
        self._catch_up()
        return entries.search(self._store, wanted, limit, cursor)

    def summary(self) -> Summary:
        self._catch_up()
        return entries.summary(self._store)

    def drafts(self) -> int:
        return int(self._store.value("SELECT count(*) FROM cases WHERE outcome = 'draft'"))

    def score(self, id: str) -> Verdict:
        """Raises Invalid (`not_scorable`) for a draft."""
        package = self._load(id)
        return score(package.case, package.events)

    def ingest(self, run_id: str, expected: Expectations, actor: str, *, replacing: bool = False) -> str:
        """The case's id. One that is replaced keeps its id and its calibration."""
        run = runs.load(self._store, run_id)
        if not run.ended:
            raise Conflict(f"The run {run.id} is still {run.status}. Add it once it has ended.", "not_ended")
        if run.source == runs.Source.EVAL:
            raise Invalid(f"{run.id} is itself an evaluation, with stubbed writes. Choose a real run.")
        earlier = entries.of_run(self._store, run.id)
        if earlier and not replacing:
            raise _ingested(run.id, earlier)
        fields = {
            "id": (id := earlier or new_id("case")),
            "input": run.input,
            "source_run_id": run.id,
            "run_status_at_ingest": run.status,
            "input_snapshot": jsontext.loads(jsontext.encode(snapshot(self._store, run))),
        }
        frozen = [jsontext.loads(event.to_json()) for event in events.of_run(self._store, run.id)]
        # Only the model's own messages still tell what the masked arguments were.
        asked = [jsontext.loads(text) for (text,) in self._store.all(_MESSAGES, run.n)]
        package = self.masked(Package(Case.read(expected.given() | fields), frozen, id), asked)
        with self._store.write() as tx:
            if (other := entries.of_run(tx, run.id)) not in (None, earlier):
                raise _ingested(run.id, other)
            self.put(tx, package)
            audit.record(tx, actor, "case.replaced" if earlier else "case.added", id, detail={"run": run.id})
        return id

    def update(self, id: str, changes: Json, actor: str, version: int | None = None) -> None:
        """None unsets a field. With `version`, a change that someone made since is not overwritten."""
        while True:
            seen, package = entries.load(self._store, id).version, self._load(id)
            if version not in (None, seen):
                raise Conflict("Someone changed this case after you opened it. Reload it, then edit again.")
            changed = Case.read(package.case.written() | changes)
            package = replace(package, case=self._on_write.case(changed))
            row, fields = self._row(package), _limited("the case", package.case.written())
            with self._store.write() as tx:
                if tx.execute(f"{_RESCORE}, version = version + 1 {_UNCHANGED}", *row, id, seen):
                    tx.execute(f"UPDATE case_contents SET fields = ? WHERE n = ({_N})", fields, id)
                    audit.record(tx, actor, "case.changed", id, detail={"fields": sorted(changes)})
                    return

    def calibrate(self, id: str, agree: bool | None, note: str, actor: str, seen: bool | None = None) -> None:
        """Stores the verdict that the person holds right, not the bare yes or no. None withdraws it.

        `seen` is whether the case passed on the page that they judged, which may be out of date.
        """
        if len(note) > MOST_NOTE:
            raise Invalid(f"note: at most {MOST_NOTE:,} characters.", field="note")
        ought = None if agree is None else (self.score(id).passed if seen is None else seen) == agree
        with self._store.write() as tx:
            if not tx.execute(
                "UPDATE cases SET ought = ?, judged_by = ?, judged_at = ?, judgement = ? WHERE id = ?",
                *(ought, actor, time.time(), "" if agree is None else note, id),
            ):
                raise NotFound("case", id)
            audit.record(tx, actor, "case.calibrated", id, detail={"agree": agree})

    def delete(self, id: str, actor: str) -> None:
        with self._store.write() as tx:
            if not tx.execute("DELETE FROM cases WHERE id = ?", id):
                raise NotFound("case", id)
            audit.record(tx, actor, "case.removed", id)

    def mask(self, content: Json) -> Json:
        masked: Json = self._on_write.mask(content)
        return masked

    def masked(self, package: Package, *related: Any) -> Package:
        """As it may be stored. `related` values are not stored, but may give a secret away."""
        case = package.case
        inputs = {key: part for key, part in (case.input_snapshot or {}).items() if key != "tools"}
        return self._on_write.knowing(case.input, inputs, package.events, *related).package(package)

    def put(self, tx: Tx, package: Package) -> None:
        """Stores a masked package under its id, in place of any case that has it."""
        fields = package.case.written()
        inputs = fields.pop("input_snapshot", None)
        parts = {"the case": fields, "events": package.events, "input_snapshot": inputs}
        contents = [_limited(*part) for part in parts.items()]
        # A person judged one run, and an import may bring another under the same id.
        tx.execute(
            "UPDATE cases SET ought = NULL WHERE id = ? AND NOT coalesce(run_id = ?, 0)"
            " AND (SELECT events FROM case_contents WHERE n = cases.n) != ?",
            *(package.id, package.case.source_run_id, contents[1]),
        )
        agent = (inputs or {}).get("agent_id")
        n = tx.value(
            "INSERT INTO cases (id, run_id, agent_id, created_at, title, protocol, rules, outcome, passed,"
            " codes) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id) DO UPDATE SET"
            " (run_id, agent_id, title, protocol, rules, outcome, passed, codes, version)"
            " = (?2, ?3, ?5, ?6, ?7, ?8, ?9, ?10, version + 1) RETURNING n",
            *(package.id, package.case.source_run_id, agent if isinstance(agent, str) else None),
            *(time.time(), *self._row(package)),
        )
        tx.execute("INSERT OR REPLACE INTO case_contents VALUES (?, ?, ?, ?)", n, *contents)

    @cached_property
    def _on_write(self) -> Redaction:
        return self._on_read.knowing(dict(self._secrets))

    @cached_property
    def _rules(self) -> str:
        """Taken from the source, so that no release can change a rule and forget to say so."""
        files = sorted(Path(evidence.__file__).parent.glob("*.py"))
        files += [Path(masking.__file__), Path(redaction.__file__)]
        return jsontext.digest([self._mask_keys, [file.read_text("utf-8") for file in files]])

    def _load(self, id: str, inputs: str = "'null'") -> Package:
        return self._on_read.package(_stored(self._store, id, inputs))

    def _row(self, package: Package) -> tuple[Any, ...]:
        case = package.case
        result = None if case.is_draft else package.scored()
        verdict = result and result.verdict
        title = " ".join((case.input or case.notes or "")[: 4 * TITLE_LENGTH].split())[:TITLE_LENGTH]
        outcome = result.outcome if result else Outcome.DRAFT
        passed, codes = (verdict.passed, " ".join(verdict.codes)) if verdict else (None, "")
        return title, case.protocol, self._rules, outcome, passed, codes

    def _catch_up(self) -> None:
        """After an upgrade the first reader scores every case again, between other requests."""
        stale = "SELECT count(*) FROM cases WHERE rules < ?1 OR rules > ?1"
        if not self._store.value(stale, self._rules):
            return
        with self._rescoring:
            last = 0
            query = "SELECT n, id FROM cases WHERE n > ? AND rules != ? ORDER BY n LIMIT ?"
            while rows := self._store.all(query, last, self._rules, BATCH):
                last = rows[-1]["n"]
                self._rescore(rows)

    def _rescore(self, rows: Sequence[Row]) -> None:
        scored = []
        for id in (row["id"] for row in rows):
            gevent.sleep()
            if not (seen := self._store.one("SELECT title, protocol, version FROM cases WHERE id = ?", id)):
                continue
            try:
                values = self._row(self._load(id))
            except Invalid:  # Today's rules refuse it, which must not take the whole list down.
                values = (seen["title"], seen["protocol"], self._rules, Outcome.ERROR, None, "")
            scored.append((*values, id, seen["version"]))
        if scored:
            with self._store.write() as tx:
                for values in scored:
                    tx.execute(f"{_RESCORE} {_UNCHANGED}", *values)


_MESSAGES = "SELECT message FROM turns WHERE run = ?"
_N = "SELECT n FROM cases WHERE id = ?"
_RESCORE = "UPDATE cases SET (title, protocol, rules, outcome, passed, codes) = (?, ?, ?, ?, ?, ?)"
_UNCHANGED = "WHERE id = ? AND version = ?"


def _stored(db: Reader, id: str, inputs: str) -> Package:
    row = db.one(f"SELECT fields, events, {inputs} FROM case_contents WHERE n = ({_N})", id)
    if not row:
        raise NotFound("case", id)
    fields, frozen, input_snapshot = map(jsontext.loads, row)
    return Package(Case.read(fields | {"input_snapshot": input_snapshot}, id), frozen, id)


def _limited(part: str, value: object) -> str:
    data = jsontext.encode(value)
    if len(data) > MOST_BYTES:
        raise TooLarge(f"{part}: at most {MOST_BYTES >> 20} MiB; this has {len(data) >> 20}.")
    return data.decode()


def _ingested(run_id: str, case_id: str | None) -> Conflict:
    return Conflict(f"The run {run_id} is already the case {case_id}. Edit that, or pass `replace`.")
