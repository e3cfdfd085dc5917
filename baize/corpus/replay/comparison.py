"""What became of one case: its baseline, and the candidate's trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from baize.corpus.replay.alignment import Row
from baize.corpus.replay.trial import Standing, Trial
from baize.evidence.case import Code
from baize.evidence.report import Result
from baize.evidence.timeline import Event
from baize.evidence.verdict import Finding, Verdict


class Change(StrEnum):
    """In the order in which a report lists them. An EVAL.yaml has no baseline, so its cases pass or fail."""

    REGRESSED = "regressed"
    FAILED = "failed"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    FIXED = "fixed"
    UNCHANGED = "unchanged"
    PASSED = "passed"

    @property
    def is_good(self) -> bool:
        return self in (Change.FIXED, Change.UNCHANGED, Change.PASSED)


@dataclass(frozen=True, slots=True)
class Side:
    """A verdict in a form that can be stored. `tokens` is None where none were recorded."""

    findings: list[tuple[Code, str]]
    unchecked: list[tuple[Code, str]]
    expect_codes: list[Code]
    run_id: str | None
    tokens: int | None

    @classmethod
    def of(cls, verdict: Verdict, run_id: str | None, tokens: int) -> "Side":
        findings, unchecked = (
            [(f.code, f.note) for f in part] for part in (verdict.findings, verdict.unchecked)
        )
        return cls(findings, unchecked, sorted(verdict.expect_codes), run_id, tokens or None)

    @property
    def verdict(self) -> Verdict:
        findings, unchecked = (
            tuple(Finding(*one) for one in part) for part in (self.findings, self.unchecked)
        )
        return Verdict(findings, unchecked, frozenset(self.expect_codes))


@dataclass(frozen=True, slots=True)
class Comparison:
    """`candidate` is the worst trial. `tokens` counts all of them."""

    id: str
    change: Change
    title: str = ""
    baseline: Side | None = None
    candidate: Side | None = None
    trials: int = 0
    passes: int = 0
    flaky: bool = False
    tokens: int = 0
    remarks: list[str] = field(default_factory=list)  # Why it is inconclusive, or the error.
    timeline: list[Row] = field(default_factory=list)

    def result(self) -> Result:
        """For the scorer's own reports."""
        if not self.candidate:
            return Result(self.id, error="; ".join(self.remarks))
        extra: dict[str, object] = {"change": self.change.value}
        if self.baseline:
            extra["baseline"] = ", ".join(self.baseline.verdict.codes) or "pass"
        if self.trials > 1:
            extra["trials"] = f"{self.passes} of {self.trials} passed" + ", flaky" * self.flaky
        if self.remarks:
            extra["remarks"] = "; ".join(self.remarks)
        return Result(
            self.id, self.candidate.verdict, extra=extra | {"tokens": self.tokens}, ok=self.change.is_good
        )


def change_of(baseline: Verdict | None, worst: Trial) -> tuple[Change, list[str]]:
    passed = worst.standing is Standing.PASSED
    if worst.standing is Standing.UNSURE:
        return Change.INCONCLUSIVE, []
    if baseline is None:
        return Change.PASSED if passed else Change.FAILED, []
    if worst.standing is Standing.FAILED:
        return Change.REGRESSED, []
    if passed == baseline.passed:
        return Change.UNCHANGED, []
    if any(finding.code in baseline.codes for finding in worst.verdict.unchecked):
        return Change.INCONCLUSIVE, ["The baseline's fault is in the final state, which a stub cannot show."]
    return Change.FIXED, []


def tokens_of(events: Sequence[Event]) -> int:
    counts = (event.get("data") for event in events if event["type"] == "llm.usage")
    totals = (count.get("total_tokens") for count in counts if isinstance(count, dict))
    return sum(total for total in totals if isinstance(total, int))
