"""A copy is older than the world."""

import shutil
import subprocess
import threading

import pytest

from tests.browser import Console
from tests.harness import Client, call, close_ticket, script
from tests.operations.looking import database, query, status
from tests.stub import Answer, eventually


def comment(id):
    return script(call("get_ticket", id=id), call("add_comment", id=id, title="Seen."))


def concerns(approval):
    return [note["concern"] for note in approval["card"]["notes"]]


def backup(baize):
    done = baize.cli("backup", baize.folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def restore(baize, *arguments):
    done = baize.cli("restore", *arguments)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("idempotent", [False, True], ids=["plain", "idempotent"])
def test_every_write_of_an_unfinished_run_waits_for_a_person(launch, model, tickets, id, idempotent):
    baize = launch(connector={"auto_approve": ["add_comment"], "idempotent": idempotent}, max_active_runs=4)
    names = ("waiting", "approved", "doubted", "two", "sending", "exempt", "unplanned", "queued")
    ids = {name: id * 10 + at for at, name in enumerate(names)}
    inputs = {name: close_ticket(one) for name, one in ids.items()}
    inputs |= {name: comment(ids[name]) for name in ("exempt", "unplanned", "queued")}
    both = [call("update_ticket", id=ids["two"], priority=3), call("add_comment", id=ids["two"], title="Hi.")]
    inputs["two"] = script(call("get_ticket", id=ids["two"]), both)
    runs = {name: baize.run(inputs[name], "waiting_human") for name in names[:5]}
    old = {name: baize.pending(run)[0] for name, run in runs.items()}

    tickets.before = lambda seen: seen.method == "PATCH" and Answer({}, 502)
    baize.decide(old["doubted"])
    (old["doubted"],) = baize.pending(runs["doubted"])

    held, released = [], threading.Event()
    points = {("GET", ids["approved"]), ("PATCH", ids["sending"]), ("POST", ids["exempt"])}

    def hold(caught):
        if caught:
            held.append(caught)
            released.wait(120)

    tickets.before = lambda seen: hold((seen.method, int(seen.path.split("/")[2])) in points)
    model.before = lambda seen: hold(seen.json["messages"][1]["content"] == inputs["unplanned"])
    baize.decide(old["approved"])
    baize.decide(old["sending"])
    runs |= {name: baize.start(inputs[name]) for name in names[5:]}
    eventually(lambda: len(held) == 4)
    assert status(baize, runs["queued"]) == "queued"
    copy = backup(baize)

    # The world goes on, and every write is sent.
    released.set()
    baize.decide(old["waiting"])
    baize.decide(old["two"])
    baize.decide(old["doubted"], "resend")
    eventually(lambda: {status(baize, run) for run in runs.values()} == {"succeeded"})
    sent = len(tickets.writes())
    baize.stop()

    assert "possibly sent: 8" in restore(baize, copy).stdout
    baize.boot()
    cards = {name: baize.pending(run) for name, run in runs.items()}
    marks = {name: [(one["kind"], concerns(one)) for one in found] for name, found in cards.items()}
    doubt, ask = ("in_doubt", ["in_doubt", "restored"]), ("approval", ["restored"])
    expected = {name: [doubt if name in ("doubted", "sending", "exempt") else ask] for name in names}
    assert marks == expected | {"two": [ask, ask]}
    for approval in old.values():
        baize.decide(approval, "resend" if approval["kind"] == "in_doubt" else "approve", expect=409)
    baize.post(f"/v0/runs/{runs['waiting']}/resume", {"decision": "approve"}, 409)
    assert len(tickets.writes()) == sent

    # People can finish the runs, and a service that honours the key sees the same write.
    baize.decide(cards["exempt"][0], "resend")
    baize.decide(cards["sending"][0], "applied")
    for name in ("exempt", "sending"):
        baize.wait(runs[name], "succeeded")
    first, again = tickets.writes(ids["exempt"])
    assert first.headers["Idempotency-Key"] == again.headers["Idempotency-Key"]
    assert len(tickets.writes(ids["sending"])) == 1

    # The record shows that the write took effect, so an approval alone does not repeat it.
    baize.decide(cards["waiting"][0])
    (second,) = baize.pending(runs["waiting"])
    assert set(concerns(second)) == {"stale", "restored"}
    assert len(tickets.writes(ids["waiting"])) == 1

    # The model is not left to believe that nothing was sent.
    baize.decide(second, "revise", comment="It is closed already.")
    baize.wait(runs["waiting"], "succeeded")
    assert "may have taken effect" in baize.results(runs["waiting"])[-1]["content"]["_restored"]

    baize.run(comment(id))  # Runs that start now have their exemptions.
    assert "Traceback" not in baize.log


def test_people_who_were_locked_out_since_stay_out(launch):
    baize = launch()
    ann, bob, cat, dan = (baize.user(name, "operator") for name in ("ann", "bob", "cat", "dan"))
    session = Console(dan)
    query(database(baize), "INSERT INTO chat_links VALUES (1, 'lnk_1', 'chat', 'team', 'U1', 'dan', 0)")
    link = baize.cli("user", "link", "dan").stdout.strip().rpartition("=")[2]
    copy = backup(baize)
    (token,) = query(database(baize), "SELECT id FROM tokens WHERE user = 'ann'")[0]
    baize.request("DELETE", f"/v0/users/ann/tokens/{token}", expect=204)
    baize.request("DELETE", "/v0/users/bob", expect=204)
    baize.put("/v0/users/cat", {"role": "caller"})
    baize.request("DELETE", "/v0/chat/links/lnk_1", expect=204)
    baize.stop()

    for _ in range(2):  # The first restore passes them on to the second.
        assert "still hold: 4" in restore(baize, copy).stdout
    baize.boot()
    answers = [one.request("GET", "/v0/audit").status_code for one in (ann, bob, cat, dan)]
    assert answers == [401, 401, 403, 200]
    assert not query(database(baize), "SELECT 1 FROM chat_links")
    assert session.get("/ui/overview").status_code == 303
    assert Client(baize.url, "").request("POST", "/ui/sign-in", data={"token": link}).status_code == 400
    assert baize.get("/v0/audit", action="database")["items"][0]["action"] == "database.restored"


def test_a_backup_that_is_copied_into_place_does_not_start_until_it_is_restored(launch, tickets, id):
    baize = launch()
    run = baize.run(close_ticket(id), "waiting_human")
    copy = backup(baize)
    baize.stop()
    shutil.copy(copy, database(baize))
    with pytest.raises(AssertionError, match="baize restore --in-place"):
        baize.boot()
    restore(baize, "--in-place")
    assert concerns(baize.boot().pending(run)[0]) == ["restored"]


def test_an_older_database_put_over_the_present_one_does_not_start(launch, tickets, id):
    baize = launch()
    run, path = baize.run(close_ticket(id), "waiting_human"), database(baize)
    baize.stop()
    older = path.read_bytes()
    baize.boot().approve(run)
    baize.stop()
    path.write_bytes(older)
    assert "restore --in-place" in baize.cli("serve").stderr
    restore(baize, "--in-place")
    assert concerns(baize.boot().pending(run)[0]) == ["restored"]
    assert len(tickets.writes(id)) == 1


def test_a_lost_machine_is_rebuilt_from_litestream(launch, tickets, id):
    if not shutil.which("litestream"):
        pytest.skip("This test needs litestream on PATH.")
    baize = launch(workers=2, env={"BAIZE_SECRET_KEY": "kept in another place"})
    replica, path = f"file://{baize.folder}/replica", database(baize)

    def replicated(run):
        trial = baize.folder / "trial.db"
        for old in baize.folder.glob("trial.db*"):
            old.unlink()
        done = subprocess.run(["litestream", "restore", "-o", trial, replica], capture_output=True)
        return not done.returncode and query(trial, "SELECT 1 FROM approvals WHERE run_id = ?", run)

    litestream = subprocess.Popen(["litestream", "replicate", path, replica], stdout=subprocess.DEVNULL)
    try:
        finished = baize.run("Hello.")
        run = baize.run(close_ticket(id), "waiting_human")
        eventually(lambda: replicated(run), 60)
        copy = backup(baize)
        baize.stop()
        assert "such as Litestream" in baize.cli("restore", copy).stderr
    finally:
        litestream.terminate()
        litestream.wait()
    (old,) = baize.boot().pending(run)
    baize.approve(run)  # The replica never hears of this.
    baize.kill()

    shutil.rmtree(path.parent)
    subprocess.run(["litestream", "restore", "-o", path, replica], check=True, capture_output=True)
    assert "restore --in-place" in baize.cli("serve").stderr
    done = restore(baize, "--in-place")
    assert "possibly sent: 1" in done.stdout
    assert "removed since the copy work again" in done.stdout
    assert path.stat().st_mode & 0o077 == 0
    baize.boot()
    assert status(baize, finished) == "succeeded"
    assert concerns(baize.pending(run)[0]) == ["restored"]
    baize.decide(old, expect=409)
    assert len(tickets.writes(id)) == 1
