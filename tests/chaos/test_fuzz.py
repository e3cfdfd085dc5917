"""Quick, seeded versions of the fuzzers, and proof that each kind can fail."""

import random

import pytest

from baize.errors import Invalid
from scripts.chaos import doors, parsers
from scripts.chaos.faults import database
from scripts.chaos.stage import Stage, stage


@pytest.mark.parametrize("name", parsers.TARGETS)
def test_a_parser_accepts_or_refuses_damaged_input(name):
    accepted, failures = parsers.fuzz(parsers.TARGETS[name], seed=1, inputs=100)
    assert failures == []
    assert accepted


def test_a_crash_and_a_hang_are_failures_and_a_refusal_is_not(monkeypatch):
    def refuse():
        raise Invalid("No.")

    def spin():
        while True:
            pass

    monkeypatch.setattr(parsers, "HANG_S", 0.1)
    behaviours = [refuse, lambda: 1 / 0, spin, dict]
    accepted, (crash, hang) = parsers.fuzz(lambda dice: behaviours.pop(0)(), seed=1, inputs=4)
    assert accepted == 1
    assert "ZeroDivisionError" in crash
    assert "Hang" in hang


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with stage(tmp_path_factory.mktemp("stage")) as staged:
        yield staged


@pytest.fixture
def staged(shared):
    return Stage(shared.server, shared.model, shared.tickets)


@pytest.mark.parametrize("name", doors.FUZZERS)
def test_damaged_requests_get_no_server_error(staged, name):
    fuzz, inputs = doors.FUZZERS[name]
    routes = fuzz(staged, seed=1, inputs=inputs)
    assert staged.failures == []
    assert len(routes & staged.reached) > len(routes) / 3


def test_a_server_error_is_a_failure(staged):
    with database(staged.server) as db:
        db.execute("ALTER TABLE conversations RENAME TO gone")
        try:
            doors.Visitor(staged, random.Random(1)).look("/ui/conversations")
        finally:
            db.execute("ALTER TABLE gone RENAME TO conversations")
    (failure,) = staged.failures
    assert "no such table" in failure


def test_generated_settings_reach_nothing_but_our_own_stub(staged):
    ours = staged.tickets.url
    given = {
        "spec": "api.yaml",
        "tls": {},
        "mcp": {"command": "a", "url": "b"},
        "more": "HTTPS://a.invalid/b",
    }
    safe = {"spec": f"{ours}/openapi.json", "base_url": ours, "mcp": {"url": ours}, "more": ours}
    assert staged.confined(given) == safe
