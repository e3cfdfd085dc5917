"""A full disk and a locked database, under a real server."""

import sqlite3
import threading
from contextlib import closing, contextmanager

import psutil
import pytest
import requests

from tests.browser import Console
from tests.harness import close_ticket
from tests.operations.looking import database, metrics, query, status
from tests.stub import eventually


@contextmanager
def full(baize):
    """The kernel refuses the worker every write to a file past its first bytes."""
    if not hasattr(psutil.Process, "rlimit"):
        pytest.skip("This test needs Linux's prlimit.")
    (worker,) = baize.workers()
    soft, hard = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (0, hard))
    try:
        yield
    finally:
        worker.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))


@contextmanager
def locked(baize):
    with closing(sqlite3.connect(database(baize), timeout=30, isolation_level=None)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        yield


def readiness(baize):
    return requests.get(f"{baize.url}/readyz", timeout=60).status_code


def survive(baize, tickets, id, fault):
    flying, cleared, waiting = ids = range(id * 10, id * 10 + 3)
    runs = {one: baize.run(close_ticket(one), "waiting_human") for one in ids}
    cards = {one: baize.pending(run)[0] for one, run in runs.items()}
    held, released, console = [], threading.Event(), Console(baize)

    def hold(seen):
        if (seen.method, seen.path) in (("PATCH", f"/tickets/{flying}"), ("GET", f"/tickets/{cleared}")):
            held.append(seen.method)
            released.wait(120)

    tickets.before = hold
    baize.decide(cards[flying])
    baize.decide(cards[cleared])
    eventually(lambda: len(held) == 2)
    assert readiness(baize) == 200
    stored = query(database(baize), "SELECT count(*) FROM runs")

    with fault(baize):
        eventually(lambda: readiness(baize) == 503)
        released.set()
        refused = baize.post("/v0/runs", {"agent_id": "agent", "input": "Hello."}, 503)
        assert "nothing was changed" in refused["error"]["message"]
        baize.decide(cards[waiting], expect=503)
        eventually(lambda: held.count("GET") > 1)  # It has tried to send, and is checking the record again.
        assert [len(tickets.writes(one)) for one in ids] == [1, 0, 0]
        assert [status(baize, runs[one]) for one in ids] == ["running", "running", "waiting_human"]
        assert metrics(baize)["runs_unfinished", "running"] == 2
        assert console.get("/ui/overview").ok
        assert baize.is_up()

    eventually(lambda: readiness(baize) == 200)
    baize.decide(cards[waiting])
    for one, run in runs.items():
        assert baize.wait(run, "succeeded")["writes"] == {"applied": 1, "failed": 0}
        assert baize.results(run)[-1]["content"]["status"] == "closed"
        assert len(tickets.writes(one)) == 1
    assert query(database(baize), "SELECT count(*) FROM runs") == stored
    assert query(database(baize), "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("fault", [full, locked])
def test_work_is_refused_nothing_unrecorded_is_sent_and_all_goes_on_afterwards(launch, tickets, id, fault):
    survive(launch(), tickets, id, fault)


def test_a_worker_that_starts_during_the_fault_does_not_stop_the_service(baize):
    with locked(baize):
        baize.workers()[0].kill()
        eventually(lambda: "cannot start yet" in baize.log, 60)
    eventually(baize.is_up, 60)
    baize.run("Hello.")
