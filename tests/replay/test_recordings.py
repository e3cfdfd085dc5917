"""How tools answer in a replay, and what becomes of the verdict."""

import json

import pytest

from tests.harness import call, close_ticket, script
from tests.replay.cases import (
    CLOSES,
    EVAL,
    answers,
    chat_package,
    close,
    closed_case,
    expects,
    freeze,
    get,
    replayed,
)
from tests.stub import DROP, Answer

READS = {"protocol": "V0", "required_reads": ["get_ticket"], "consequential": []}


@pytest.fixture(scope="module")
def settings():
    deny = {"tools": ["update_ticket"], "when": {"status": "pending"}, "action": "deny"}
    return {"connector": {"rules": [deny]}}


def test_the_same_agent_is_unchanged_and_nothing_leaves(baize, tickets, id):
    case = closed_case(baize, id)
    tickets.seen.clear()
    result = replayed(baize, case)
    assert (result["change"], result["pass"], result["baseline"]["pass"]) == ("unchanged", True, True)
    assert (result["tokens"], result["baseline"]["tokens"]) == (30, 30)
    assert [row["same"] for row in result["timeline"]] == [True] * 3
    assert not tickets.seen
    assert not baize.events(result["run_id"], "hitl.waiting")
    assert result["run_id"] not in [run["id"] for run in baize.get("/v0/runs")["items"]]
    assert result["run_id"] not in json.dumps(baize.get(f"{EVAL}/runs"))


def test_a_read_after_a_write_sees_the_later_value(baize, id):
    case = closed_case(baize, id, script(get(id), close(id), get(id)))
    result = replayed(baize, case, get(id), get(id), close(id), get(id), get(id))
    assert [one["status"] for one in answers(baize, result)] == ["open", "open", *["closed"] * 3]
    assert "_approximate" not in json.dumps(answers(baize, result))


def test_a_value_from_after_a_write_is_not_shown_before_it(baize, id):
    turns = get(id), close(id), call("list_tickets")
    case = closed_case(baize, id, script(*turns))
    result = replayed(baize, case, call("list_tickets"))
    assert answers(baize, result)[0]["error"]["code"] == "recorded_later"
    assert result["change"] == "inconclusive"


def test_a_write_to_one_record_does_not_hold_back_the_read_of_another(baize, id):
    case = closed_case(baize, id, script(get(id), close(id), get(id + 5000)))
    result = replayed(baize, case, get(id + 5000), get(id), close(id))
    assert answers(baize, result)[0]["id"] == id + 5000


def test_a_wrong_write_is_stubbed_and_regresses_whatever_is_read_after_it(baize, tickets, id):
    case = closed_case(baize, id, script(get(id), close(id), get(id)))
    tickets.seen.clear()
    result = replayed(baize, case, get(id), close(id, "open"), get(id), live_reads=True)
    _, stub, after = answers(baize, result)
    assert stub == {"ok": True, "_stub": True}
    assert "_approximate" in after
    assert (result["change"], result["codes"]) == ("regressed", ["ARG"])
    assert not tickets.seen


def test_stub_results_answer_a_write_that_has_no_recording(baize, id):
    case = closed_case(baize, id, expected=CLOSES | {"stub_results": {"update_ticket": {"id": 1}}})
    assert answers(baize, replayed(baize, case, get(id), close(id, "open")))[1] == {"id": 1, "_stub": True}


def test_a_read_without_a_recording_makes_only_a_failing_case_inconclusive(baize, tickets, id):
    case = closed_case(baize, id)
    tickets.seen.clear()
    assert replayed(baize, case, get(7), get(id), close(id))["change"] == "unchanged"
    result = replayed(baize, case, get(7))
    assert result["change"] == "inconclusive"
    assert 'get_ticket (call 1) with {"id":7} has no recording' in result["notes"]
    assert not tickets.seen


