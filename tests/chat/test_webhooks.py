import fcntl
import sqlite3
import threading
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from baize.channels.outbox.destination import Failure
from tests.browser import look
from tests.harness import Server, call, script
from tests.stub import DROP, Answer, eventually, free_port, new_secret

SECRET, OLD = new_secret(), new_secret()


class Receiver(Server):
    def __init__(self):
        self.taken = []
        super().__init__()

    def usual(self, seen):
        self.taken.append(seen)
        return Answer(b"", 204)

    def hook(self, id, **more):
        return {"id": id, "url": f"{self.url}/{id}", "secret": SECRET} | more

    def of(self, run, hook="all"):
        return [seen for seen in self.taken if seen.path == f"/{hook}" and seen.json["run_id"] == run]

    def ended(self, run, hook="all"):
        eventually(lambda: any(seen.json.get("ended") for seen in self.of(run, hook)))
        return self.of(run, hook)


@pytest.fixture(scope="module")
def _receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def receiver(_receiver):
    yield _receiver
    _receiver.before = lambda seen: None


@pytest.fixture(scope="module")
def settings(_receiver):
    some = _receiver.hook("some", events=["tool.*", "run.ended"], previous_secret=OLD)
    down = _receiver.hook("down", events=["run.ended"], url=f"http://127.0.0.1:{free_port()}/", retry_for_s=1)
    return {"webhooks": [_receiver.hook("all"), some, down]}


def undelivered(baize, destination, state="dead", run=None):
    items = baize.get("/v0/outbox/deliveries", destination=destination, state=state, limit=500)["items"]
    return [one for one in items if run in (None, one["run_id"])]


def only_for(path, answer):
    return lambda seen: answer(seen) if seen.path == path else None


def test_every_event_and_then_the_end_arrive_in_order_and_verify(baize, receiver, id):
    run = baize.run(script(call("get_ticket", id=id), "Öffnen 完成"))
    bodies = [Webhook(SECRET).verify(seen.body, dict(seen.headers)) for seen in receiver.ended(run)]
    events = [{"run_id": run, "index": event["seq"], "event": event} for event in baize.events(run)]
    assert bodies == [*events, {"run_id": run, "ended": True, "status": "succeeded"}]
    eventually(lambda: not undelivered(baize, "webhook:all", "waiting"))
    assert not undelivered(baize, "webhook:all", run=run)


def test_a_filtered_webhook_gets_only_its_types_signed_with_both_secrets(baize, receiver, id):
    result, end = receiver.ended(baize.run(script(call("get_ticket", id=id))), "some")
    assert (result.json["event"]["type"], end.json["ended"]) == ("tool.result", True)
    for secret in (SECRET, OLD):
        Webhook(secret).verify(end.body, dict(end.headers))
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(end.body, dict(end.headers))


@pytest.mark.parametrize("fault", [DROP, Answer(b"", 503), Answer(b"", 429)], ids=["lost", "503", "429"])
def test_a_passing_fault_is_retried_under_the_same_id_and_nothing_overtakes_it(baize, receiver, fault):
    failed = []

    def once(seen):
        if seen.json.get("event", {}).get("data") == {"content": "flaky"} and not failed:
            failed.append(seen)
            return fault

    receiver.before = only_for("/all", once)
    *events, last, _ = receiver.ended(baize.run(script("flaky")))
    assert [seen.json["index"] for seen in (*events, last)] == list(range(len(events) + 1))
    assert (last.headers["webhook-id"], last.body) == (failed[0].headers["webhook-id"], failed[0].body)


def test_retry_after_is_obeyed(baize, receiver):
    times = []

    def limit(seen):
        times.append(time.monotonic())
        return Answer(b"", 429, {"Retry-After": 2}) if len(times) == 1 else None

    receiver.before = only_for("/some", limit)
    receiver.ended(baize.run("hello"), "some")
    assert times[1] - times[0] >= 1.9


@pytest.mark.parametrize(
    ("header", "pause_s"),
    [("7", 7), ("9" * 400, 3600), ("soon", 0), (None, 0), (formatdate(2**33, usegmt=True), 3600)],
)
def test_retry_after_is_seconds_or_a_date_and_is_capped(header, pause_s):
    assert Failure.of_status(429, header).pause_s == pause_s


def test_a_destination_that_hangs_holds_up_neither_another_nor_the_runs(baize, receiver):
    release = threading.Event()
    receiver.before = only_for("/some", lambda seen: release.wait(60) and None)
    try:
        runs = [baize.run("hello") for _ in range(20)]
        assert all(receiver.ended(run) for run in runs)
        assert not any(receiver.of(run, "some") for run in runs)
    finally:
        release.set()
    assert all(receiver.ended(run, "some") for run in runs)


