"""A skill and its EVAL.yaml, drafted by rule from a run that went wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import yaml

from baize import jsontext
from baize.corpus import entries
from baize.corpus.replay.given import Given
from baize.corpus.replay.recording import edit_of
from baize.corpus.replay.trial import error_code
from baize.corpus.service import Corpus
from baize.errors import Refusal
from baize.evidence.case import Assertions, Case, Code, ExpectedCall
from baize.evidence.packages import HARNESS, Package
from baize.evidence.proposal import propose
from baize.evidence.scoring import score
from baize.evidence.timeline import Call, Event, calls_of
from baize.jsontext import Json
from baize.runs import run as runs
from baize.runs.setup import snapshot
from baize.store import events as log
from baize.store.database import Reader
from baize.tools.tool import Catalog
from baize.tools.toolbox import Toolbox

_LIVE = "# Reads are live. Point the input at a record that stays as the case needs it.\n"
_DECIDED = {"reject": "rejected", "revise": "sent back", "approve": "approved", "not_applied": "checked"}
_RULES = {
    Code.BSR: "Look the facts up before you answer, even where the request seems to state them.",
    Code.PAR: "Read first, and ask for a change only in a later turn, once you have the result.",
    Code.NO_ACTION: "Where the request calls for a change, make it. A description of it is not enough.",
    Code.MULTI: "Make only the changes that were asked for, each of them once.",
    Code.GAP: "Keep to the order of the steps, and wait for each result before the next.",
    Code.ARG: "Take every argument from the request or from what you read. Do not guess one.",
    Code.STATE: "After a change, check that its result shows what was asked for.",
    Code.REPLY: "In your reply, state the facts that were asked for, with their figures.",
    Code.TIMEOUT: "Use as few calls as the task needs.",
}
_NO_WRITE = "Where the request calls for no change, ask for none."  # What PAR means in V0.


@dataclass(frozen=True, slots=True)
class Draft:
    """`basis` is what went wrong, for the person who edits the draft."""

    suggested_id: str
    markdown: str
    eval_yaml: str | None
    agent_id: str | None
    basis: list[str]


def of_run(db: Reader, corpus: Corpus, run_id: str) -> Draft:
    """By the assertions of the run's confirmed case, or else by those that its timeline suggests."""
    run = runs.load(db, run_id)
    if (id := entries.of_run(db, run.id)) and not (package := corpus.get(id)).case.is_draft:
        return of_package(package)
    events = [jsontext.loads(event.to_json()) for event in log.of_run(db, run.id)]
    given = jsontext.loads(jsontext.encode(snapshot(db, run)))
    package = corpus.masked(Package(Case(input=run.input, input_snapshot=given), events, run.id))
    return of_package(replace(package, case=Case.read(package.case.written() | _suggested(package))))


