"""A case's row: its verdict in brief, and what a person made of it."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, Field

from baize.errors import NotFound
from baize.evidence.case import Code
from baize.store.database import Reader, Row
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment


class Outcome(StrEnum):
    """A known-bad run with exactly its codes passes, as in the offline report."""

    DRAFT = "draft"
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Calibration:
    """`agree` sets the person's verdict against today's, and is None while the case has none."""

    ought_to_pass: bool
    agree: bool | None
    note: str
    user: str
    at: Time


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    source_run_id: str | None
    agent_id: str | None
    title: str
    protocol: str | None
    outcome: Outcome
    codes: list[Code]
    calibration: Calibration | None
    created_at: Time
    version: int


class CaseFilter(BaseModel):
    outcome: Outcome | None = None
    code: Code | None = None
    disputed: bool = Field(False, description="Only cases whose verdict a person disagrees with.")
    source_run_id: str | None = None
    q: str | None = Field(None, max_length=200, description="Part of the id or of the input's start.")


@dataclass(frozen=True, slots=True)
class Summary:
    """The rates are null while there is nothing to count. `codes` counts failing cases."""

    case_count: int
    draft_count: int
    scored_count: int
    passed_count: int
    failed_count: int
    error_count: int
    pass_rate: float | None
    codes: dict[Code, int]
    calibrated_count: int
    agree_count: int
    disagree_count: int
    agreement_rate: float | None


def load(db: Reader, id: str) -> Entry:
    if row := db.one("SELECT * FROM cases WHERE id = ?", id):
        return _entry(row)
    raise NotFound("case", id)


def of_run(db: Reader, run_id: str) -> str | None:
    """The id of the case that holds this run."""
    id: str | None = db.value("SELECT id FROM cases WHERE run_id = ? ORDER BY n LIMIT 1", run_id)
    return id


def has_run(db: Reader, entry: Entry) -> bool:
    return bool(db.one("SELECT 1 FROM runs WHERE id = ?", entry.source_run_id))


def search(db: Reader, wanted: CaseFilter, limit: int, cursor: str | None) -> Page[Entry]:
    filters = {
        "outcome = ?": wanted.outcome,
        "instr(' ' || codes || ' ', ?)": wanted.code and f" {wanted.code} ",
        "passed != ought AND ?": wanted.disputed or None,
        "run_id = ?": wanted.source_run_id,
        "instr(lower(id || ' ' || title), lower(?))": wanted.q,
    }
    return page(db, "SELECT * FROM cases", "n", filters, _entry, limit, cursor)


def summary(db: Reader) -> Summary:
    outcomes, codes, agreed = Counter[str](), Counter[str](), Counter[bool]()
    groups = "outcome, codes, passed, ought"
    for outcome, fired, passed, ought, count in db.all(
        f"SELECT {groups}, count(*) FROM cases GROUP BY {groups}"
    ):
        outcomes[outcome] += count
        if outcome == Outcome.FAIL:
            codes.update(dict.fromkeys(fired.split(), count))
        if passed is not None and ought is not None:
            agreed[passed == ought] += count
    scored = outcomes[Outcome.PASS] + outcomes[Outcome.FAIL]
    return Summary(
        case_count=outcomes.total(),
        draft_count=outcomes[Outcome.DRAFT],
        scored_count=scored,
        passed_count=outcomes[Outcome.PASS],
        failed_count=outcomes[Outcome.FAIL],
        error_count=outcomes[Outcome.ERROR],
        pass_rate=outcomes[Outcome.PASS] / scored if scored else None,
        codes={Code(code): count for code, count in codes.most_common()},
        calibrated_count=agreed.total(),
        agree_count=agreed[True],
        disagree_count=agreed[False],
        agreement_rate=agreed[True] / agreed.total() if agreed else None,
    )


def _entry(row: Row) -> Entry:
    calibration = None
    if (ought := row["ought"]) is not None:
        agree = None if row["passed"] is None else row["passed"] == ought
        at = moment(row["judged_at"])
        calibration = Calibration(bool(ought), agree, row["judgement"], row["judged_by"], at)
    return Entry(
        id=row["id"],
        source_run_id=row["run_id"],
        agent_id=row["agent_id"],
        title=row["title"],
        protocol=row["protocol"],
        outcome=Outcome(row["outcome"]),
        codes=[Code(code) for code in row["codes"].split()],
        calibration=calibration,
        created_at=moment(row["created_at"]),
        version=row["version"],
    )
