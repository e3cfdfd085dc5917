"""One run of one case, and how far its verdict can be trusted."""

from collections import Counter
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

    FAILED = 0  # With a fault that the baseline does not have.
    UNSURE = 1
    FAILED_AS_BEFORE = 2
    PASSED = 3


@dataclass(frozen=True, slots=True)
class Trial:
    run: Run
    events: list[Event]
    verdict: Verdict
    standing: Standing
    notes: list[str]


def judge(
    case: Case, run: Run, events: list[Event], recording: Recording, baseline: Verdict | None, broke_off: bool
) -> Trial:
    """`broke_off` says that the run failed for a reason that is not the agent's, such as a provider's."""
    verdict = score(case, events, timed_out=run.status == Status.CANCELLED)
    calls, failed = calls_of(events), run.status == Status.FAILED
    notes = [f"The run failed: {run.error}"] if failed else []
    unfinished = broke_off or (failed and case.run_status_at_ingest != Status.FAILED)
    if not verdict.as_expected and (last := _recorded_end(calls, recording, verdict)):
        so_far = score(case, events[: (last.closed_at or 0) + 1])
        if _standing(so_far, baseline) > _standing(verdict, baseline):
            verdict, calls = so_far, calls[: calls.index(last) + 1]
            notes.append(_BEYOND.format(last.label))
    standing = _standing(verdict, baseline)
    if standing is Standing.PASSED:
        doubts = _unvouched(case, recording)
    elif any(call.refused for call in calls):
        return Trial(run, events, verdict, standing, notes)
    else:
        doubts = _doubts(calls, verdict)
    if doubts or broke_off or (unfinished and standing is not Standing.FAILED):
        standing = Standing.UNSURE
    return Trial(run, events, verdict, standing, notes + doubts)


def error_code(call: Call) -> str | None:
    error = call.content.get("error") if call.is_error and isinstance(call.content, dict) else None
    return str(error.get("code")) if isinstance(error, dict) else None


def is_approximate(call: Call) -> bool:
    return isinstance(call.content, dict) and APPROXIMATE in call.content


def _standing(verdict: Verdict, baseline: Verdict | None) -> Standing:
    if verdict.as_expected:
        return Standing.PASSED
    if not baseline:
        return Standing.FAILED
    added = Counter(f.code for f in verdict.findings) - Counter(f.code for f in baseline.findings)
    if Code.BSR in baseline.codes:  # It stands for the missing action too.
        del added[Code.NO_ACTION]
    return Standing.FAILED if added else Standing.FAILED_AS_BEFORE


def _recorded_end(calls: Sequence[Call], recording: Recording, verdict: Verdict) -> Call | None:
    """The write at which the recorded run ended, unless what follows it is wrong in any run."""
    last = next((call for call in calls if call.stubbed and recording.ended_at(call)), None)
    forbidden = [finding.call for finding in verdict.findings if finding.code is Code.FORBID]
    after = calls[calls.index(last) + 1 :] if last else ()
    return None if any(call.refused or call in forbidden for call in after) else last


def _unvouched(case: Case, recording: Recording) -> list[str]:
    """The snapshot shows what the recorded writes led to, so it speaks only for a run that makes them."""
    fields = {path.rpartition(".")[2] for expected in case.expect_state or () for path in expected.fields}
    return [
        f"expect_state rests on the recorded {call.label}, which the candidate left out or changed"
        for call in (recording.unmade(fields) if case.expect_state else ())
    ]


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
