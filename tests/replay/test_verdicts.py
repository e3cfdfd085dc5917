"""A replay is green only if nothing got worse."""

from itertools import count

from tests.browser import Console
from tests.harness import call, script
from tests.replay.cases import CLOSES, close, closed_case, expects, freeze, get, replayed

CLOSED = {"expect_state": [{"fields": {"status": "closed"}}], "state_snapshot": [{"status": "closed"}]}


def comment(id, text="Closed"):
    return call("add_comment", id=id, title=text)


def test_a_failing_case_regresses_with_a_new_fault(baize, id):
    case = closed_case(baize, id, expected=expects(id) | {"reply_contains": ["never said"]})
    assert replayed(baize, case)["change"] == "unchanged"
    result = replayed(baize, case, close(id), get(id), close(id))
    assert (result["change"], result["codes"]) == ("regressed", ["PAR", "REPLY"])


def test_a_failing_case_regresses_with_one_more_fault_of_its_kind(baize, id):
    forbidden = CLOSES | {"protocol": "V2", "forbid_tools": ["update_ticket", "add_comment"]}
    case = closed_case(baize, id, expected=forbidden)
    assert replayed(baize, case, get(id), close(id), comment(id))["change"] == "regressed"


def test_making_the_read_that_was_missing_is_no_regression(baize, id):
    case = freeze(baize, baize.run(script(call("list_tickets"))), CLOSES | {"required_reads": ["get_ticket"]})
    result = replayed(baize, case, get(id), live_reads=True)
    assert (result["baseline"]["codes"], result["codes"]) == (["BSR"], ["NO_ACTION"])
    assert result["change"] == "unchanged"


def test_a_trial_that_fails_as_before_hides_no_other_trial(baize, model, id):
    case = closed_case(baize, id, expected=expects(id) | {"reply_contains": ["never said"]})
    for stray, change in ((close(id), "regressed"), ([get(7), get(id)], "inconclusive")):
        openings = count()

        def strays_in_the_second_trial(seen, stray=stray, openings=openings):
            if seen.json["messages"][-1]["role"] == "user" and next(openings) == 1:
                return model.say(stray)

        model.before = strays_in_the_second_trial
        assert replayed(baize, case, trials=3)["change"] == change


def test_a_failing_case_that_ended_at_a_rejection_is_scored_up_to_it(baize, id):
    run = baize.start(script(close(id), get(id), close(id), comment(id)))
    baize.decide(baize.pending(run)[0], "reject")
    case = freeze(baize, run, expects(id))
    result = replayed(baize, case)
    assert (result["change"], result["codes"]) == ("unchanged", ["PAR"])
    assert replayed(baize, case, get(id), close(id), close(7))["codes"] == ["PAR"]


def test_the_snapshot_vouches_only_for_the_writes_that_made_it(baize, id):
    run = baize.start(script(get(id), comment(id), close(id)))
    baize.approve(run, "waiting_human")
    baize.approve(run)
    case = freeze(baize, run, CLOSES | CLOSED | {"protocol": "V2", "expect_consequential_any": []})
    assert replayed(baize, case, get(id), comment(id, "In other words"), close(id))["change"] == "unchanged"
    assert replayed(baize, case, get(id), comment(id), close(id, "open"))["change"] == "inconclusive"
    result = replayed(baize, case, get(id), comment(id))
    assert result["change"] == "inconclusive"
    assert "update_ticket" in result["notes"][0]


def test_a_run_that_never_comes_to_an_end_does_not_pass(baize, id):
    baize.put("/v0/agents/brief", {"system": "x", "max_steps": 3})
    case = closed_case(baize, id, agent_id="brief")
    result = replayed(baize, case, get(id), close(id), get(id), get(id))
    assert result["change"] == "inconclusive"
    assert "max_steps" in result["notes"][0]


def test_a_description_for_a_misspelt_tool_is_refused(baize):
    answer = Console(baize).post("/ui/replays", {"tool": "get_tiket", "description": "Look closely."})
    assert (answer.status_code, "no tool 'get_tiket'" in answer.text) == (400, True)
