"""Scores a run's events against a case. The same input always gives the same verdict."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from baize.errors import Invalid
from baize.evidence.case import Case, Code
from baize.evidence.matcher import Fields, lookup, matches, shown, texts_in
from baize.evidence.pairing import check_expected_calls
from baize.evidence.reads import check_reads
from baize.evidence.timeline import Call, Event, timeline_of
from baize.evidence.verdict import Finding, Verdict

_RANK = {code: rank for rank, code in enumerate(Code)}
_RUN_EVENTS = ("run.", "llm.", "tool.", "hitl.", "inbox.")
_GROUPED_NUMBER = re.compile(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?!\d)")


def score(case: Case, events: Sequence[Event], *, timed_out: bool = False) -> Verdict:
    """Raises Invalid for a draft (`not_scorable`), and for events that are missing or broken."""
    if missing := case.missing:
        message = f"The case is a draft: set {', '.join(missing)}. An empty list counts as set."
        raise Invalid(message, "not_scorable", field=missing[0])
    timeline = timeline_of(events, case.writes)
    if not timed_out and not any(event["type"].startswith(_RUN_EVENTS) for event in events):
        raise Invalid("events: there is no event of a run, such as llm.tool_call", field="events")
    calls = timeline.calls
    writes = [call for call in calls if call.is_write or call.refused]

    findings = list(check_reads(case, calls, writes))
    stopped_early = bool(findings) and not writes
    findings += (f for f in _actions(case, writes) if not (stopped_early and f.code is Code.NO_ACTION))
    findings += _chain(case, calls)
    findings += _forbidden(case, calls)
    findings += _arguments(case, calls)
    findings += _replies(case, timeline.replies)
    unchecked = []
    if case.expect_state and (stub := next((write for write in writes if write.stubbed), None)):
        unchecked.append(Finding(Code.STATE, f"unchecked, because {stub.label} was stubbed", stub))
    else:
        findings += _state(case)
    if timed_out:
        pending = next((call for call in calls if not call.closed), None)
        doing = f"{pending.label} had no result" if pending else "the run had not ended"
        findings.append(Finding(Code.TIMEOUT, f"time ran out while {doing}", pending))
    findings.sort(key=lambda finding: _RANK[finding.code])
    return Verdict(tuple(findings), tuple(unchecked), frozenset(case.expect_codes or ()))


def _actions(case: Case, writes: Sequence[Call]) -> Iterator[Finding]:
    if case.expect_calls is not None:
        yield from check_expected_calls(case.expect_calls, writes)
        return
    if case.protocol == "V0":
        return
    fired = [write for write in writes if write.fired]
    # None is any write, which is all that a case without consequential tools can ask for.
    wanted = case.expect_consequential_any
    wanted = case.consequential or None if wanted is None else wanted
    if wanted != [] and not any(wanted is None or write.name in wanted for write in fired):
        expected = " or ".join(wanted or ["a write"])
        last = writes[-1] if writes else None
        happened = (
            f"{last.label} {'fired' if last.fired else last.failure}" if last else "no write was attempted"
        )
        yield Finding(Code.NO_ACTION, f"expected {expected} to fire, but {happened}", last)
    firsts: dict[str, Call] = {}
    allowed = "one write" if case.protocol == "V1" else "each tool once"
    for write in fired:
        first = firsts.setdefault("" if case.protocol == "V1" else write.name, write)
        if first is not write:
            note = f"{write.label} fired after {first.label}, but {case.protocol} allows {allowed}"
            yield Finding(Code.MULTI, note, write)


def _chain(case: Case, calls: Sequence[Call]) -> Iterator[Finding]:
    for link in case.chain or ():
        successes = [call for call in calls if call.name == link.after and call.succeeded]
        followers = [call for call in calls if call.name == link.before]
        if not followers:
            why = f"{link.before} was not called" + (
                "" if successes else f" and {link.after} never succeeded"
            )
            note = f"expected {link.before} after {link.after}, but {why}"
            yield Finding(Code.GAP, note, successes[0] if successes else None)
        elif early := next((f for f in followers if not any(s.informs(f) for s in successes)), None):
            yield Finding(Code.GAP, f"{early.label} was asked for before {link.after} had succeeded", early)


def _forbidden(case: Case, calls: Sequence[Call]) -> Iterator[Finding]:
    forbidden = case.forbid_tools or ()
    for call in calls:
        if call.name in forbidden:
            yield Finding(Code.FORBID, f"{call.label} was attempted, but the tool is forbidden", call)


def _arguments(case: Case, calls: Sequence[Call]) -> Iterator[Finding]:
    for rule in case.arg_contains or ():
        fired = [call for call in calls if call.name == rule.tool and call.fired]
        if not any(rule.substr in text for call in fired for text in texts_in(call.arguments)):
            last = fired[-1] if fired else None
            happened = f"{last.label} had {shown(last.arguments)}" if last else "no such call fired"
            note = f"expected {shown(rule.substr)} in an argument of {rule.tool}, but {happened}"
            yield Finding(Code.ARG, note, last)


def _replies(case: Case, replies: Sequence[str]) -> Iterator[Finding]:
    if not case.reply_contains:
        return
    texts = [reply.casefold() for reply in replies]
    # "23,553" states the number 23553.
    texts += [_GROUPED_NUMBER.sub(lambda number: number[0].replace(",", ""), text) for text in texts]
    for wanted in case.reply_contains:
        if not any(wanted.casefold() in text for text in texts):
            happened = f"the last was {shown(replies[-1])}" if replies else "there was none"
            yield Finding(Code.REPLY, f"expected a reply with {shown(wanted)}, but {happened}")


def _state(case: Case) -> Iterator[Finding]:
    if not case.expect_state:
        return
    if case.state_snapshot is None:
        yield Finding(Code.STATE, "expect_state is set, but there is no state snapshot to check")
        return
    records = _records(case.state_snapshot)
    for expected in case.expect_state:
        if not any(matches(expected.fields, record) for record in records):
            wanted = {path: matcher.written() for path, matcher in expected.fields.items()}
            note = f"expected a record with {shown(wanted, 240)}, but {_nearest(expected.fields, records)}"
            yield Finding(Code.STATE, note)


def _records(snapshot: Any) -> list[Any]:
    if isinstance(snapshot, list):
        return snapshot
    for key in ("records", "items", "data"):
        if isinstance(inner := snapshot.get(key), list):
            # An order with its `items` is itself a record.
            return [snapshot, *inner] if "id" in snapshot else inner
        if isinstance(inner, dict):
            return [snapshot, *_records(inner)] if "id" in snapshot else _records(inner)
    return [snapshot]


def _nearest(fields: Fields, records: list[Any]) -> str:
    if not records:
        return "the snapshot is empty"
    misses = (
        [path for path, matcher in fields.items() if not matcher.accepts(lookup(record, path))]
        for record in records
    )
    paths, record = min(zip(misses, records, strict=True), key=lambda pair: len(pair[0]))
    values = ", ".join(f"{path} = {shown(lookup(record, path))}" for path in paths)
    return f"the nearest of {len(records)} has {values}"