def test_a_refused_delivery_is_dead_at_once_and_only_an_admin_retries_it(baize, receiver):
    receiver.before = only_for("/all", lambda seen: Answer(b"", 400) if seen.json.get("index") == 0 else None)
    receiver.ended(run := baize.run("hello"))
    (dead,) = undelivered(baize, "webhook:all", run=run)
    assert (dead["kind"], dead["attempts"], dead["error"]) == ("run.started", 1, "HTTP 400. It was refused.")
    receiver.before, retry = lambda seen: None, f"/v0/outbox/deliveries/{dead['id']}/retry"
    baize.user("op", "operator").request("POST", retry, expect=403)
    baize.request("POST", retry, expect=204)
    eventually(lambda: receiver.of(run)[-1].json.get("index") == 0)
    assert baize.get("/v0/audit", action="delivery.retried")["items"][0]["detail"] == {"id": dead["id"]}


def test_an_unreachable_destination_is_given_up_after_its_time(baize):
    run = baize.run("hello")
    (dead,) = eventually(lambda: undelivered(baize, "webhook:down", run=run))
    assert "refused" in dead["error"]
    baize.request("DELETE", f"/v0/outbox/deliveries/{dead['id']}", expect=204)
    baize.request("DELETE", f"/v0/outbox/deliveries/{dead['id']}", expect=404)


def test_discarding_the_head_of_a_line_lets_the_rest_go(baize, receiver):
    receiver.before = only_for("/all", lambda seen: Answer(b"", 500) if seen.json.get("index") == 0 else None)
    run = baize.run("hello")
    (head,) = eventually(
        lambda: [one for one in undelivered(baize, "webhook:all", "waiting", run) if one["attempts"]]
    )
    assert not receiver.of(run)
    baize.request("DELETE", f"/v0/outbox/deliveries/{head['id']}", expect=204)
    assert receiver.ended(run)[0].json["index"] == 1


def test_dead_deliveries_are_retried_in_order_from_the_console(baize, receiver, signed_in):
    receiver.before = only_for("/all", lambda seen: Answer(b"", 404))
    run = baize.run("hello")
    count = len(baize.events(run))
    eventually(lambda: len(undelivered(baize, "webhook:all", run=run)) == count + 1)
    page = signed_in(baize, "/ui/outbox?destination=webhook:all")
    assert "HTTP 404" in page.inner_text("main")
    look(page, "outbox")
    receiver.before = lambda seen: None
    page.locator("#backlogs li", has_text="webhook:all").get_by_text("Retry all dead").click()
    assert [seen.json.get("index") for seen in receiver.ended(run)] == [*range(count), None]


def test_an_evaluation_run_sends_nothing(baize, receiver):
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db", timeout=30)) as db, db:
        db.execute(
            "INSERT INTO runs (id, agent_id, conversation_id, source, owner, depth, status,"
            " created_at, ended_at, input)"
            " VALUES ('run_eval', 'agent', 'conv_eval', 'eval', 'eval', 0, 'succeeded', 1, 2, 'hello')"
        )
        db.execute("INSERT INTO events VALUES (NULL, 'run_eval', 0, 'llm.message', 2, 'succeeded', '{}')")
    receiver.ended(baize.run("hello"))
    assert not receiver.of("run_eval")
    assert not undelivered(baize, "webhook:all", "waiting", "run_eval")


def test_a_new_webhook_gets_no_history_and_a_removed_one_keeps_its_rows_as_dead(launch, receiver):
    receiver.before = only_for("/old", lambda seen: Answer(b"", 500))
    baize = launch(webhooks=[receiver.hook("old", events=["run.ended"])])
    before = baize.run("hello")
    eventually(lambda: undelivered(baize, "webhook:old", "waiting"))
    baize.config["webhooks"] = [receiver.hook("all")]
    receiver.ended(baize.restart().run("hello"))
    assert not receiver.of(before)
    old = {"destination": "webhook:old", "configured": False, "waiting": 0, "dead": 1}
    assert old in baize.get("/v0/outbox/destinations")["items"]
    baize.post("/v0/outbox/destinations/webhook:old/retry", expect=409)
    assert baize.post("/v0/outbox/destinations/webhook:old/discard") == {"count": 1}


def test_two_workers_send_each_event_once_and_kill_9_loses_none(launch, receiver):
    baize = launch(workers=2, webhooks=[receiver.hook("all")])
    for run in [baize.start("hello") for _ in range(15)]:
        assert len(receiver.ended(run)) == len(baize.events(run)) + 1

    release, held = threading.Event(), []

    def hold(seen):
        if seen.json.get("index") == 1 and not release.is_set():
            held.append(seen)
            release.wait(60)
            return DROP

    receiver.before = hold
    runs = [baize.start("hello") for _ in range(20)]
    eventually(lambda: held)
    baize.kill()
    release.set()
    baize.boot()
    for run in runs:
        once = {seen.headers["webhook-id"]: seen.json.get("index") for seen in receiver.ended(run)}
        assert list(once.values()) == [*range(len(baize.events(run))), None]


def test_a_worker_takes_over_when_the_sender_goes(launch, receiver):
    baize = launch(webhooks=[receiver.hook("all")])
    assert baize.stop() == 0
    with (baize.folder / "data" / "outbox.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run = baize.boot().run("hello")
        assert not receiver.of(run)
    assert receiver.ended(run)
