import time
from contextlib import closing

import gevent
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.operations import retention, snapshots, tally
from baize.runs import lifecycle, setup, transcript
from baize.runs.lifecycle import NewRun
from baize.runs.run import Source, Status
from baize.store.database import Store
from baize.tools.contract import Contract, Effect
from baize.tools.policy import Policy
from baize.tools.tool import Tool
from tests.corpus.cases import EVAL, ingest
from tests.harness import close_ticket
from tests.operations.looking import database, metrics, query
from tests.stub import eventually

INBOX = {"id": "hook", "agent_id": "agent", "scheme": "baize", "secret": "a-secret-of-some-length"}
MONTH_S = 31 * 86400


def test_old_conversations_go_and_everything_else_stays(launch, model, id):
    baize = launch(inbox=[INBOX], workers=2)
    path = database(baize)
    baize.put("/v0/agents/former", {"system": "A prompt that is no longer used."})
    old = baize.run(close_ticket(id), "waiting_human", agent_id="former", conversation_id="old")
    baize.approve(old)
    sampled = ingest(baize, old)
    waiting = baize.run(close_ticket(id + 10_000), "waiting_human")
    first = baize.run("My name is Ann.", conversation_id="going")

    def deliver():
        done = baize.cli("send", "The disk is full.", "--key", "once")
        assert done.returncode == 0, done.stderr

    deliver()
    eventually(lambda: query(path, "SELECT count(ended_at) FROM runs") == [(3,)])
    query(path, "UPDATE runs SET created_at = created_at - ?1, ended_at = ended_at - ?1", MONTH_S)
    query(path, "UPDATE deliveries SET at = at - ?", MONTH_S)
    query(path, "INSERT INTO summaries VALUES (NULL, 'old', 1, 1, 1, 'Ticket talk.')")
    second = baize.run("Hello again.", conversation_id="going")
    counted = {key: value for key, value in metrics(baize).items() if key[0].endswith("_total")}
    audit = baize.get("/v0/audit")

    baize.config["retention_days"] = 30
    baize.restart()
    eventually(lambda: not query(path, "SELECT 1 FROM snapshots WHERE body LIKE '%no longer used%'"))
    assert {run["id"] for run in baize.get("/v0/runs")["items"]} == {waiting, first, second}
    assert query(path, "SELECT count(*) FROM conversations") == [(2,)]
    assert not query(path, "SELECT 1 FROM summaries UNION SELECT 1 FROM deliveries")
    assert not query(path, "PRAGMA foreign_key_check")
    assert baize.get("/v0/audit") == audit
    assert baize.get(f"{EVAL}/cases/{sampled['id']}")
    assert counted.items() <= metrics(baize).items()

    deliver()
    assert query(path, "SELECT count(*) FROM runs") == [(3,)]
    baize.run("Who am I?", conversation_id="going")
    assert "My name is Ann." in model.seen[-1].body.decode()
    baize.approve(waiting)
    ingest(baize, waiting)  # This reads its snapshots.
    assert "Traceback" not in baize.log


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "baize.db")) as store:
        yield store


def add_run(tx, conversation=None, prompt="", tools=()):
    run = lifecycle.create(tx, NewRun("agent", "Hello.", Source.API, "user:ann", "ann", conversation))
    given = setup.Setup("", [_tool(name) for name in tools], [], {"system": prompt})
    tx.execute("INSERT INTO turns VALUES (?, 1, ?, ?)", run.n, setup.save(tx, given), '{"content":"Hi."}')
    lifecycle.end(tx, run, Status.SUCCEEDED, "Hi.")
    return run


def _tool(name):
    return Tool("tickets", "openapi", Contract(name, name, {}), Policy(Effect.READ, False))


def test_a_conversation_that_is_taken_up_halfway_through_its_removal_starts_afresh(store, monkeypatch):
    monkeypatch.setattr(retention, "SLICE_S", 0)
    with store.write() as tx:
        for _ in range(20):
            add_run(tx, "long")
    sweep = gevent.spawn(retention.Sweep(store, time.time() + 1e-6).run)
    while store.value("SELECT count(*) FROM runs") > 15:
        gevent.sleep(0.001)
    with store.write() as tx:
        new, newer = add_run(tx, "long"), add_run(tx, "long")

    def shown():
        past = transcript.past(store, newer)
        return past.messages(past.then([transcript.Block((newer.n, 0), [])]))

    assert store.value("SELECT count(*) FROM runs") > 2
    assert [message["content"] for message in shown()] == ["Hello.", "Hi."]
    assert sweep.get() == 20
    assert [message["content"] for message in shown()] == ["Hello.", "Hi."]
    assert [row[0] for row in store.all("SELECT id FROM runs ORDER BY n")] == [new.id, newer.id]
    assert tally.read(store, tally.EVER)[0, 0, "runs", "agent", "succeeded"] == 22


def test_a_run_stays_while_a_message_about_it_waits(store):
    columns = "id, destination, line, kind, run_id, state, since, body"
    parcel = f"INSERT INTO outbox ({columns}) VALUES (?1, '', '', '', ?1, ?2, 0, '')"
    with store.write() as tx:
        runs = {state: add_run(tx).id for state in ("waiting", "dead")}
        for state, run in runs.items():
            tx.execute(parcel, run, state)
    assert retention.Sweep(store, time.time() + 1).run() == 1
    assert [row[0] for row in store.all("SELECT run_id FROM outbox")] == [runs["waiting"]]


SETUPS = st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.sampled_from("xyz"), unique=True)), max_size=6)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(SETUPS, SETUPS, SETUPS)
def test_no_snapshot_is_lost_that_a_turn_takes_up_during_the_collection(tmp_path_factory, gone, kept, later):
    with (
        closing(Store(tmp_path_factory.mktemp("store") / "baize.db")) as store,
        pytest.MonkeyPatch.context() as patch,
    ):
        for module, name, value in (
            (retention, "SLICE_S", 0),
            (snapshots, "BATCH", 2),
            (tally, "PAUSE_S", 0),
        ):
            patch.setattr(module, name, value)
        with store.write() as tx:
            for one in gone:
                add_run(tx, None, *one)
            tx.execute("DELETE FROM runs")
            for one in kept:
                add_run(tx, None, *one)
        collection = gevent.spawn(snapshots.Collection(store).run)
        for one in later:
            gevent.sleep(0.001)
            with store.write() as tx:
                add_run(tx, None, *one)
        collection.get()
        needed = "SELECT setup FROM turns UNION"
        needed += " SELECT value FROM turns JOIN snapshots ON hash = setup, json_each(body)"
        assert not store.all(f"{needed} EXCEPT SELECT hash FROM snapshots")
        snapshots.Collection(store).run()
        assert not store.all(f"SELECT hash FROM snapshots EXCEPT SELECT * FROM ({needed})")
