"""A replay's results as text, JSON, JUnit XML and Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from baize import jsontext
from baize.corpus.replay.alignment import Step
from baize.corpus.replay.comparison import Change, Comparison, Side
from baize.evidence import report as scorer
from baize.evidence.matcher import shown
from baize.jsontext import Json

Format = Literal["text", "json", "junit", "markdown"]
COLUMN = 56


@dataclass(frozen=True, slots=True)
class Totals:
    """`pass_k` is the share of the cases that were played whose trials all passed."""

    changes: dict[Change, int]
    trials: int
    pass_k: float | None
    flaky: int
    tokens: int
    baseline_tokens: int

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> "Totals":
        counts = Counter(one.change for one in comparisons)
        played = [one for one in comparisons if one.trials]
        return cls(
            {change: counts[change] for change in Change if counts[change]},
            max((one.trials for one in played), default=1),
            sum(one.passes == one.trials for one in played) / len(played) if played else None,
            sum(one.flaky for one in played),
            sum(one.tokens for one in played),
            sum(one.baseline.tokens or 0 for one in played if one.baseline),
        )

    def __str__(self) -> str:
        parts = [", ".join(f"{count} {change}" for change, count in self.changes.items()) or "No cases"]
        if self.trials > 1 and self.pass_k is not None:
            parts.append(f"pass^{self.trials} {self.pass_k:.1%}, {self.flaky} flaky")
        before = f" (baseline, one trial: {self.baseline_tokens:,})" if self.baseline_tokens else ""
        return "; ".join([*parts, f"{self.tokens:,} tokens{before}"])


def written(one: Comparison) -> Json:
    """The scorer's result for the candidate, with what a replay adds."""
    if not one.candidate:
        return one.result().written()
    candidate = _side(one.candidate)
    return {
        "id": one.id,
        **candidate,
        "notes": [*candidate["notes"], *one.remarks],
        "change": one.change,
        "baseline": _side(one.baseline) if one.baseline else None,
        "trials": one.trials,
        "passes": one.passes,
        "flaky": one.flaky,
        "tokens": one.tokens,
        "timeline": one.timeline,
    }


def render(comparisons: Sequence[Comparison], form: str) -> str:
    totals, results = Totals.of(comparisons), [one.result() for one in comparisons]
    if form == "json":
        whole = scorer.summary(results) | {"results": [*map(written, comparisons)], "totals": totals}
        return jsontext.dumps(whole, indent=2)
    if form == "text":
        lines = (line for one in comparisons for line in _lines(one))
        return "\n".join([*map(scorer.printable, lines), str(totals)])
    report = scorer.render(results, form)
    return f"**{totals}**\n{report.partition(chr(10))[2]}" if form == "markdown" else report


def _side(side: Side) -> Json:
    return side.verdict.written() | {"run_id": side.run_id, "tokens": side.tokens}


def _lines(one: Comparison) -> Iterator[str]:
    sides = (", ".join(side.verdict.codes) or "pass" for side in (one.baseline, one.candidate) if side)
    trials = f"{one.passes}/{one.trials} trials" if one.trials > 1 else ""
    unchecked = "".join(f"{code} unchecked" for code, _ in one.candidate.unchecked) if one.candidate else ""
    marks = (" -> ".join(sides), unchecked, trials, "flaky" * one.flaky, one.title and shown(one.title))
    yield "  ".join(filter(None, (f"{one.change.upper():12}", one.id, *marks)))
    if one.change in (Change.UNCHANGED, Change.PASSED) and not one.flaky:
        return
    yield from (
        f"    {note}" for note in (*(one.candidate.verdict.notes if one.candidate else ()), *one.remarks)
    )
    if not one.baseline:
        yield from (f"      {_cell(row.candidate)}" for row in one.timeline)
        return
    yield f"      {'baseline':{COLUMN}}  candidate"
    for row in one.timeline:
        mark = " " if row.same else "*"
        yield f"    {mark} {_cell(row.baseline):{COLUMN}}  {_cell(row.candidate)}".rstrip()


def _cell(step: Step | None) -> str:
    if not step:
        return ""
    marks = "".join(f" [{mark}]" for mark in (step.outcome, *step.codes) if mark != "ok")
    said = f"{step.tool} {shown(step.arguments)}" if step.tool else f"reply: {' '.join(step.text.split())}"
    room = max(COLUMN - len(marks), 12)
    return (said if len(said) <= room else f"{said[: room - 3]}...") + marks