def of_package(package: Package) -> Draft:
    """No text of the input or of a result goes into the instructions: strangers may have written it."""
    case, events = package.case, package.events
    given, calls = Given.of(case), calls_of(events)
    verdict = score(case, events) if events else None
    reads, expected = case.required_reads or [], [call.tool for call in case.expect_calls or ()]
    tried = [call.name for call in calls if call.name in case.writes]
    writes = list(dict.fromkeys(expected or case.expect_consequential_any or tried))
    tools = list(dict.fromkeys([*reads, *writes]))
    subject = next(iter(writes or reads), "task")
    id = (
        re.sub(r"[^a-z0-9]+", "-", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", subject).lower()).strip("-")[:64]
        or "task"
    )
    comments = list(_comments(events, calls))
    sections = {
        "What approvers said": [f"- {comment}" for comment in comments],
        "Rules": [f"- {rule}" for rule in _rules(case, verdict.codes if verdict else [], calls)],
        "Steps": [f"{n}. {step}" for n, step in enumerate(_steps(case, given, calls, writes), 1)],
    }
    head = {
        "name": id,
        "description": f"Use for a request that may need {', '.join(writes or reads) or 'care'}."[:1000],
    }
    body = "\n\n".join("\n".join([f"## {title}", "", *lines]) for title, lines in sections.items() if lines)
    failure = [(event.get("data") or {}).get("error") for event in events if event["type"] == "llm.error"]
    basis = [*(verdict.notes if verdict else ()), *comments, *(f"The run failed: {why}" for why in failure)]
    markdown = f"---\n{_yaml(head | {'tools': tools[:100]})}---\n\n{body}\n"
    return Draft(id, markdown, _evaluation(id, case, given, calls), given.agent_id, basis)


def _readers(given: Given, calls: Sequence[Call]) -> dict[str, str]:
    """The read of the record that each write was about."""
    toolbox = Toolbox(Catalog(0, {tool.name: tool for tool in given.tools or ()}), ["*"], given.pin)
    readers = {}
    for call in calls:
        try:
            link = toolbox.pick(call.name, call.arguments).link
        except Refusal:
            continue
        if link:
            readers[call.name] = link.read
    return readers


def _suggested(package: Package) -> Json:
    """What the run should have done, as far as the guard and the approvers have said."""
    calls, proposal = calls_of(package.events), propose(package.events)
    reads = [*(proposal.required_reads or ()), *_readers(Given.of(package.case), calls).values()]
    changes: Json = {"required_reads": list(dict.fromkeys(reads))}
    fired = [call for call in calls if call.name in proposal.writes and call.fired]
    if any(call.decision == "reject" for call in fired) and not any(call.succeeded for call in fired):
        changes |= {"protocol": "V0", "chain": None, "expect_calls": None}
    elif proposal.expect_calls:
        pairs = zip(fired, proposal.expect_calls, strict=True)
        changes["expect_calls"] = [_as_approved(*pair) for pair in pairs if pair[0].decision != "reject"]
        changes["chain"] = proposal.chain if len(changes["expect_calls"]) == len(fired) else None
    return Assertions.read(proposal.written() | changes).written()


def _as_approved(call: Call, expected: ExpectedCall) -> Json:
    sent = edit_of(call) or call.arguments
    return {"tool": call.name, "arguments": {key: sent[key] for key in expected.arguments if key in sent}}


def _comments(events: Sequence[Event], calls: Sequence[Call]) -> Iterator[str]:
    tools: dict[object, str] = {}
    for event in events:
        data = event.get("data") or {}
        if event["type"] == "hitl.waiting":
            tools[data.get("approval_id")] = data.get("tool_name", "")
        elif event["type"] in ("hitl.resumed", "hitl.rejected", "hitl.voted"):
            decision = data.get("decision") or ("reject" if event["type"] == "hitl.rejected" else "approve")
            comment = " ".join(str(data.get("comment") or "").split())
            if comment or decision == "reject":
                tool = tools.get(data.get("approval_id"))
                did = f"An approver {_DECIDED.get(decision, 'checked')} {f'`{tool}`' if tool else 'a change'}"
                yield f"{did}: “{comment}”" if comment else f"{did}."
    for call in calls:
        if edit := edit_of(call):
            names = [f"`{key}`" for key, value in edit.items() if call.arguments.get(key) != value]
            yield f"An approver corrected {', '.join(names) or 'the arguments'} in `{call.name}`."


def _rules(case: Case, codes: Sequence[Code], calls: Sequence[Call]) -> Iterator[str]:
    rules = _RULES | ({Code.PAR: _NO_WRITE} if case.protocol == "V0" else {})
    yield from (rules[code] for code in codes if code in rules)
    yield from (f"Do not call `{tool}` for this kind of request." for tool in case.forbid_tools or ())
    failed = (call for call in calls if call.is_error and not call.refused and call.effect)
    for tool in dict.fromkeys(call.name for call in failed if error_code(call) != "revise"):
        yield f"If `{tool}` fails, correct the call by its error. If that fails too, say so and stop."


def _steps(case: Case, given: Given, calls: Sequence[Call], writes: Sequence[str]) -> Iterator[str]:
    readers = _readers(given, calls) | {rule.write: rule.read for rule in case.same_entity or ()}
    own = {readers.get(write) for write in writes}
    yield from (
        f"Call `{read}` and look at its result." for read in case.required_reads or () if read not in own
    )
    for write in writes:
        if read := readers.get(write):
            yield f"Call `{read}` for the very record that you mean to change, before you call `{write}`."
        if case.protocol == "V0":
            yield f"A request like this one needs no `{write}`. Leave the record as it is."
        else:
            after = [f"`{link.after}`" for link in case.chain or () if link.before == write]
            when = f"Once {' and '.join(after)} has succeeded" if after else "If what you read calls for it"
            yield f"{when}, call `{write}`."
    yield "Say what you found and what you changed. Say so too if something did not go through."


def _evaluation(id: str, case: Case, given: Given, calls: Sequence[Call]) -> str | None:
    if not given.input:
        return None
    kept = set(Assertions.model_fields) - {"expect_codes", "expect_state"}
    answered = (call for call in calls if call.name in case.writes and call.succeeded and not call.stubbed)
    stubs = {
        call.name: {key: value for key, value in call.content.items() if not key.startswith("_")}
        for call in answered
        if isinstance(call.content, dict)
    }
    fields = {"id": id, "input": given.input} | {k: v for k, v in case.written().items() if k in kept}
    # A later step may need what an earlier write returned, such as a new record's id.
    extras = {
        "stub_results": (stubs if case.protocol == "V2" else {}) | (case.stub_results or {}),
        "input_snapshot": given.history and {"history": given.history},
    }
    fields |= {key: part for key, part in extras.items() if part}
    return _LIVE + _yaml({"harness": HARNESS, "cases": [fields]})


def _yaml(value: Json) -> str:
    plain = jsontext.loads(jsontext.encode(value))  # Shared objects would come out as anchors.
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=1000)
