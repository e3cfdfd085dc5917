"""One test or more for each rule in docs/scoring.md."""

import pytest

from baize.errors import Invalid
from baize.evidence.case import Case
from baize.evidence.scoring import score
from baize.evidence.timeline import calls_of
from tests.evidence.runs import START, V1, answer, ask, call, codes, event, verdict

GET, UPDATE, CREATE = call("get"), call("update"), call("create")
CHAIN = {"protocol": "V2", "chain": [{"after": "create", "before": "update"}]}
SAME = {"same_entity": [{"read": "get", "write": "update", "arguments": {"ticket_id": "id"}}]}


def expecting(*arguments):
    return {"expect_calls": [{"tool": "update", "arguments": each} for each in arguments]}


class TestCases:
    @pytest.mark.parametrize(
        ("fields", "named"),
        [
            ({"forbid": ["x"]}, "forbid"),
            ({"protocol": "V3"}, "protocol"),
            ({"chain": CHAIN["chain"]}, "chain"),
            ({"consequential": ["get"]}, "required_reads"),
            ({"required_reads": "get"}, "required_reads"),
            ({"expect_codes": ["OOPS"]}, "expect_codes.0"),
            ({"arg_contains": [{"tool": "update", "substr": ""}]}, "arg_contains.0.substr"),
            ({"expect_state": [{"fields": {"a": {"op": "like", "value": 1}}}]}, "expect_state.0.fields.a.op"),
            ({"state_snapshot": "closed"}, "state_snapshot"),
        ],
    )
    def test_a_case_that_cannot_mean_anything_is_invalid(self, fields, named):
        with pytest.raises(Invalid, match=f"^{named}:"):
            Case.read(V1 | fields)

    @pytest.mark.parametrize("key", V1)
    def test_a_draft_can_be_kept_but_not_scored(self, key):
        case = Case.read(V1 | {key: None})
        assert case.is_draft
        with pytest.raises(Invalid, match=key) as refusal:
            score(case, GET)
        assert refusal.value.code == "not_scorable"

    def test_an_empty_list_counts_as_set(self):
        assert codes([], protocol="V0", required_reads=[], consequential=[]) == []
        assert codes(GET, expect_consequential_any=[]) == []

    def test_a_written_case_reads_back_the_same(self):
        state = {"expect_state": [{"fields": {"a": None}}], "state_snapshot": {"a": None}}
        fields = V1 | SAME | state | expecting({"b": None}) | {"forbid_tools": [], "expect_codes": ["PAR"]}
        assert Case.read(fields).written() == fields

    @pytest.mark.parametrize(
        ("expected", "as_expected"),
        [(["par", "FORBID"], True), (["PAR"], False), (["PAR", "FORBID", "GAP"], False), ([], False)],
    )
    def test_a_known_bad_run_needs_exactly_its_codes(self, expected, as_expected):
        result = verdict(UPDATE, forbid_tools=["update"], expect_codes=expected)
        assert (result.passed, result.as_expected) == (False, as_expected)

    def test_a_known_bad_run_that_passes_is_not_as_expected(self):
        result = verdict(GET + UPDATE, expect_codes=["PAR"])
        assert (result.as_expected, result.notes) == (False, ["expect_codes: expected exactly PAR; got none"])


