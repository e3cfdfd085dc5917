"""What each event adds to the tallies."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from baize import jsontext
from baize.runs.builtins import BUILT_IN
from baize.runs.run import Source, Status
from baize.store.database import Reader, Row

BOUNDS_S = (1, 10, 60, 300, 900, 3600, 4 * 3600, 86400, float("inf"))
UNKNOWN_TOOL = "(unknown)"  # A model can ask for any name.


class Name(StrEnum):
    """The comments say what labels each."""

    RUNS = "runs"  # The final status.
    DURATIONS = "durations"  # One of BOUNDS_S.
    DURATION_S = "duration_s"
    DECISIONS = "decisions"  # The decision, or `expired`.
    WAITS = "waits"  # One of BOUNDS_S.
    WAIT_S = "wait_s"
    WRITES = "writes"  # applied or failed.
    TOKENS = "tokens"  # prompt, completion or summary.
    CALLS = "calls"  # The tool, for this and the next two.
    CALL_ERRORS = "call_errors"
    CALL_S = "call_s"


@dataclass(frozen=True, slots=True)
class Stretch:
    """The part of the log that follows a cursor."""

    events: list[Row]  # Those that count.
    end: int  # The next cursor.
    more: bool


# A result can be long, so SQLite picks the few fields out.
COUNTED = f"""
SELECT type, at, ends, run_id, agent_id, source, created_at, tokens, writes_applied, writes_failed,
    CASE
        WHEN type = 'tool.result' THEN json_extract(data, '$.name', '$.is_error', '$.duration_ms')
        WHEN type = 'llm.usage' THEN json_extract(data, '$.prompt_tokens', '$.completion_tokens')
        WHEN type = 'context.compacted' THEN json_extract(data, '$.total_tokens', '$.none')
        WHEN type IN ('hitl.resumed', 'hitl.rejected') THEN json_extract(data, '$.decision', '$.approval_id')
    END AS facts
FROM events CROSS JOIN runs ON runs.id = run_id
WHERE events.id > ? AND events.id <= ? AND source != '{Source.EVAL}' AND (ends IS NOT NULL OR
    type IN ('tool.result', 'llm.usage', 'context.compacted', 'hitl.resumed', 'hitl.rejected'))
"""
# An edit issues a new card, but the wait began with the one that was edited.
ASKED_AT = """
SELECT min(card.created_at) FROM approvals AS decided JOIN approvals AS card USING (run_id, call_id, kind)
WHERE decided.id = ? AND (card.n = decided.n OR card.state = 'edited')
"""


def after(db: Reader, cursor: int, most: int) -> Stretch:
    count, end = db.all(
        "SELECT count(*), coalesce(max(id), ?1)"
        " FROM (SELECT id FROM events WHERE id > ?1 ORDER BY id LIMIT ?2)",
        *(cursor, most),
    )[0]
    return Stretch(db.all(COUNTED, cursor, end), end, count == most)


def amounts(db: Reader, event: Row) -> Iterator[tuple[Name, str, float]]:
    """Names, labels and how much."""
    match event["type"], jsontext.loads(event["facts"] or "[]"):
        case "tool.result", [name, is_error, duration_ms]:
            known = name in BUILT_IN or db.one("SELECT 1 FROM tools WHERE name = ?", name)
            tool = name if known else UNKNOWN_TOOL
            yield Name.CALLS, tool, 1
            yield Name.CALL_ERRORS, tool, bool(is_error)
            yield Name.CALL_S, tool, (duration_ms or 0) / 1000
        case "llm.usage", [prompt, completion]:
            yield Name.TOKENS, "prompt", prompt or 0
            yield Name.TOKENS, "completion", completion or 0
        case "context.compacted", [tokens, _]:
            yield Name.TOKENS, "summary", tokens or 0
        case _, [str() as decision, approval_id]:
            yield Name.DECISIONS, decision, 1
            if asked_at := db.value(ASKED_AT, approval_id):
                yield from _timed(Name.WAITS, Name.WAIT_S, event["at"] - asked_at)
    if status := event["ends"]:
        yield Name.RUNS, status, 1
        yield Name.WRITES, "applied", event["writes_applied"]
        yield Name.WRITES, "failed", event["writes_failed"]
        yield from _timed(Name.DURATIONS, Name.DURATION_S, event["at"] - event["created_at"])
        if status == Status.CANCELLED:
            expired = "SELECT count(*) FROM approvals WHERE run_id = ? AND state = 'expired'"
            yield Name.DECISIONS, "expired", db.value(expired, event["run_id"])


def _timed(buckets: Name, total: Name, seconds: float) -> Iterator[tuple[Name, str, float]]:
    yield buckets, str(next(bound for bound in BOUNDS_S if seconds <= bound)), 1
    yield total, "", max(seconds, 0)  # The clock may have been set back.
