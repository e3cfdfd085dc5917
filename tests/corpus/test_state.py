import pytest

from tests.corpus.cases import EVAL, UNGATED, V1, ingest, package, path
from tests.harness import close_ticket
from tests.stub import Answer

AGENTS = [{"id": "agent", "tools": ["get_ticket"]}, {"id": "desk", "pin": {"queue": "it"}}]
RULES = [
    {"tools": ["get_ticket"], "when": {"id": 13}, "action": "deny"},
    {"tools": ["get_ticket"], "when": {"id": 14}, "action": "approve"},
]


@pytest.fixture(scope="module")
def settings():
    return {"agents": AGENTS, "connector": UNGATED | {"rules": RULES}}


@pytest.fixture
def case(baize, id):
    expected = [{"fields": {"id": id, "status": "closed"}}]
    return ingest(baize, baize.run(close_ticket(id), agent_id="desk"), **V1, expect_state=expected)


def check(client, case, tool, expect=200, **arguments):
    return client.post(path(case, "/check-state"), {"tool": tool, "arguments": arguments}, expect)


def test_the_live_state_is_stored_masked_and_scored(baize, tickets, case, id):
    assert case["verdict"]["codes"] == ["STATE"]
    tickets.ticket(id)["api_key"] = "k-live-0042"
    assert check(baize, case, "get_ticket", id=id) == {"pass": True, "codes": [], "notes": []}
    stored = baize.get(path(case))
    assert (stored["outcome"], stored["state_snapshot"]["api_key"]) == ("pass", "[masked]")
    tickets.ticket(id)["status"] = "open"
    assert check(baize, case, "get_ticket", id=id)["codes"] == ["STATE"]


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "code"),
    [
        ("update_ticket", {"id": 5, "status": "closed"}, 400, "not_a_read"),
        ("get_ticket", {"id": 13}, 403, "denied_by_policy"),
        ("get_ticket", {"id": 14}, 403, "approval_required"),
        ("list_tickets", {"queue": "payroll"}, 400, "invalid_request"),
        ("get_*", {"id": 5}, 404, "tool_not_found"),
    ],
)
def test_nothing_is_sent_but_a_read_that_policy_lets_through(
    baize, tickets, case, tool, arguments, status, code
):
    tickets.seen.clear()
    assert check(baize, case, tool, status, **arguments)["error"]["code"] == code
    assert not tickets.seen


def test_the_pin_of_the_cases_agent_applies(baize, tickets, case):
    check(baize, case, "list_tickets")
    assert "it" in str(tickets.seen[-1].query["queue"])


def test_an_operator_reads_no_more_than_the_cases_agent_could(baize, tickets, id):
    olga, case = baize.user("olga", "operator"), ingest(baize, baize.run("Hello"), **V1)
    olga.post(f"{EVAL}/import", package(f"foreign-{id}", "get_ticket"))
    tickets.seen.clear()
    for one in (case, {"id": f"foreign-{id}"}):
        assert check(olga, one, "list_tickets", 403)["error"]["code"] == "forbidden"
    assert not tickets.seen
    check(olga, case, "get_ticket", id=id)
    check(baize, case, "list_tickets")


def test_a_read_that_fails_leaves_the_snapshot(baize, tickets, case, id):
    check(baize, case, "get_ticket", id=id)
    before = baize.get(path(case))
    tickets.before = lambda seen: Answer({"message": "No access, token=abc123def456"}, 403)
    error = check(baize, case, "get_ticket", 502, id=id)["error"]
    assert "HTTP 403" in error["message"]
    assert "abc123def456" not in error["message"]
    assert baize.get(path(case)) == before


def test_a_draft_is_refused_before_anything_is_sent(baize, tickets, case, id):
    baize.patch(path(case), {"protocol": None})
    tickets.seen.clear()
    assert check(baize, case, "get_ticket", 400, id=id)["error"]["code"] == "not_scorable"
    assert not tickets.seen


def test_a_read_that_needs_a_login_runs_as_the_person_who_checks(launch, tickets):
    baize = launch(connector={"require_login": ["get_ticket"]})
    baize.put("/v0/accounts/tickets", {"token": "account-of-admin"})
    case, ana = ingest(baize, baize.run("Hello"), **V1), baize.user("ana", "operator")
    tickets.seen.clear()
    assert check(ana, case, "get_ticket", 400, id=5)["error"]["code"] == "login_required"
    assert not tickets.seen
    ana.put("/v0/accounts/tickets", {"token": "account-of-ana"})
    check(ana, case, "get_ticket", id=5)
    assert tickets.seen[-1].headers["Authorization"] == "Bearer account-of-ana"