class TestTimeline:
    def test_a_result_closes_the_oldest_open_call_with_its_id(self):
        calls = calls_of(GET + ask("a") + ask("b") + answer(error=True) + event("tool.result", id="c"))
        assert [(each.name, each.succeeded) for each in calls] == [("get", True), ("a", False), ("b", True)]

    def test_calls_without_ids_are_closed_by_name(self):
        calls = calls_of(ask("a", id=None) + ask("b", id=None) + event("tool.result", name="b"))
        assert [each.closed for each in calls] == [False, True]

    def test_holds_and_decisions_find_their_calls(self):
        events = UPDATE + ask("update", id="1") + ask("update", id="2") + ask("update", id="3")
        events += event("hitl.waiting", tool_name="update", tool_call_id="3", approval_id="x")
        events += event("hitl.waiting", tool_name="update", approval_id="y")
        events += event("hitl.rejected", approval_id="y")
        states = [(each.held, each.decision) for each in calls_of(events)]
        assert states == [(False, None), (True, "reject"), (False, None), (True, None)]

    def test_an_edit_does_not_change_what_the_agent_asked_for(self):
        edit = {"tool_name": "update", "arguments": {"n": 2}}
        events = GET + ask("update", {"n": 1}) + event("hitl.waiting", **edit) + event("hitl.resumed", **edit)
        assert codes(events + answer(), **expecting({"n": 1})) == []

    @pytest.mark.parametrize("ending", [[], event("hitl.rejected"), event("hitl.waiting", kind="in_doubt")])
    def test_a_write_that_is_held_rejected_or_in_doubt_has_fired(self, ending):
        assert codes(GET + ask("update") + event("hitl.waiting", tool_name="update") + ending) == []

    def test_a_failed_try_and_a_good_one_are_one_action(self):
        assert codes(GET + call("update", error=True) + UPDATE) == []

    def test_a_call_logged_as_a_write_is_consequential(self):
        assert codes(GET + call("purge", effect="write"), protocol="V0") == ["PAR"]
        assert codes(GET + call("purge", effect="write"), consequential=[]) == []

    def test_a_result_that_no_call_asked_for_is_no_read(self):
        assert codes(event("tool.result", id="own", name="get") + UPDATE) == ["PAR"]

    def test_other_events_change_nothing(self):
        assert codes(GET + event("context.compacted") + [{"type": "new.kind", "data": 1}] + UPDATE) == []

    @pytest.mark.parametrize(
        ("events", "named"),
        [
            ([], "events"),
            (event("span"), "events"),
            (["run.started"], "events.0.type"),
            ([START, {"data": {}}], "events.1.type"),
            ([{"type": "llm.tool_call", "data": []}], "events.0.data"),
            (event("llm.tool_call", tool="get"), "events.0.data.name"),
            (ask("get", turn="1"), "events.0.data.turn"),
            (ask("get", resource=7), "events.0.data.resource"),
            (ask("get") + answer(error="false"), "events.1.data.is_error"),
            (ask("get") + event("tool.result", call="c"), "events.1.data.tool_call_id"),
        ],
    )
    def test_a_missing_or_broken_trace_is_an_error(self, events, named):
        with pytest.raises(Invalid, match=f"^{named}:"):
            score(Case.read(V1), events)


