import sqlite3
from contextlib import closing

import gevent
import pytest

from baize.errors import Invalid, Unavailable
from baize.store import database
from baize.store.database import Store
from baize.store.migrations import migrate


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data" / "baize.db")) as store:
        yield store


def add(store, id, then=lambda tx: None):
    with store.write() as tx:
        tx.execute("INSERT INTO agents VALUES (?, '{}')", id)
        then(tx)


def ids(store):
    return [row["id"] for row in store.all("SELECT id FROM agents ORDER BY id")]


def test_commits_are_durable_and_the_files_private(store):
    with store.write() as tx:
        assert (tx.value("PRAGMA journal_mode"), tx.value("PRAGMA synchronous")) == ("wal", 2)
    assert store.path.stat().st_mode & 0o077 == store.path.parent.stat().st_mode & 0o077 == 0


def test_blocks_share_a_commit_and_a_failure_stays_its_own(store):
    commits, called = [], []
    store.on_commit.append(lambda: commits.append(1))

    def work(n):
        try:
            add(store, f"a{n}", lambda tx: (tx.after(lambda: called.append(n)), 1 / n))
        except ZeroDivisionError:
            return "failed"

    outcomes = [task.get() for task in [gevent.spawn(work, n) for n in (1, 0, 2)]]
    assert outcomes == [None, "failed", None]
    assert (ids(store), called, len(commits)) == (["a1", "a2"], [1, 2], 1)


def test_a_block_is_invisible_until_it_has_committed(store):
    seen = []
    add(store, "a", lambda tx: seen.append(ids(store)))
    assert (seen, ids(store)) == ([[]], ["a"])


def test_another_process_holding_the_lock_stalls_no_greenlet(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0.2)
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable):
            add(store, "refused")
        gevent.spawn(other.execute, "COMMIT")
        add(store, "waited")
    assert ids(store) == ["waited"]


def test_a_full_database_refuses_and_recovers(store):
    with store.write() as tx:
        tx.execute(f"PRAGMA max_page_count = {tx.value('PRAGMA page_count')}")

    def attempt(id):
        try:
            return add(store, id) or id
        except Unavailable:
            return None

    stored = [task.get() for task in [gevent.spawn(attempt, id) for id in ("small", "x" * 99_999, "tiny")]]
    assert stored[1] is None
    assert ids(store) == sorted(filter(None, stored))
    with store.write() as tx:
        tx.execute("PRAGMA max_page_count = 1000000")
    assert attempt("y" * 99_999)


def test_a_failed_migration_applies_nothing(tmp_path):
    (tmp_path / "001_a.sql").write_text("CREATE TABLE a (x TEXT DEFAULT ';');\n-- The end.\n")
    (tmp_path / "002_b.sql").write_text("CREATE TABLE b (x);\nCREATE TABLE a (x);\n")
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        with pytest.raises(sqlite3.OperationalError):
            migrate(connection, tmp_path)
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []
        (tmp_path / "002_b.sql").unlink()
        migrate(connection, tmp_path)
        (tmp_path / "002_b.sql").write_text("CREATE TABLE b (x)")
        migrate(connection, tmp_path)
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == [("a",), ("b",)]


def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path):
    path = tmp_path / "baize.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 9999")
    before = path.read_bytes()
    with pytest.raises(Invalid, match="newer release"):
        Store(path)
    assert path.read_bytes() == before


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"needs 3\.37 or newer"):
        Store(tmp_path / "baize.db")


def test_a_file_that_is_no_database_is_named(tmp_path):
    (path := tmp_path / "baize.db").write_text("not a database" * 100)
    with pytest.raises(Invalid, match=r"baize\.db cannot be opened"):
        Store(path)
