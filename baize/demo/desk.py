"""The sample service's records."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from werkzeug.datastructures import ETags
from werkzeug.exceptions import NotFound, PreconditionFailed, UnprocessableEntity

from baize import jsontext
from baize.jsontext import Json

LOGGED_REQUESTS = 10_000


def etag(ticket: Json) -> str:
    return f"{ticket['id']}-{ticket['version']}"


class Desk:
    """Call the other methods inside `transaction`."""

    def __init__(self, database: Path | str) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(database, check_same_thread=False, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        if not self._rows("SELECT 1 FROM sqlite_schema"):
            schema = Path(__file__).with_name("tickets.sql").read_text(encoding="utf-8")
            self._db.executescript(f"BEGIN; {schema} COMMIT")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def page(self, status: str | None, limit: int, offset: int) -> tuple[list[Json], int]:
        among = "FROM tickets WHERE status = coalesce(?, status)"
        tickets = self._rows(
            f"SELECT id, title, status, priority {among} ORDER BY id DESC LIMIT ? OFFSET ?",
            status,
            limit,
            offset,
        )
        return tickets, self._rows(f"SELECT count(*) AS total {among}", status)[0]["total"]

    def get(self, number: int) -> Json:
        # As text, a number too large for SQLite simply matches nothing.
        if rows := self._rows("SELECT * FROM tickets WHERE id = ?", str(number)):
            return rows[0]
        raise NotFound(f"There is no ticket {number}.")

    def create(self, title: str, description: str, priority: str) -> Json:
        insert = "INSERT INTO tickets (title, description, priority) VALUES (?, ?, ?) RETURNING *"
        return self._rows(insert, title, description, priority)[0]

    def set_status(self, number: int, status: str, if_match: ETags) -> Json:
        ticket = self.get(number)
        if if_match and not if_match.contains(etag(ticket)):
            raise PreconditionFailed(f"Ticket {number} has changed since it was read.")
        update = """UPDATE tickets SET status = ?, version = version + 1,
            updated_at = strftime('%Y-%m-%dT%H:%M:%SZ') WHERE id = ? RETURNING *"""
        return self._rows(update, status, number)[0]

    def once(self, key: str | None, request: str, write: Callable[[], Json]) -> Json:
        """A repeated key gets the first answer and changes nothing."""
        if key is None:
            return write()
        if earlier := self._rows("SELECT request, ticket FROM answers WHERE key = ?", key):
            if earlier[0]["request"] != request:
                raise UnprocessableEntity("This Idempotency-Key was used for another request.")
            return dict(jsontext.loads(earlier[0]["ticket"]))
        ticket = write()
        self._rows("INSERT INTO answers VALUES (?, ?, ?)", key, request, jsontext.dumps(ticket))
        return ticket

    def log(
        self, method: str, path: str, body: str, key: str | None, if_match: str | None, status: int
    ) -> None:
        insert = "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id"
        newest = self._rows(insert, method, path, body, key, if_match, status)[0]["id"]
        self._rows("DELETE FROM requests WHERE id <= ?", newest - LOGGED_REQUESTS)

    def requests(self) -> list[Json]:
        return self._rows(
            "SELECT method, path, body, idempotency_key, if_match, status FROM requests ORDER BY id"
        )

    def _rows(self, sql: str, *values: object) -> list[Json]:
        return [dict(row) for row in self._db.execute(sql, values)]