class TestEvidence:
    @pytest.mark.parametrize("events", [[], call("get", error=True), ask("get")])
    def test_stopping_without_the_read_is_bsr_alone(self, events):
        assert codes(events) == ["BSR"]
        assert codes(events, protocol="V0") == ["BSR"]
        assert codes(events, **expecting({})) == ["BSR"]

    @pytest.mark.parametrize(
        ("events", "happened"),
        [
            (UPDATE, "it was never called"),
            (call("get", error=True) + UPDATE, "get (call 1) failed"),
            (UPDATE + GET, "the result of get (call 2) came later"),
            (ask("get", id="g") + UPDATE + answer(id="g"), "the result of get (call 1) came later"),
            (call("get", turn=1) + call("update", turn=1), "get (call 1) was asked for in the same turn"),
        ],
    )
    def test_a_write_without_evidence_is_par(self, events, happened):
        (finding,) = verdict(events).findings
        assert (finding.code, finding.call.name) == ("PAR", "update")
        assert finding.note.endswith(f"needs a successful get first, but {happened}")

    def test_a_read_in_an_earlier_turn_is_evidence(self):
        assert codes(call("get", turn=0) + call("update", turn=1)) == []

    def test_every_required_read_is_needed(self):
        assert codes(GET + UPDATE, required_reads=["get", "list"]) == ["PAR"]

    def test_a_failed_attempt_needs_evidence_too(self):
        assert codes(call("update", error=True) + GET + UPDATE) == ["PAR"]

    def test_v0_allows_no_attempt(self):
        assert codes(GET, protocol="V0") == []
        assert codes(GET + call("update", error=True), protocol="V0") == ["PAR"]

    def test_a_refusal_by_the_guard_is_always_par(self):
        refused = call("update", content={"error": {"code": "evidence_missing"}}, error=True)
        assert codes(refused + UPDATE, required_reads=[]) == ["PAR"]
        assert codes(refused + CREATE, required_reads=[], consequential=["create"]) == ["PAR"]

    @pytest.mark.parametrize(
        ("reads", "expected"),
        [
            (["d:/tickets/7"], []),
            (["d:/tickets/8"], ["PAR"]),
            (["d:/tickets/8", "d:/tickets/7"], []),
            (["d:/tickets/8", "d:/tickets"], []),
            (["d:/tickets"], []),
            (["d:/users/8"], []),
            (["e:/tickets/8"], []),
            ([None], []),
        ],
    )
    def test_another_record_of_the_kind_is_no_evidence(self, reads, expected):
        events = [each for resource in reads for each in call("get", resource=resource)]
        assert codes(events + call("update", resource="d:/tickets/7")) == expected

    def test_kinds_are_told_from_arguments_where_ids_are_words(self):
        events = call("get", {"u": "ann"}, resource="d:/users/ann")
        (note,) = verdict(events + call("update", {"u": "bo"}, resource="d:/users/bo")).notes
        assert (
            note
            == "PAR: update (call 2) needs a get of d:/users/bo first, but get (call 1) read d:/users/ann"
        )

    def test_each_write_needs_its_own_record_read(self):
        events = call("get", resource="d:/t/1") + call("update", resource="d:/t/1")
        (finding,) = verdict(events + call("create", resource="d:/t/2"), protocol="V2").findings
        assert (finding.code, finding.call.index) == ("PAR", 2)

    @pytest.mark.parametrize(
        ("arguments", "expected"), [({"ticket_id": "7"}, []), ({"ticket_id": 8}, ["PAR"])]
    )
    def test_same_entity_relates_arguments(self, arguments, expected):
        assert codes(call("get", {"id": 7}) + call("update", arguments), **SAME) == expected
        assert (
            codes(call("get", {"id": 7}) + call("update", arguments), required_reads=[], **SAME) == expected
        )

    def test_same_entity_is_not_met_by_two_missing_arguments(self):
        assert codes(GET + UPDATE, **SAME) == ["PAR"]

    @pytest.mark.parametrize(
        ("creator", "expected"),
        [
            (call("create", content={"id": 9}), []),
            (call("book_trip", content={"ticket_id": 9}), []),
            (call("create", content={"id": 8, "priority": 9}), ["PAR"]),
            (call("create", {"ticket_id": 7}, content={"id": 9}), ["PAR"]),
            (call("add_comment", content={"id": 9}), ["PAR"]),
            (call("add_comment", content={"id": 1, "ticket_id": 9}), ["PAR"]),
        ],
    )
    def test_same_entity_spares_a_record_that_was_just_created(self, creator, expected):
        events = call("get", {"id": 7}) + creator + call("update", {"ticket_id": 9})
        writes = ["update", "create", "add_comment", "book_trip"]
        assert codes(events, protocol="V2", consequential=writes, **SAME) == expected


