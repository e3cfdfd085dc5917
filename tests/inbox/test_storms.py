"""Many deliveries at once, over two workers."""

import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from baize.channels.inbox.history import KEPT
from tests.inbox.sending import channel, deliveries, post, send, signed, sql
from tests.stub import eventually

SIZE = int(os.environ.get("BAIZE_TEST_DELIVERIES", "200"))


@pytest.fixture(scope="module")
def settings():
    limited = [
        channel(id, rate_per_minute=5, ignore={"payload.input": "noise"}) for id in ("few", "besieged")
    ]
    return {"workers": 2, "max_background_runs": 2, "inbox": [*limited, channel("wide")]}


def together(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def test_past_the_rate_the_answer_is_429_until_the_allowance_returns(baize):
    bodies = [{"input": f"alert {at}"} for at in range(20)]
    answers = together(lambda body: post(baize, "few", body, signed(body)), bodies)
    assert Counter(answer.status_code for answer in answers) == {202: 5, 429: 15}
    body, refused = next(pair for pair in zip(bodies, answers, strict=True) if pair[1].status_code == 429)
    assert refused.json()["error"]["code"] == "rate_limited"
    assert 1 <= int(refused.headers["Retry-After"]) <= 12
    sql(baize, "UPDATE rates SET at = at - ?", int(refused.headers["Retry-After"]))
    send(baize, "few", body)


def test_unsigned_repeated_and_filtered_traffic_uses_no_allowance_and_bounded_space(baize):
    first = {"input": "first", "idempotency_key": "k"}
    send(baize, "besieged", first)
    together(lambda _: post(baize, "besieged", first, {}, 401), range(100))
    together(lambda _: send(baize, "besieged", first, 200), range(KEPT + 20))
    together(lambda _: send(baize, "besieged", {"input": "noise"}, 200), range(10))
    for at in range(4):
        send(baize, "besieged", {"input": f"real {at}"})
    send(baize, "besieged", first, 200)
    eventually(
        lambda: sum(one["count"] for one in deliveries(baize, "besieged", outcome="unverified")) == 100
    )
    kept = Counter(one["outcome"] for one in deliveries(baize, "besieged", limit=500))
    assert (kept["accepted"], kept["repeat"]) == (5, KEPT)
    assert kept["unverified"] < 100


def test_copies_that_arrive_together_start_one_run(baize):
    body = {"input": "race", "idempotency_key": "race"}
    answers = together(lambda _: post(baize, "wide", body, signed(body)), range(16))
    assert Counter(answer.status_code for answer in answers) == {202: 1, 200: 15}
    assert len({answer.text for answer in answers}) == 1


def test_a_storm_drains_in_order_under_the_cap_while_people_are_served(baize, model):
    eventually(lambda: not sql(baize, "SELECT 1 FROM runs WHERE ended_at IS NULL"))
    calm = threading.Event()
    model.before = lambda seen: "storm" in str(seen.json["messages"]) and not calm.wait(60)
    runs = [send(baize, "wide", {"input": f"storm {at}"})["run_id"] for at in range(20)]
    baize.run("A person asks.")
    eventually(lambda: [run["id"] for run in baize.get("/v0/runs", status="running")["items"]] == runs[1::-1])
    calm.set()
    for run in runs:
        baize.wait(run, "succeeded")
    started = sql(baize, "SELECT run_id FROM events WHERE type = 'run.started' ORDER BY id")
    assert [run for (run,) in started if run in runs] == runs


@pytest.mark.timeout(900)
def test_a_kill_in_the_middle_leaves_exactly_one_run_for_each_delivery(launch):
    baize = launch(workers=2, inbox=[channel("flood", rate_per_minute=10**6)])
    answers, cut_off = [], []

    def deliver(at):
        """As a sender does: again, until there is an answer."""
        body = {"input": f"alert {at}", "idempotency_key": str(at)}
        try:
            answer = post(baize, "flood", body, signed(body))
        except requests.RequestException:
            cut_off.append(at)
            return False
        answers.append((at, answer.status_code, answer.json()))
        return True

    with ThreadPoolExecutor(8) as pool:
        copies = [at for at in range(SIZE) for _ in range(2)]
        done = pool.map(lambda at: eventually(lambda: deliver(at), 120), copies)
        eventually(lambda: len(answers) >= SIZE, 600)
        baize.restart()
        list(done)
    eventually(lambda: not sql(baize, "SELECT 1 FROM runs WHERE ended_at IS NULL LIMIT 1"), 600)

    assert cut_off
    assert {status for _, status, _ in answers} == {200, 202}
    assert max(Counter(at for at, status, _ in answers if status == 202).values()) == 1
    promised = {(answer["run_id"], f"alert {at}", "succeeded") for at, _, answer in answers}
    assert len(promised) == SIZE
    assert sorted(sql(baize, "SELECT id, input, status FROM runs")) == sorted(promised)
