"""Two timelines, step beside step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from baize import jsontext
from baize.corpus.replay.playback import NOT_RECORDED, RECORDED_LATER
from baize.corpus.replay.trial import error_code, is_approximate
from baize.evidence.case import Case, Code
from baize.evidence.matcher import equal
from baize.evidence.timeline import Call, Event, timeline_of
from baize.evidence.verdict import Verdict
from baize.jsontext import Json

EXCERPT = 2000  # Characters of a result or a reply that a report keeps.


@dataclass(frozen=True, slots=True)
class Step:
    """A call, or with no `tool` the last reply. `text` is the start of the result or the reply."""

    tool: str | None
    text: str
    arguments: Json | None = None
    writes: bool = False
    outcome: str = "ok"
    codes: tuple[Code, ...] = ()


@dataclass(frozen=True, slots=True)
class Row:
    baseline: Step | None
    candidate: Step | None
    same: bool  # The same tool with the same arguments, or the same reply.


def steps(
    case: Case, events: Sequence[Event], verdict: Verdict, past: int, mask: Callable[[Any], Any]
) -> list[Step]:
    """Without those of the first `past` events, which both sides share."""
    blamed = [(finding.call.index, finding.code) for finding in verdict.findings if finding.call]
    found = [
        Step(
            call.name,
            _excerpt(jsontext.dumps(mask(call.content))) if call.closed else "",
            mask(call.arguments),
            call.is_write,
            _outcome(call),
            tuple(dict.fromkeys(code for index, code in blamed if index == call.index)),
        )
        for call in timeline_of(events, case.writes).calls
        if call.asked_at >= past
    ]
    return found + [Step(None, _excerpt(mask(reply))) for reply in timeline_of(events[past:]).replies[-1:]]


def aligned(baseline: Sequence[Step], candidate: Sequence[Step]) -> list[Row]:
    """Equal calls first; between those, calls of the same tool."""
    rows = []
    for ones, others in _blocks(
        baseline, candidate, lambda step: jsontext.dumps((step.tool, step.arguments))
    ):
        for left, right in _blocks(ones, others, lambda step: step.tool or ""):
            if left and right and left[0].tool != right[0].tool:
                rows += [_row(step, None) for step in left] + [_row(None, step) for step in right]
            else:
                rows += [_row(*pair) for pair in zip_longest(left, right)]
    return rows


def _blocks(
    ones: Sequence[Step], others: Sequence[Step], key: Callable[[Step], str]
) -> list[tuple[Sequence[Step], Sequence[Step]]]:
    matcher = SequenceMatcher(None, [*map(key, ones)], [*map(key, others)], autojunk=False)
    return [(ones[a:b], others[c:d]) for _, a, b, c, d in matcher.get_opcodes()]


def _row(one: Step | None, other: Step | None) -> Row:
    if not (one and other):
        return Row(one, other, False)
    return Row(
        one, other, bool(equal(one.arguments, other.arguments)) if one.tool else one.text == other.text
    )


def _outcome(call: Call) -> str:
    code = error_code(call)
    outcomes = {
        "refused": call.refused,
        "not recorded": code in (NOT_RECORDED, RECORDED_LATER),
        "sent back": code == "revise",
        "error": call.is_error,
        "rejected": call.decision == "reject",
        "no result": not call.closed,
        "stubbed": call.stubbed,
        "approximate": is_approximate(call),
    }
    return next((outcome for outcome, holds in outcomes.items() if holds), "ok")


def _excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…"