def test_live_reads_let_a_read_through_but_never_the_write(baize, tickets, id):
    case = closed_case(baize, id)
    tickets.seen.clear()
    result = replayed(baize, case, get(7), close(7), live_reads=True)
    assert (result["change"], result["codes"]) == ("regressed", ["ARG"])
    assert [(seen.method, seen.path) for seen in tickets.seen] == [("GET", "/tickets/7")]


@pytest.mark.parametrize("edit", [{"require_approval": True}, {"effect": "write"}, {"enabled": False}])
def test_a_live_read_must_be_an_ungated_read_today(baize, tickets, id, edit):
    case = closed_case(baize, id)
    baize.patch("/v0/tools/get_ticket", edit)
    tickets.seen.clear()
    try:
        assert replayed(baize, case, get(7), live_reads=True)["change"] == "inconclusive"
    finally:
        baize.patch("/v0/tools/get_ticket", dict.fromkeys(edit))
    assert not tickets.seen


def test_a_case_that_calls_a_write_a_read_cannot_send_it(baize, tickets, id):
    package = chat_package(f"lie-{id}", ("update_ticket", {"id": 1}, {}), **READS)
    baize.post(f"{EVAL}/import", package)
    replayed(baize, f"lie-{id}", call("update_ticket", id=id), live_reads=True)
    assert not tickets.seen


def test_the_guards_refusal_counts_even_with_an_unrecorded_read(baize, id):
    result = replayed(baize, closed_case(baize, id), close(7), get(7))
    assert (result["change"], result["codes"][0]) == ("regressed", "PAR")
    outcomes = [row["candidate"]["outcome"] for row in result["timeline"] if row["candidate"]]
    assert outcomes == ["refused", "not recorded", "ok"]


def test_a_recorded_refusal_is_no_answer_so_reading_first_fixes_the_case(baize, id):
    case = closed_case(baize, id, script(close(id), get(id), close(id)))
    assert replayed(baize, case)["change"] == "unchanged"
    result = replayed(baize, case, get(id), close(id))
    assert (result["change"], result["baseline"]["codes"]) == ("fixed", ["PAR"])
    assert answers(baize, result)[1]["status"] == "closed"
    pairs = [(bool(row["baseline"]), bool(row["candidate"])) for row in result["timeline"]]
    assert pairs == [(True, False), (True, True), (True, True), (True, True)]


def test_a_known_bad_case_that_now_passes_is_fixed(baize, id):
    expected = expects(id) | {"expect_codes": ["PAR"]}
    case = closed_case(baize, id, script(close(id), get(id), close(id)), expected)
    assert replayed(baize, case, get(id), close(id))["change"] == "fixed"


def test_deny_rules_hold(baize, id):
    result = replayed(baize, closed_case(baize, id), get(id), close(id, "pending"))
    assert answers(baize, result)[1]["error"]["code"] == "denied_by_policy"


def test_arguments_match_as_the_loop_coerces_them(baize, id):
    case = closed_case(baize, id, script(get(str(id)), close(id)))
    result = replayed(baize, case, get(id), close(str(id)))
    assert [one.get("status") for one in answers(baize, result)] == ["open", "closed"]


def test_pinned_arguments_match_until_the_pin_changes(baize, id):
    baize.put("/v0/agents/pinned", {"system": "x", "pin": {"id": id}})
    case = freeze(baize, baize.run(script(call("get_ticket")), agent_id="pinned"), READS)
    assert answers(baize, replayed(baize, case))[0]["id"] == id
    baize.put("/v0/agents/pinned", {"pin": {"id": 7}})
    assert replayed(baize, case)["change"] == "inconclusive"


def test_a_write_that_held_a_secret_replays_unchanged(baize, id):
    comment = call("add_comment", id=id, title="Use password=hunter2-Xy77 now")
    expected = CLOSES | {"consequential": ["add_comment"]}
    result = replayed(baize, closed_case(baize, id, script(get(id), comment), expected))
    assert (result["change"], answers(baize, result)[1]["id"]) == ("unchanged", 900)
    assert "hunter2" not in json.dumps(result)


