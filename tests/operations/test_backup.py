import shutil
import threading
from pathlib import Path

import pytest
import yaml

from tests.harness import cli
from tests.operations.looking import database, query


@pytest.fixture(scope="module")
def copy(baize, _tickets, tmp_path_factory):
    """Made while runs come and go, and with one stored secret."""
    secret = {"mode": "static", "static": {"headers": {"Authorization": "Bearer s3cret"}}}
    spec = {"spec": f"{_tickets.url}/openapi.json", "base_url": _tickets.url, "prefix": "more"}
    baize.put("/v0/connectors/more", {"type": "openapi", "auth": secret} | spec)
    baize.run("Hello.")
    done = threading.Event()

    def work():
        while not done.is_set():
            baize.run("Hello.")

    (worker := threading.Thread(target=work)).start()
    try:
        made = baize.cli("backup", tmp_path_factory.mktemp("copies"))
    finally:
        done.set()
        worker.join()
    assert "secret.key" in made.stderr
    return Path(made.stdout.strip())


@pytest.fixture
def elsewhere(baize, tmp_path):
    """The command, on a machine where nothing runs."""
    (tmp_path / "baize.yaml").write_text(yaml.safe_dump(baize.config))
    return lambda *arguments: cli(*arguments, cwd=tmp_path)


def test_a_copy_is_one_private_and_consistent_file(copy):
    assert list(copy.parent.iterdir()) == [copy]
    assert copy.stat().st_mode & 0o777 == 0o600
    assert query(copy, "PRAGMA integrity_check") == [("ok",)]
    ended, announced = query(
        copy, "SELECT count(ended_at) FROM runs UNION ALL SELECT count(ends) FROM events"
    )
    assert ended == announced > (0,)
    assert b"s3cret" not in copy.read_bytes()


def test_backup_overwrites_nothing_and_says_what_is_in_the_way(baize, copy, elsewhere):
    before = copy.read_bytes()
    assert "exists" in baize.cli("backup", copy).stderr
    assert "No such file" in baize.cli("backup", copy.parent / "missing" / "a.db").stderr
    assert "no database" in elsewhere("backup").stderr
    assert (list(copy.parent.iterdir()), copy.read_bytes()) == ([copy], before)


@pytest.mark.parametrize("in_place", [False, True])
def test_restore_refuses_while_a_worker_is_alive(baize, copy, in_place):
    refused = baize.cli("restore", "--in-place" if in_place else copy)
    assert (refused.returncode, "Baize is running" in refused.stderr) == (2, True)
    assert not query(database(baize), "SELECT 1 FROM audit WHERE action = 'database.restored'")


def _damage(path):
    ((page,),) = query(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'events'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(64))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("model: {}\n" * 50), "not a database"),
        (lambda path: path.write_bytes(b""), "not a database of Baize"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192]), "malformed|damaged"),
        (_damage, "malformed|damaged"),
        (lambda path: query(path, "PRAGMA user_version = 999"), "newer release"),
    ],
    ids=["text", "empty", "cut", "damaged", "newer"],
)
def test_a_bad_copy_is_refused_and_nothing_is_lost(copy, elsewhere, tmp_path, spoil, message):
    (data := tmp_path / "data").mkdir()
    present = shutil.copy(copy, data / "baize.db")
    spoil(bad := shutil.copy(copy, tmp_path / "bad.db"))
    refused = elsewhere("restore", bad)
    assert refused.returncode == 2
    assert any(words in refused.stderr for words in message.split("|")), refused.stderr
    assert present.read_bytes() == copy.read_bytes()
    assert {one.name for one in data.iterdir()} <= {"baize.db", "baize.lock"}


def test_what_is_replaced_is_kept_even_if_it_is_damaged(copy, elsewhere, tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "baize.db").write_bytes(b"scribbled over" * 1000)
    before = copy.read_bytes()
    done = elsewhere("restore", copy)
    (kept,) = data.glob("replaced-*")
    assert str(kept) in done.stdout
    assert (kept / "baize.db").read_bytes() == b"scribbled over" * 1000
    assert query(data / "baize.db", "SELECT count(*) FROM runs") == query(copy, "SELECT count(*) FROM runs")
    assert ((data / "baize.db").stat().st_mode & 0o777, copy.read_bytes()) == (0o600, before)


def test_restore_warns_until_the_key_opens_the_secrets(baize, copy, elsewhere, tmp_path):
    key = tmp_path / "data" / "secret.key"
    assert "does not open the stored secrets of connector more" in elsewhere("restore", copy).stderr
    assert not key.exists()
    key.write_text("another key")
    assert "does not open" in elsewhere("restore", "--in-place").stderr
    shutil.copy(database(baize).with_name("secret.key"), key)
    done = elsewhere("restore", "--in-place")
    assert (done.returncode, done.stderr) == (0, "")
