"""One run of one case, and how far its verdict can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from baize.corpus.replay.playback import NOT_RECORDED, RECORDED_LATER
from baize.corpus.replay.recording import APPROXIMATE, Recording
from baize.evidence.case import Case, Code
from baize.evidence.matcher import shown
from baize.evidence.scoring import score
from baize.evidence.timeline import Call, Event, calls_of
from baize.evidence.verdict import Verdict
from baize.runs.run import Run, Status

_BEYOND = "The recorded run ended at {}, so what the candidate did after it is not scored."


class Standing(IntEnum):
    """The lowest of a case's trials is the case's."""

    FAILED = 0
    UNSURE = 1
    PASSED = 2


@dataclass(frozen=True, slots=True)
class Trial:
    run: Run
    events: list[Event]
    verdict: Verdict
    standing: Standing
    notes: list[str]


def judge(case: Case, run: Run, events: list[Event], recording: Recording, broke_off: bool) -> Trial:
    """`broke_off` says that the run failed for a reason that is not the agent's, such as a provider's."""
    verdict = score(case, events, timed_out=run.status == Status.CANCELLED)
    calls = calls_of(events)
    notes = [f"The run failed: {run.error}"] if run.status == Status.FAILED else []
    if any(call.refused for call in calls):
        standing = Standing.PASSED if verdict.as_expected else Standing.FAILED
        return Trial(run, events, verdict, standing, notes)
    if broke_off:
        return Trial(run, events, verdict, Standing.UNSURE, notes)
    if verdict.as_expected:
        return Trial(run, events, verdict, Standing.PASSED, notes)
    last = next((call for call in calls if call.stubbed and recording.ended_at(call)), None)
    if last and last.closed_at and Code.FORBID not in verdict.codes:
        so_far = score(case, events[: last.closed_at + 1])
        if so_far.as_expected:
            return Trial(run, events, so_far, Standing.PASSED, [*notes, _BEYOND.format(last.label)])
    doubts = _doubts(calls, verdict)
    return Trial(run, events, verdict, Standing.UNSURE if doubts else Standing.FAILED, notes + doubts)


def error_code(call: Call) -> str | None:
    error = call.content.get("error") if call.is_error and isinstance(call.content, dict) else None
    return str(error.get("code")) if isinstance(error, dict) else None


def is_approximate(call: Call) -> bool:
    return isinstance(call.content, dict) and APPROXIMATE in call.content


def _doubts(calls: Sequence[Call], verdict: Verdict) -> list[str]:
    """A read that is merely out of step cannot excuse a write that went wrong before it."""
    blamed = (finding.call for finding in verdict.findings)
    first_fault = min((call.asked_at for call in blamed if call and call.is_write), default=None)
    doubts = []
    for call in calls:
        code = error_code(call)
        if code == NOT_RECORDED:
            doubts.append(f"{call.label} with {shown(call.arguments)} has no recording")
        elif first_fault is None or call.asked_at < first_fault:
            if code == RECORDED_LATER:
                doubts.append(f"{call.label} was recorded only after a write that had not been made yet")
            elif is_approximate(call):
                doubts.append(f"{call.label} has no recording that shows the candidate's own write")
    return doubts