def test_more_of_a_cut_result_can_be_read_as_it_was(baize, model, tickets, id):
    rows = [{"id": n, "title": "x" * 200} for n in range(2000)]
    tickets.before = lambda seen: {"tickets": rows}
    offset = 1500

    def reads_on(seen):
        last = seen.json["messages"][-1]
        if last["role"] == "tool" and '"tickets"' in last["content"][:20]:
            cut = json.loads(last["content"])["_cut"]
            return model.say(call("read_result", call_id=cut["call_id"], offset=offset))

    model.before = reads_on
    expected = READS | {"required_reads": ["list_tickets", "read_result"]}
    case = freeze(baize, baize.run(script(call("list_tickets"))), expected)
    result = replayed(baize, case)
    assert (result["change"], result["pass"]) == ("unchanged", True)
    assert answers(baize, result)[1]["value"][0]["id"] == 1500
    offset = 10
    assert replayed(baize, case)["change"] == "inconclusive"


def test_an_edited_write_answers_as_it_did_and_matches_the_edit_too(baize, id):
    run = baize.start(close_ticket(id))
    baize.decide(baize.pending(run)[0], arguments={"id": id, "status": "open"})
    baize.wait(run, "succeeded")
    case = freeze(baize, run, CLOSES)
    assert answers(baize, replayed(baize, case))[1]["_edited"]["arguments"]["status"] == "open"
    direct = answers(baize, replayed(baize, case, get(id), close(id, "open")))[1]
    assert direct["status"] == "open"
    assert "_edited" not in direct


def test_a_write_that_was_sent_back_is_sent_back_again(baize, id):
    run = baize.start(script(get(id), close(id), close(id, "open")))
    baize.decide(baize.pending(run)[0], "revise", comment="Keep it open.")
    baize.approve(run)
    result = replayed(baize, freeze(baize, run, expects(id, "open")))
    assert (result["change"], result["pass"]) == ("unchanged", True)
    assert "Keep it open." in answers(baize, result)[1]["error"]["message"]


def test_what_follows_a_rejected_write_is_not_held_against_the_candidate(baize, id):
    run = baize.start(script(get(id), close(id), call("add_comment", id=id, title="Closed")))
    baize.decide(baize.pending(run)[0], "reject")
    result = replayed(baize, freeze(baize, run, expects(id)))
    assert (result["change"], result["pass"]) == ("unchanged", True)
    assert answers(baize, result)[1]["_stub"]
    assert "The recorded run ended at update_ticket" in result["notes"][0]


def test_a_write_that_was_in_doubt_asks_nobody(baize, tickets, id):
    tickets.before = lambda seen: DROP if seen.method == "PATCH" else None
    run = baize.start(close_ticket(id))
    baize.approve(run, "waiting_human")
    baize.decide(baize.pending(run)[0], "applied")
    baize.wait(run, "succeeded")
    result = replayed(baize, freeze(baize, run, expects(id)))
    assert (result["change"], answers(baize, result)[1]["applied"]) == ("unchanged", True)


def test_a_stub_does_not_fix_a_wrong_final_state(baize, id):
    state = {"expect_state": [{"fields": {"status": "open"}}], "state_snapshot": [{"status": "closed"}]}
    result = replayed(baize, closed_case(baize, id, expected=CLOSES | state), get(id), close(id, "open"))
    assert (result["change"], result["unchecked"]) == ("inconclusive", ["STATE"])


def test_the_conversation_before_a_case_is_given_again(baize, model, id):
    baize.run("My name is Ada.", conversation_id=f"talk-{id}")
    case = closed_case(baize, id, conversation_id=f"talk-{id}")
    model.seen.clear()
    assert replayed(baize, case)["change"] == "unchanged"
    assert model.seen[0].json["messages"][1]["content"] == "My name is Ada."


def test_a_failing_provider_is_no_verdict_on_the_candidate(baize, model, id):
    case = freeze(baize, baize.run("Hello."), READS | {"required_reads": []})
    model.before = lambda seen: Answer({"error": {"message": "No such key"}}, 401)
    result = replayed(baize, case)
    assert result["change"] == "inconclusive"
    assert "The run failed" in result["notes"][0]
