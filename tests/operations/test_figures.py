"""Metrics, the overview and the line that ends a run, over two workers."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser import Console, look
from tests.harness import Baize, Client, call, close_ticket, script, usual_config
from tests.operations.looking import database, metrics, query
from tests.stub import Answer, eventually

SECRET = "tulip-7731"


@pytest.fixture(scope="module")
def baize(tmp_path_factory, _model, _tickets):
    config = usual_config(_model, _tickets, workers=2, log_format="JSON", log_level="debug")
    with Baize(tmp_path_factory.mktemp("baize"), config, env={"OPENAI_LOG": "debug"}) as server:
        yield server


@pytest.fixture(scope="module")
def runs(baize, _model):
    """By status."""
    runs = {name: baize.run(close_ticket(at), "waiting_human") for at, name in enumerate("abcd", 700)}
    query(database(baize), "UPDATE approvals SET created_at = created_at - 120 WHERE run_id = ?", runs["a"])
    baize.decide(baize.pending(runs["a"])[0], arguments={"id": 700, "priority": 2})
    baize.decide(baize.pending(runs["b"])[0], "reject", comment=SECRET)
    query(database(baize), "UPDATE approvals SET expires_at = 1 WHERE run_id = ?", runs["c"])
    baize.run(script(call("get_ticket", id=10**7), call(SECRET), SECRET))
    _model.before = lambda seen: SECRET in seen.body.decode() and Answer({"error": {"message": SECRET}}, 400)
    failed = baize.run(SECRET, "failed")
    _model.before = lambda seen: None
    eventually(lambda: baize.get(f"/v0/runs/{runs['c']}")["status"] == "cancelled")
    baize.wait(runs["a"], "succeeded")
    return {"succeeded": runs["a"], "rejected": runs["b"], "cancelled": runs["c"], "failed": failed}


def counters(baize):
    return {
        key: value for key, value in metrics(baize).items() if re.search("_(total|count|bucket)$", key[0])
    }


def test_metrics_count_what_happened(baize, runs):
    found = metrics(baize)
    expected = {
        ("runs_ended_total", "agent", "succeeded"): 2,
        ("runs_ended_total", "agent", "failed"): 1,
        ("runs_ended_total", "agent", "rejected"): 1,
        ("runs_ended_total", "agent", "cancelled"): 1,
        ("run_duration_seconds_count", "agent"): 5,
        ("runs_unfinished", "waiting_human"): 1,
        ("approvals_pending", "approval"): 1,
        ("approvals_pending", "in_doubt"): 0,
        ("decisions_total", "agent", "approve"): 1,
        ("decisions_total", "agent", "reject"): 1,
        ("decisions_total", "agent", "expired"): 1,
        ("decisions_total", "agent", "revise"): 0,
        ("approval_wait_seconds_bucket", "agent", "60.0"): 1,  # The edited one waited since its first card.
        ("approval_wait_seconds_bucket", "agent", "300.0"): 2,
        ("writes_total", "agent", "applied"): 1,
        ("tool_calls_total", "get_ticket"): 5,
        ("tool_errors_total", "get_ticket"): 1,
        ("tool_errors_total", "(unknown)"): 1,
        ("tokens_total", "agent", "prompt"): 12 * 9,
        ("tokens_total", "agent", "completion"): 12,
        ("connector_down", "tickets"): 0,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert SECRET not in str(found)


def test_every_worker_gives_the_same_counters_before_and_after_a_crash(baize, runs):
    first = counters(baize)
    assert all(counters(baize) == first for _ in range(10))
    caught_up = "SELECT 1 FROM tallied WHERE event = (SELECT max(id) FROM events)"
    eventually(lambda: query(database(baize), caught_up))
    eventually(lambda: baize.log.count("A run ended") == 5)
    assert counters(baize.restart()) == first


def test_figures_need_a_token_that_may_see_everything(baize):
    caller, viewer = baize.user("cy", "caller"), baize.user("vi", "viewer")
    for path in ("/metrics", "/v0/overview"):
        answers = [one.request("GET", path).status_code for one in (Client(baize.url, ""), caller, viewer)]
        assert answers == [401, 403, 200]
    assert Console(caller).get("/ui/overview").status_code == 403
    assert Client(baize.url, "").get("/readyz") == {"status": "ok"}


@pytest.mark.parametrize(("period", "steps"), [("24h", 24), ("7d", 28), ("30d", 30), ("90d", 90)])
def test_each_period_adds_up(baize, runs, period, steps):
    found = baize.get("/v0/overview", period=period)
    total = found["total"]
    assert total["runs"] == {"succeeded": 2, "failed": 1, "rejected": 1, "cancelled": 1}
    assert (total["tokens"], total["calls"], total["call_errors"], total["waits"]) == (120, 7, 2, 2)
    assert (len(found["steps"]), sum(step["tokens"] for step in found["steps"])) == (steps, 120)
    assert found["errors_by_tool"] == {"get_ticket": 1, "(unknown)": 1}


def test_the_log_has_one_line_for_each_end_and_nobodys_text(baize, runs, model):
    eventually(lambda: baize.log.count("A run ended") == 5)
    lines = [json.loads(line) for line in baize.log.splitlines() if not line.startswith("Baize is starting")]
    ends = {line["run_id"]: line for line in lines if line["message"] == "A run ended"}
    assert {status: ends[run]["status"] for status, run in runs.items()} == {one: one for one in runs}
    assert (ends[runs["succeeded"]]["tokens"], ends[runs["succeeded"]]["writes_applied"]) == (30, 1)
    assert not [text for text in (SECRET, model.url, baize.token, "Printer") if text in baize.log]


def test_the_overview_page_shows_the_figures(baize, runs, signed_in):
    hour = int(time.time()) // 3600 * 3600
    earlier = [
        ("runs", "succeeded", 40),
        ("runs", "failed", 3),
        ("runs", "rejected", 6),
        ("tokens", "prompt", 90_000),
    ]
    earlier += [
        ("calls", "", 120),
        ("call_errors", "update_ticket", 4),
        ("waits", "900", 9),
        ("wait_s", "", 4000),
    ]
    values = [
        (hour - ago * 3600, name, label, most * (1 + (ago * 7 + at * ago) % 11) // 11)
        for ago in range(30, 160)
        for at, (name, label, most) in enumerate(earlier)
    ]
    marks = ", ".join(["(3600, ?, ?, '', ?, ?)"] * len(values))
    query(database(baize), f"INSERT INTO tallies VALUES {marks}", *(one for row in values for one in row))
    try:
        page = signed_in(baize, "/ui/overview")
        expect(page.locator(".stat", has_text="Runs ended")).to_contain_text("1 failed")
        expect(page.locator(".outcomes rect")).to_have_count(4)
        page.get_by_role("link", name="7 days").click()
        failed = 1 + sum(value for _, _, label, value in values if label == "failed")
        expect(page.locator(".legend .failed")).to_have_text(f"{failed} failed")
        look(page, "overview")
    finally:
        query(database(baize), "DELETE FROM tallies WHERE span = 3600 AND start < ?", hour - 24 * 3600)
