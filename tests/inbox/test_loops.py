"""A service that announces each write with a webhook, to an agent that answers each with a write."""

from itertools import count

import pytest

from tests.harness import call, script
from tests.inbox.sending import channel, deliveries, send, sql
from tests.stub import eventually

KEYS = count()


@pytest.fixture(scope="module")
def settings():
    channels = [channel(id) for id in ("same", "quoted", "busy")] + [channel("blind", max_streak=8)]
    return {"connector": {"auto_approve": ["create_ticket"]}, "inbox": channels}


def event(title, **more):
    return {"input": script(call("create_ticket", title=title)), "idempotency_key": str(next(KEYS))} | more


@pytest.mark.parametrize(
    ("id", "title", "more", "writes", "sign"),
    [
        ("same", "x", {"external_id": "7"}, 6, "max_echoes"),
        ("quoted", "The printer is offline", {}, 6, "max_echoes"),
        ("blind", "y", {}, 9, "max_streak"),
    ],
)
def test_the_loop_stops_at_a_person(baize, tickets, id, title, more, writes, sign):
    sql(baize, "UPDATE events SET at = at - 600")
    tickets.before = lambda seen: send(baize, id, event(title, **more)) and None
    send(baize, id, event(title, **more))
    held = eventually(lambda: [one for one in deliveries(baize, id) if one["run_status"] == "waiting_human"])
    assert len(tickets.writes()) == writes
    assert sign in held[0]["reason"]
    assert baize.events(held[0]["run_id"])[0]["data"]["note"] == held[0]["reason"]
    tickets.before = lambda seen: None
    baize.approve(held[0]["run_id"])


def test_unrelated_deliveries_that_each_cause_a_write_are_no_loop(baize, tickets):
    for at in range(12):
        baize.wait(send(baize, "busy", event(f"Printer number {at} is offline"))["run_id"], "succeeded")
    assert len(tickets.writes()) == 12
