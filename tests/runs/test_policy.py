"""Policy by argument, edits, and tools that change while an approval waits."""

import copy
import json
from types import SimpleNamespace

import pytest

from tests.harness import call, close_ticket, script
from tests.stub import DROP, Answer

RULES = [
    {"tools": ["refund"], "when": {"amount": {"op": "le", "value": 50}}, "action": "allow"},
    {"tools": ["refund"], "when": {"amount": {"op": "gt", "value": 1000}}, "approvals": 2},
    {"tools": ["refund"], "when": {"customer": "acme"}, "approvers": ["Ann", "cy"]},
    {"tools": ["delete_*"], "action": "deny", "reason": "Close it instead."},
    {"tools": ["get_ticket"], "when": {"id": 13}, "action": "deny"},
]


@pytest.fixture(scope="module")
def settings():
    return {"connector": {"rules": RULES}}


@pytest.fixture(scope="module")
def team(baize):
    return SimpleNamespace(**{name: baize.user(name, "operator") for name in ("ann", "bo", "cy")})


def refund(amount, customer="someone"):
    return script(call("refund", amount=amount, customer=customer))


def amounts(tickets):
    return [write.json["amount"] for write in tickets.writes()]


def test_a_small_refund_goes_through(baize, tickets):
    baize.run(refund(50))
    assert amounts(tickets) == [50]


@pytest.mark.parametrize(
    ("amount", "needed"), [(51, 1), (1001, 2), ("1e9", 2), ("lots", 2), ([5], 2), (True, 2)]
)
def test_a_mistyped_value_never_loosens_a_rule(baize, tickets, amount, needed):
    (approval,) = baize.pending(baize.start(refund(amount)))
    assert (approval["card"]["demand"]["approvals"], tickets.writes()) == (needed, [])


def test_two_approvals_are_two_people_and_neither_asked(baize, team, tickets):
    (approval,) = baize.pending(run := team.ann.start(refund(5000)))
    team.ann.decide(approval, expect=403)
    assert team.bo.decide(approval)["status"] == "waiting_human"
    assert team.bo.decide(approval, expect=409)["error"]["code"] == "already_voted"
    team.bo.decide(approval, arguments=approval["arguments"], expect=409)
    assert tickets.writes() == []
    team.cy.decide(approval)
    baize.wait(run, "succeeded")
    assert amounts(tickets) == [5000]
    entries = baize.get("/v0/audit", action="approval", tool="refund")["items"]
    assert [entry["actor"] for entry in entries if entry["subject"] == run] == ["cy", "bo"]


def test_only_named_people_approve_whatever_the_case_or_the_amount(baize, team, tickets):
    (approval,) = baize.pending(run := baize.start(refund(5, "ACME")))
    assert "ann, cy" in team.bo.decide(approval, expect=403)["error"]["message"]
    baize.decide(approval, expect=403)
    team.bo.decide(approval, arguments={"amount": 5, "customer": "other"}, expect=403)
    team.ann.approve(run)
    assert amounts(tickets) == [5]


def test_a_denied_tool_bothers_nobody(baize, tickets, id):
    run = baize.run(script(call("get_ticket", id=id), call("delete_ticket", id=id)))
    error = baize.results(run)[-1]["content"]["error"]
    assert (error["code"], tickets.writes()) == ("denied_by_policy", [])
    assert "Close it instead." in error["message"]


def test_a_denied_read_is_not_made_for_the_write_that_rests_on_it(baize, tickets):
    tickets.before = lambda seen: Answer({}, 400) if seen.method == "PATCH" else None
    baize.approve(baize.start(close_ticket(13)))
    assert [seen.method for seen in tickets.seen] == ["PATCH"]


@pytest.mark.parametrize(("asked", "edited"), [(True, 1), ([1], [True])])
def test_an_edit_of_a_values_type_alone_is_an_edit(baize, team, tickets, asked, edited):
    (approval,) = baize.pending(run := baize.start(refund(asked)))
    team.ann.decide(approval, arguments={"amount": edited, "customer": "someone"})
    assert json.dumps(baize.events(run, "hitl.edited")[0]["arguments"]["amount"]) == json.dumps(edited)


def test_an_edit_nested_too_deep_to_store_is_refused(baize):
    (approval,) = baize.pending(baize.start(refund(100)))
    deep = json.loads("[" * 197 + "]" * 197)
    assert "100" in baize.decide(approval, arguments={"amount": deep}, expect=400)["error"]["message"]
    assert approval in baize.get("/v0/hitl/pending")["pending"]


def test_an_edit_is_sent_recorded_and_told_to_the_model(baize, tickets, model):
    (approval,) = baize.pending(run := baize.start(refund(100)))
    baize.decide(approval, arguments={"amount": 80, "customer": "someone"})
    baize.wait(run, "succeeded")
    (edit,) = baize.events(run, "hitl.edited")
    assert (edit["original"]["amount"], edit["arguments"]["amount"], amounts(tickets)) == (100, 80, [80])
    assert baize.events(run, "llm.tool_call")[0]["arguments"]["amount"] == 100
    assert json.loads(model.seen[-1].json["messages"][-1]["content"])["_edited"]["arguments"]["amount"] == 80


