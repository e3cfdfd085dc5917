"""One reading and one writing connection per process, with group commit."""

import fcntl
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gevent
from gevent.event import AsyncResult
from gevent.lock import Semaphore
from gevent.threadpool import ThreadPool

from baize.errors import Invalid, Unavailable
from baize.store.migrations import migrate

LOCK_WAIT_S = 5
PASSING_FAULTS = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
STORAGE_FAULTS = PASSING_FAULTS | {sqlite3.SQLITE_READONLY}

Row = sqlite3.Row
log = logging.getLogger(__name__)


class Reader:
    """Queries run on the hub, so each must be quick and bounded."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def all(self, sql: str, *values: object) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def one(self, sql: str, *values: object) -> Row | None:
        """The first row. The rest are not read."""
        cursor = self._connection.execute(sql, values)
        row: Row | None = cursor.fetchone()
        cursor.close()
        return row

    def value(self, sql: str, *values: object) -> Any:
        row = self.one(sql, *values)
        return row[0] if row else None


class Tx(Reader):
    """The body of a `Store.write()` block. It holds the database's write lock: do no I/O in it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.callbacks: list[Callable[[], object]] = []

    def execute(self, sql: str, *values: object) -> int:
        """The number of rows changed."""
        return self._connection.execute(sql, values).rowcount

    def after(self, callback: Callable[[], object]) -> None:
        """Call this, which must not block, once the block is on disk."""
        self.callbacks.append(callback)


class _Batch:
    def __init__(self) -> None:
        self.callbacks: list[Callable[[], object]] = []
        self.done: AsyncResult[str | None] = AsyncResult()  # What went wrong, if anything.


class Store(Reader):
    """Blocks that are ready together share one transaction and one fsync, each inside its own savepoint.

    Statements run on the hub, where they cost microseconds. Only the commit goes to a native thread, and
    a wait for another process's lock is a greenlet's sleep, so neither stalls the worker.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._writer = _open(path)
        except (OSError, sqlite3.Error) as error:
            kind = Unavailable if getattr(error, "sqlite_errorcode", 0) & 0xFF in PASSING_FAULTS else Invalid
            raise kind(f"The database {path} cannot be opened: {error}.") from error
        super().__init__(_connect(path))
        self._connection.execute("PRAGMA query_only = ON")
        self._turn = Semaphore()
        self._thread = ThreadPool(1)
        self._batch: _Batch | None = None
        self.on_commit: list[Callable[[], object]] = []

    @contextmanager
    def write(self) -> Iterator[Tx]:
        """All of the block or none of it, on disk when the block ends. Raises Unavailable."""
        give_up = time.monotonic() + LOCK_WAIT_S
        tx = Tx(self._writer)
        try:
            with self._turn:
                batch = self._batch or self._begin(give_up)
                self._writer.execute("SAVEPOINT unit")
                try:
                    yield tx
                except BaseException:
                    self._undo()
                    raise
                self._writer.execute("RELEASE unit")
                batch.callbacks += tx.callbacks
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in STORAGE_FAULTS:
                raise
            raise _unavailable(str(error)) from error
        if fault := batch.done.get():
            raise _unavailable(fault)

    def close(self) -> None:
        if self._batch:
            self._batch.done.wait()
        self._thread.kill()
        self._connection.close()
        self._writer.close()

    def _begin(self, give_up: float) -> _Batch:
        pause = 0.0005
        while True:
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                    raise
                gevent.sleep(pause)
                pause = min(pause * 1.5, 0.01)
        self._batch = batch = _Batch()
        gevent.spawn_raw(self._commit, batch)
        return batch

    def _undo(self) -> None:
        if self._writer.in_transaction:
            self._writer.execute("ROLLBACK TO unit")
            self._writer.execute("RELEASE unit")
        elif self._batch:  # On a full disk SQLite rolls back the whole transaction, with the other blocks.
            self._batch.done.set("the transaction was rolled back")
            self._batch = None

    def _commit(self, batch: _Batch) -> None:
        with self._turn:
            if batch is not self._batch:
                return
            fault = self._thread.spawn(self._flush).get()
            self._batch = None
        batch.done.set(fault)
        for callback in () if fault else (*batch.callbacks, *self.on_commit):
            try:
                callback()
            except Exception:
                log.exception("A callback after a commit failed")

    def _flush(self) -> str | None:
        try:
            self._writer.commit()
        except sqlite3.Error as error:
            self._writer.rollback()
            return str(error)
        return None


def _unavailable(fault: str) -> Unavailable:
    return Unavailable(f"The database cannot be written ({fault}), so nothing was changed. Try again soon.")


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=512)
    connection.row_factory = Row
    return connection


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Workers start together, and SQLite does not wait for the lock that a switch to WAL needs.
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            path.touch(mode=0o600)
        connection = _connect(path)
        migrate(connection)
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "fullfsync = ON",  # macOS: a plain fsync stops at the drive's cache.
            "foreign_keys = ON",
            "temp_store = MEMORY",
            "journal_size_limit = 16777216",
            "busy_timeout = 0",
        ):
            connection.execute(f"PRAGMA {pragma}")
    return connection