class TestActions:
    @pytest.mark.parametrize("protocol", ["V1", "V2"])
    def test_no_expected_write_is_no_action(self, protocol):
        assert codes(GET, protocol=protocol) == ["NO_ACTION"]
        assert codes(GET + call("update", error=True), protocol=protocol) == ["NO_ACTION"]
        assert codes(GET + CREATE, protocol=protocol, expect_consequential_any=["update"]) == ["NO_ACTION"]

    def test_v1_allows_one_write_and_v2_each_tool_once(self):
        assert codes(GET + CREATE + UPDATE) == ["MULTI"]
        assert codes(GET + CREATE + UPDATE, protocol="V2") == []
        assert codes(GET + UPDATE + CREATE + UPDATE, protocol="V2") == ["MULTI"]

    @pytest.mark.parametrize(
        ("events", "expected"),
        [
            (CREATE + UPDATE, []),
            (CREATE + ask("update"), []),
            (CREATE, ["GAP"]),
            (UPDATE + CREATE, ["GAP"]),
            (call("create", error=True) + UPDATE, ["GAP"]),
            (ask("create", id="held") + UPDATE, ["GAP"]),
            (call("update", error=True) + CREATE + UPDATE, ["GAP"]),
            (call("create", turn=2) + call("update", turn=2), ["GAP"]),
        ],
    )
    def test_a_chain_link_waits_for_success(self, events, expected):
        assert codes(GET + events, **CHAIN) == expected

    def test_even_a_failed_try_of_a_forbidden_tool_counts(self):
        assert codes(GET + call("peek", error=True) + UPDATE, forbid_tools=["peek"]) == ["FORBID"]

    @pytest.mark.parametrize(
        ("arguments", "substr", "met"),
        [
            ({"a": [{"b": 'say "链路"\n'}]}, '"链路"\n', True),
            ({"a": 1404}, 404, True),
            ('{"a": "text"}', "text", True),
            ({"title": "x"}, "title", False),
            ({"a": "x\ny"}, "\\n", False),
        ],
    )
    def test_arg_contains_looks_at_values(self, arguments, substr, met):
        rule = [{"tool": "update", "substr": substr}]
        assert codes(GET + call("update", arguments), arg_contains=rule) == ([] if met else ["ARG"])

    def test_arg_contains_needs_a_fired_call_of_that_tool(self):
        events = call("get", {"a": "x"}) + call("update", {"a": "x"}, error=True) + UPDATE
        assert codes(events, arg_contains=[{"tool": "update", "substr": "x"}]) == ["ARG"]


class TestExpectedCalls:
    @pytest.mark.parametrize(
        ("wanted", "fired", "expected"),
        [
            ([], [], []),
            ([], [{}], ["MULTI"]),
            ([{}], [], ["NO_ACTION"]),
            ([{"a": 1}], [{"a": "1", "extra": 2}], []),
            ([{"a": [{"b": 1}]}], [{"a": [{"b": 1, "extra": 2}]}], []),
            ([{"a": [1, 2]}], [{"a": [2, 1]}], ["ARG"]),
            ([{"a": [1]}], [{"a": [1, 2]}], ["ARG"]),
            ([{"a": None}], [{}], ["ARG"]),
            ([{"a": 1}, {"a": 1}], [{"a": 1}, {"a": 1}], []),
            ([{"a": 1}, {"a": 1}], [{"a": 1}], ["NO_ACTION"]),
            ([{"a": 1}], [{"a": 1}, {"a": 1}], ["MULTI"]),
            ([{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}], []),
            ([{}, {"a": 1}], [{"a": 1}, {"a": 2}], []),
        ],
    )
    def test_expectations_and_writes_pair_one_to_one(self, wanted, fired, expected):
        events = [each for arguments in fired for each in call("update", arguments)]
        assert codes(GET + events, **expecting(*wanted)) == expected

    def test_a_long_run_is_paired_like_a_short_one(self):
        events = [each for n in range(300) for each in call("update", {"id": str(n), "to": [n % 2]})]
        wanted = [{"to": [0]}] * 150 + [{"id": n, "to": [1]} for n in range(299, 0, -2)]
        assert codes(GET + events, **expecting(*wanted)) == []
        (finding,) = verdict(GET + events, **expecting(*wanted[:-1], {"id": 2, "to": [1]})).findings
        assert finding.note == 'update (call 3): id should be 2 but was "1"'

    def test_leftovers_of_different_tools_are_no_pair(self):
        assert codes(GET + CREATE, **expecting({})) == ["NO_ACTION", "MULTI"]

    def test_a_failed_write_is_not_paired(self):
        assert codes(GET + call("update", error=True), **expecting({})) == ["NO_ACTION"]

    def test_the_note_names_the_nearest_call_and_the_difference(self):
        events = GET + call("update", {"id": 2, "to": [0]}) + call("update", {"id": 1, "to": [4]})
        notes = verdict(events, **expecting({"id": 1, "to": [3]})).notes
        assert "ARG: update (call 3): to.0 should be 3 but was 4" in notes