def test_an_edit_across_a_threshold_needs_what_the_new_amount_needs(baize, team, tickets):
    (approval,) = baize.pending(run := baize.start(refund(100)))
    assert team.ann.decide(approval, arguments={"amount": 9000, "customer": "x"})["status"] == "waiting_human"
    team.bo.decide(approval, expect=409)
    (edited,) = baize.pending(run)
    assert (edited["arguments"]["amount"], edited["votes"], tickets.writes()) == (9000, ["ann"], [])
    team.bo.approve(run)
    assert amounts(tickets) == [9000]


def test_an_edit_voids_earlier_votes(baize, team, tickets):
    (approval,) = baize.pending(run := baize.start(refund(2000)))
    team.ann.decide(approval)
    team.bo.decide(approval, arguments={"amount": 3000, "customer": "x"})
    assert (baize.pending(run)[0]["votes"], tickets.writes()) == (["bo"], [])


def test_an_edit_by_the_requester_does_not_count_as_their_vote(baize, tickets):
    (approval,) = baize.pending(run := baize.start(refund(100)))
    baize.decide(approval, arguments={"amount": 3000, "customer": "x"})
    assert (baize.pending(run)[0]["votes"], tickets.writes()) == ([], [])


@pytest.mark.parametrize(
    ("change", "code"), [({"id": 2}, "evidence_missing"), ({"status": "gone"}, "invalid_arguments")]
)
def test_an_edit_that_fails_the_guard_or_the_schema_changes_nothing(baize, tickets, id, change, code):
    (approval,) = baize.pending(run := baize.start(close_ticket(id)))
    assert (
        baize.decide(approval, arguments=approval["arguments"] | change, expect=400)["error"]["code"] == code
    )
    assert (baize.pending(run), tickets.writes()) == ([approval], [])


def test_a_resend_needs_the_same_approvers_as_the_write(baize, team, tickets):
    tickets.before = lambda seen: DROP if len(tickets.seen) == 1 else None
    (approval,) = baize.pending(run := baize.start(refund(5000)))
    team.ann.decide(approval)
    team.bo.decide(approval)
    (doubt,) = baize.pending(run)
    baize.decide(doubt, "resend", expect=403)
    assert team.ann.decide(doubt, "resend")["status"] == "waiting_human"
    assert amounts(tickets) == [5000]
    team.cy.decide(doubt, "resend")
    baize.wait(run, "succeeded")
    assert amounts(tickets) == [5000, 5000]


@pytest.fixture
def shop(baize, tickets):
    """Imports a connector through the API, again and again."""

    def put(path="/refunds", **settings):
        spec = copy.deepcopy(tickets.spec) | {"paths": {path: tickets.spec["paths"]["/refunds"]}}
        body = {
            "type": "openapi",
            "spec_content": json.dumps(spec),
            "base_url": tickets.url,
            "prefix": "shop_",
        }
        return baize.put("/v0/connectors/shop", body | settings)

    yield put
    baize.request("DELETE", "/v0/connectors/shop")


@pytest.fixture
def waiting(baize, shop):
    shop()
    return baize.run(script(call("shop_refund", amount=7)), "waiting_human")


def test_a_reimport_that_changes_nothing_keeps_the_approval(baize, shop, waiting):
    shop(timeout_s=30)
    assert baize.approve(waiting)["writes"]["applied"] == 1


def test_a_reimport_that_moves_the_tool_asks_again(baize, tickets, shop, waiting):
    shop("/tickets")
    baize.approve(waiting, "waiting_human")
    assert (baize.pending(waiting)[0]["request"]["url"], tickets.writes()) == (f"{tickets.url}/tickets", [])
    baize.approve(waiting)
    assert [write.path for write in tickets.writes()] == ["/tickets"]


def test_a_stricter_policy_asks_again(baize, tickets, shop, waiting):
    shop(rules=[{"tools": ["*"], "approvals": 2}])
    baize.approve(waiting, "waiting_human")
    assert (baize.pending(waiting)[0]["card"]["demand"]["approvals"], tickets.writes()) == (2, [])


@pytest.mark.parametrize("change", [{"enabled": False}, {"rules": [{"tools": ["*"], "action": "deny"}]}])
def test_a_tool_that_was_disabled_or_denied_meanwhile_sends_nothing(baize, tickets, shop, waiting, change):
    shop(**change)
    assert baize.approve(waiting)["writes"]["applied"] == 0
    assert (baize.results(waiting)[0]["is_error"], tickets.writes()) == (True, [])


def test_a_new_prefix_does_not_lift_the_rules_that_name_the_old_one(baize, tickets, shop):
    rules = [{"tools": ["shop_refund"], "action": "deny"}]
    shop(rules=rules)
    shop(rules=rules, prefix="store_")
    run = baize.run(script(call("store_refund", amount=7)))
    assert baize.results(run)[0]["content"]["error"]["code"] == "denied_by_policy"
