"""Two workers, kill -9 at each point of a write's life, and races between decisions."""

import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import requests

from tests.harness import ROOT, Baize, call, close_ticket, is_running, script, usual_config
from tests.stub import eventually


@pytest.fixture(scope="module", params=[False, True], ids=["serve", "gunicorn"])
def baize(request, tmp_path_factory, _model, _tickets):
    config = usual_config(_model, _tickets, workers=2)
    with Baize(tmp_path_factory.mktemp("baize"), config, plain=request.param) as server:
        yield server


class Trap:
    """Holds the first request of each key, as a slow server would, until it is sprung."""

    def __init__(self, key):
        self.key, self.caught, self.sprung = key, set(), threading.Event()

    def __call__(self, seen):
        if (key := self.key(seen)) and key not in self.caught:
            self.caught.add(key)
            self.sprung.wait(120)


def status(baize, run):
    return baize.get(f"/v0/runs/{run}")["status"]


def test_kill_at_every_point_repeats_no_write_and_loses_no_run(baize, model, tickets, id):
    thinking, waiting, approved, received, answered = ids = range(id * 10, id * 10 + 5)
    runs = {one: baize.run(close_ticket(one), "waiting_human") for one in ids[1:]}

    def at_the_model(seen):
        messages = seen.json["messages"]
        points = {(close_ticket(thinking), 2): "first call", (close_ticket(answered), 6): "after the result"}
        return points.get((messages[1]["content"], len(messages)))

    # The read that checks for a stale record is the last step before a send.
    points = {
        ("GET", f"/tickets/{approved}"): "before the send",
        ("PATCH", f"/tickets/{received}"): "received",
    }
    traps = model.before, tickets.before = (
        Trap(at_the_model),
        Trap(lambda seen: points.get((seen.method, seen.path))),
    )
    runs[thinking] = baize.start(close_ticket(thinking))
    for one in (approved, received, answered):
        baize.decide(baize.pending(runs[one])[0])
    eventually(lambda: [len(trap.caught) for trap in traps] == [2, 2])
    baize.kill()
    for trap in traps:
        trap.sprung.set()
    baize.boot()

    expected = ["waiting_human", "waiting_human", "succeeded", "waiting_human", "succeeded"]
    eventually(lambda: [status(baize, runs[one]) for one in ids] == expected, timeout=10)
    assert [len(tickets.writes(one)) for one in ids] == [0, 0, 1, 1, 1]
    (doubt,) = baize.pending(runs[received])
    assert doubt["kind"] == "in_doubt"
    baize.decide(doubt, "applied")
    baize.approve(runs[thinking])
    baize.approve(runs[waiting])
    assert [baize.wait(runs[one], "succeeded")["writes"]["applied"] for one in ids] == [1] * 5
    assert [len(tickets.writes(one)) for one in ids] == [1] * 5
    assert [len(baize.events(runs[one], "run.started")) for one in ids] == [1] * 5


@pytest.mark.parametrize("rival", ["approve", "reject"])
def test_each_of_a_hundred_races_has_one_winner(baize, tickets, id, rival):
    def race(ticket):
        run, line = baize.run(close_ticket(ticket), "waiting_human"), threading.Barrier(2)

        def decide(decision):
            line.wait()
            return baize.request("POST", f"/v0/runs/{run}/resume", {"decision": decision}).status_code

        decisions = ["approve", rival][:: 1 if ticket % 2 else -1]
        with ThreadPoolExecutor(2) as pair:
            answers = list(pair.map(decide, decisions))
        assert sorted(answers) == [200, 409]
        approved = decisions[answers.index(200)] == "approve"
        baize.wait(run, "succeeded" if approved else "rejected")
        return int(approved)

    ids = range(id * 100, id * 100 + 100)
    with ThreadPoolExecutor(5) as pool:
        won = list(pool.map(race, ids))
    assert [len(tickets.writes(one)) for one in ids] == won


def test_sigterm_lets_a_write_finish_and_does_not_wait_for_streams_or_models(baize, model, tickets, id):
    tickets.before = write = Trap(lambda seen: seen.method == "PATCH")
    model.before = slow = Trap(lambda seen: seen.json["messages"][1]["content"] == "slow")
    run, thinking = baize.run(close_ticket(id), "waiting_human"), baize.start("slow")
    stream = baize.request("GET", f"/v0/runs/{run}/stream", stream=True)
    baize.decide(baize.pending(run)[0])
    eventually(lambda: write.caught and slow.caught)
    baize.process.terminate()
    assert "run.ended" not in stream.text
    with pytest.raises(subprocess.TimeoutExpired):
        baize.process.wait(2.5)
    write.sprung.set()
    assert baize.process.wait(20) == 0
    slow.sprung.set()
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db")) as database:
        assert database.execute("SELECT count(*) FROM runs WHERE worker IS NOT NULL").fetchone() == (0,)
    assert baize.boot().wait(run, "succeeded")["writes"]["applied"] == len(tickets.writes()) == 1
    baize.wait(thinking, "succeeded")


def test_a_stalled_worker_keeps_its_write_and_a_dead_one_loses_it(launch, tickets, id):
    server = launch()
    tickets.before = write = Trap(lambda seen: seen.method == "PATCH")
    (stalled,), run = server.workers(), server.run(close_ticket(id), "waiting_human")
    server.decide(server.pending(run)[0])
    eventually(lambda: write.caught)
    stalled.suspend()
    server.process.send_signal(signal.SIGTTIN)
    server.run("served by the new worker")
    assert server.get(f"/v0/runs/{run}", wait=1.5)["status"] == "running"
    stalled.kill()
    assert server.pending(run)[0]["kind"] == "in_doubt"
    write.sprung.set()
    assert len(tickets.writes()) == 1


def test_a_reload_hands_runs_to_the_new_worker(launch, model, tickets):
    server = launch(connector={"auto_approve": ["refund"]})
    tickets.before = write = Trap(lambda seen: seen.method == "POST")
    model.before = slow = Trap(lambda seen: seen.json["messages"][1]["content"] == "slow")
    (old,), sending, thinking = server.workers(), server.start(script(call("refund"))), server.start("slow")
    eventually(lambda: write.caught and slow.caught)
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: status(server, thinking) == "succeeded")
    assert is_running(old)
    write.sprung.set()
    slow.sprung.set()
    eventually(lambda: status(server, sending) == "succeeded")
    assert len(tickets.writes()) == 1


def test_a_run_that_keeps_killing_its_worker_fails(launch, model):
    server = launch()
    model.before = lambda seen: server.workers()[0].kill()
    server.request = tolerant(server.request)
    server.request(
        "POST", "/v0/runs", {"agent_id": "agent", "input": "poison"}, headers={"Idempotency-Key": "k"}
    )
    (run,) = eventually(lambda: server.get("/v0/runs", status="failed")["items"], timeout=120)
    assert "died 5 times" in run["error"]


def tolerant(request):
    def again(*arguments, **options):
        def attempt():
            with suppress(requests.ConnectionError):
                return [request(*arguments, **options)]

        return eventually(attempt)[0]

    return again


@pytest.mark.parametrize("options", [["-k", "gevent", "--preload"], ["-k", "sync"]])
def test_a_gunicorn_that_cannot_keep_the_guarantee_is_refused(baize, options):
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "--no-control-socket",
        "-b",
        "127.0.0.1:0",
        *options,
        "app:app",
    ]
    done = subprocess.run(command, cwd=ROOT, env=baize.env, capture_output=True, text=True, timeout=60)
    assert done.returncode
    assert "without `--preload`" in done.stderr
    assert "Traceback" not in done.stderr
