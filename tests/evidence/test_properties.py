import copy
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from baize import jsontext
from baize.evidence.case import Case
from baize.evidence.grounds import grounds
from baize.evidence.packages import Package, read_packages
from baize.evidence.proposal import propose
from baize.evidence.scoring import score
from baize.evidence.timeline import calls_of
from tests.evidence.runs import START, V1, answer, ask, call, codes, event, verdict

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

RULES = {
    "protocol": "V2",
    "chain": [{"after": "create", "before": "update"}],
    "same_entity": [{"read": "get", "write": "update", "arguments": {"id": "id"}}],
    "expect_calls": [{"tool": "update", "arguments": {"id": 1}}],
    "arg_contains": [{"tool": "update", "substr": "1"}],
    "expect_state": [{"fields": {"id": {"op": "ge", "value": 1}}}],
    "state_snapshot": [{"id": 1}],
    "reply_contains": ["ok"],
}


@st.composite
def runs(draw, resources=True):
    """Calls that overlap, reuse ids, fail, share turns and stay open."""
    events, turn = [], 0
    for _ in range(draw(st.integers(0, 14))):
        id, record = draw(st.sampled_from("aab")), draw(st.integers(1, 2))
        if draw(st.booleans()):
            events += answer({"id": record}, id, error=draw(st.integers(0, 4)) == 4)
            continue
        turn += draw(st.sampled_from([1, 1, 0]))
        name = draw(st.sampled_from(["get", "get", "update", "create"]))
        data = {"turn": turn, "effect": "read" if name == "get" else "write"}
        if resources:
            data |= {"target": "d:/t"} if name == "create" else {"resource": f"d:/t/{record}"}
        events += ask(name, {} if name == "create" else {"id": record}, id, **data)
    return events


def premature(events, **fields):
    return {finding.call.index for finding in verdict(events, **fields).findings if finding.code == "PAR"}


@seeded
@given(runs())
def test_a_verdict_repeats_survives_export_and_leaves_its_input_alone(events):
    untouched = copy.deepcopy(events)
    first = verdict(events, **RULES).written()
    exported = jsontext.encode({"case": Case.read(V1 | RULES).written(), "events": [START, *events]})
    (package,) = read_packages(exported, "case.json")
    assert package.scored().verdict.written() == first == verdict(events, **RULES).written()
    assert events == untouched


@seeded
@given(runs(), st.integers(0, 14))
def test_other_events_change_no_verdict(events, position):
    noisy = events[:position] + event("llm.usage", turn=0) + events[position:]
    assert verdict(noisy, **RULES).written() == verdict(events, **RULES).written()


@seeded
@given(runs(), runs())
def test_nothing_later_excuses_or_blames_an_earlier_write(events, later):
    earlier = set(range(len(calls_of(events))))
    assert premature(events + later, **RULES) & earlier == premature(events, **RULES)


@seeded
@given(runs())
def test_the_scorer_blames_exactly_the_writes_that_the_guard_would_refuse(events):
    calls = calls_of(events)
    updates = [each for each in calls if each.name == "update"]
    refused = {each.index for each in updates if grounds(calls, each) is None}
    assert premature(events) & {each.index for each in updates} == refused


@seeded
@given(runs())
def test_a_chain_holds_when_every_follower_comes_after_a_success(events):
    calls = calls_of(events)
    done = [each for each in calls if each.name == "create" and each.succeeded]
    in_order = [
        any(first.closed_at < each.asked_at and first.turn < each.turn for first in done)
        for each in calls
        if each.name == "update"
    ]
    assert ("GAP" not in codes(events, **RULES)) == (bool(in_order) and all(in_order))


arguments = st.lists(st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), max_size=5)


@seeded
@given(arguments, arguments)
def test_pairing_is_as_large_as_any_order_allows(wanted, fired):
    size = max(len(wanted), len(fired))
    most = max(
        sum(w is not None and one.items() <= w.items() for one, w in zip(wanted, order, strict=False))
        for order in permutations(fired + [None] * (size - len(fired)))
    )
    events = call("get") + [each for given in fired for each in call("update", given)]
    result = verdict(events, expect_calls=[{"tool": "update", "arguments": one} for one in wanted])
    assert len(result.findings) == size - most


@seeded
@given(runs(resources=False))
def test_a_run_passes_its_own_proposal_unless_every_write_failed(events):
    writes = [each for each in calls_of(events) if each.is_write]
    result = score(Case.read(propose(events).written()), [START, *events])
    assert result.codes == (["NO_ACTION"] if writes and not any(each.fired for each in writes) else [])


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "get", "update", "d:/t/1", "{", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "op", "data"]), inner),
    max_leaves=4,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(seeded, max_examples=500)
@given(st.data(), st.booleans())
def test_any_damage_gives_a_verdict_or_an_error_that_names_the_file(data, as_messages):
    events = call("get", {"id": 1}, resource="d:/t/1", turn=1) + call(
        "create", content={"id": 2}, target="d:/t"
    )
    events += ask("update", {"id": 2}, resource="d:/t/2") + event("hitl.waiting", tool_name="update")
    asked = {"role": "assistant", "content": "ok", "tool_calls": [{"id": "1", "function": {"name": "get"}}]}
    messages = [asked, {"role": "tool", "tool_call_id": "1", "content": "{}"}]
    run = {"messages": messages, "error_pattern": "^E"} if as_messages else {"events": events}
    package = copy.deepcopy({"case": V1 | RULES, **run})
    holder, key = data.draw(st.sampled_from(list(places(package))))
    holder[key] = data.draw(json_values)
    (entry,) = read_packages(jsontext.encode(package), "hurt.json")
    result = entry.scored() if isinstance(entry, Package) else entry
    assert result.verdict or result.error.startswith("hurt.json: ")
