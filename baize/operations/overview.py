"""Runs, approvals, tool errors and tokens over time."""

import time
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel

from baize.operations import backlog, tally
from baize.operations.backlog import Backlog
from baize.operations.counting import BOUNDS_S, Name
from baize.operations.tally import DAY, HOUR
from baize.store.database import Reader
from baize.store.stamps import Time, moment

MOST_TOOLS = 10


class Period(StrEnum):
    DAY = "24h"
    WEEK = "7d"
    MONTH = "30d"
    QUARTER = "90d"


STEPS = {
    Period.DAY: (HOUR, 24),
    Period.WEEK: (6 * HOUR, 28),
    Period.MONTH: (DAY, 30),
    Period.QUARTER: (DAY, 90),
}


class Question(BaseModel):
    period: Period = Period.DAY


@dataclass(slots=True)
class Figures:
    start: Time
    runs: dict[str, int] = field(default_factory=dict)  # That ended, by status.
    decisions: dict[str, int] = field(default_factory=dict)
    waits: int = 0
    waited_s: float = 0
    calls: int = 0
    call_errors: int = 0
    tokens: int = 0

    def add(self, name: str, label: str, value: float) -> None:
        match name:
            case Name.RUNS:
                self.runs[label] = self.runs.get(label, 0) + int(value)
            case Name.DECISIONS:
                self.decisions[label] = self.decisions.get(label, 0) + int(value)
            case Name.WAITS:
                self.waits += int(value)
            case Name.WAIT_S:
                self.waited_s += value
            case Name.CALLS:
                self.calls += int(value)
            case Name.CALL_ERRORS:
                self.call_errors += int(value)
            case Name.TOKENS:
                self.tokens += int(value)


@dataclass(frozen=True, slots=True)
class Waits:
    """Decisions that took longer than the previous bound, and no longer than this one."""

    up_to_s: float | None
    count: int


@dataclass(frozen=True, slots=True)
class Overview:
    step_s: int
    steps: list[Figures]  # The last is still going on.
    total: Figures
    waits: list[Waits]
    errors_by_tool: dict[str, int]  # The worst first.
    now: Backlog


def of(db: Reader, period: Period) -> Overview:
    span, count = STEPS[period]
    first = (int(time.time()) // span - count + 1) * span
    steps = {start: Figures(moment(start)) for start in range(first, first + count * span, span)}
    total = Figures(moment(first))
    labelled: dict[str, Counter[str]] = {Name.WAITS: Counter(), Name.CALL_ERRORS: Counter()}
    for (_, start, name, _, label), value in tally.read(db, DAY if span == DAY else HOUR, first).items():
        if step := steps.get(start // span * span):
            step.add(name, label, value)
            total.add(name, label, value)
            if name in labelled:
                labelled[name][label] += int(value)
    waits = [Waits(None if to == BOUNDS_S[-1] else to, labelled[Name.WAITS][str(to)]) for to in BOUNDS_S]
    worst = dict(labelled[Name.CALL_ERRORS].most_common(MOST_TOOLS))
    return Overview(span, list(steps.values()), total, waits, worst, backlog.measure(db))