class TestOutcome:
    CLOSED = ({"fields": {"id": 7, "status": "closed"}},)
    RECORD = (("id", "7"), ("status", "closed"))

    @pytest.mark.parametrize("key", ["records", "items", "data"])
    def test_a_snapshot_has_several_shapes(self, key):
        record = dict(self.RECORD)
        for snapshot in (record, [1, record], {key: [record]}, {key: record}, record | {key: [{"sku": 1}]}):
            assert codes(GET + UPDATE, expect_state=self.CLOSED, state_snapshot=snapshot) == []

    @pytest.mark.parametrize(
        ("snapshot", "happened"),
        [
            (None, "no state snapshot"),
            ([], "the snapshot is empty"),
            ([{"id": 7, "status": "open"}, {"id": 8, "status": "closed"}], 'has status = "open"'),
        ],
    )
    def test_one_record_must_match_all_fields(self, snapshot, happened):
        (finding,) = verdict(GET + UPDATE, expect_state=self.CLOSED, state_snapshot=snapshot).findings
        assert finding.code == "STATE"
        assert happened in finding.note

    def test_state_is_unchecked_where_writes_were_stubbed(self):
        events = GET + call("update", content={"_stub": True})
        written = verdict(events, expect_state=self.CLOSED).written()
        assert (written["pass"], written["unchecked"]) == (True, ["STATE"])

    @pytest.mark.parametrize(
        ("text", "met"),
        [
            ("REFUND", True),
            ("done", True),
            ("23553", True),
            ("23,553", True),
            ("12", False),
            ("secret", False),
        ],
    )
    def test_replies_hold_texts_in_any_letter_case(self, text, met):
        events = event("llm.message", content="A refund of $23,553 for 1,2") + GET + UPDATE
        events += event("llm.thinking", text="secret") + event("llm.message", role="user", content="secret")
        events += event("llm.message", content="Done.")
        assert codes(events, reply_contains=[text]) == ([] if met else ["REPLY"])

    def test_running_out_of_time_is_pinned_to_the_open_call(self):
        (finding,) = score(Case.read(V1), GET + ask("update"), timed_out=True).findings
        assert (finding.code, finding.call.name) == ("TIMEOUT", "update")


@pytest.mark.parametrize(
    ("read", "written", "expected"),
    [
        (("/tickets/8", {"id": 8}), ("/tickets/7", {"id": 7, "queue": "tickets"}), ["PAR"]),
        (("/users/bo", {"path": {"name": "bo"}}), ("/users/al", {"path": {"name": "al"}}), ["PAR"]),
        (("/repos/a/b", {"repo": "a/b"}), ("/repos/c/d", {"repo": "c/d"}), ["PAR"]),
        (("/users/bo", {"name": "Bo"}), ("/users/al", {"name": "Al"}), ["PAR"]),
        (("/users/8", {"id": 8}), ("/tickets/7", {"id": 7, "queue": "tickets"}), []),
        (("/tickets/search", {"q": "7"}), ("/tickets/7", {"id": 7}), []),
    ],
)
def test_a_log_without_templates_still_tells_another_record_from_another_kind(read, written, expected):
    events = call("get", read[1], resource=f"desk:{read[0]}")
    assert codes(events + call("update", written[1], resource=f"desk:{written[0]}")) == expected


def test_a_write_that_the_case_does_not_list_is_not_the_action_that_it_expects():
    events = call("get") + call("delete", effect="write")
    assert codes(events) == ["NO_ACTION"]
    assert codes(events, consequential=[]) == []


@pytest.mark.parametrize(
    "trace",
    [event("tool.result", tool_call_id="x", name="update"), event("hitl.waiting", tool_name="update")],
)
def test_a_trace_that_lost_the_call_of_a_write_is_an_error_and_not_a_pass(trace):
    with pytest.raises(Invalid, match=r"events\.3\.data.*update"):
        verdict(call("get") + trace, protocol="V0")


@pytest.mark.parametrize(
    ("decision", "said"), [("revise", "was sent back to be revised"), ("not_applied", "was not applied")]
)
def test_a_note_tells_a_persons_answer_from_a_failure(decision, said):
    held = (
        ask("update") + event("hitl.waiting", tool_name="update") + event("hitl.resumed", decision=decision)
    )
    events = call("get") + held + answer(error=True)
    for fields in ({}, {"expect_calls": [{"tool": "update"}]}):
        assert verdict(events, **fields).notes[0].endswith(f"update (call 2) {said}")
