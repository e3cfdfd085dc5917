"""Fills a database quickly, by copying the rows of real runs under new ids and older times."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

DAYS = 30
# How each table's rows join the run `r` that they belong to.
TABLES = {
    "runs": "t.n = r.n",
    "conversations": "t.id = r.conversation_id",
    "events": "t.run_id = r.id",
    "turns": "t.run = r.n",
    "approvals": "t.run_id = r.id",
    "writes": "t.run_id = r.id",
    "audit": "t.subject = r.id",
}
RUN_NUMBERS = {("runs", "n"), ("conversations", "last_run"), ("turns", "run")}


def multiply(database: Path, finished: int, waiting: int) -> None:
    """Replaces the runs with this many copies, a month of finished ones and then an hour of waiting ones."""
    with closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA journal_mode = OFF")
        for table in TABLES:
            db.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")
            db.execute(f"DELETE FROM {table}")
        hour_ago = time.time() - 3600
        _copy(db, "ended_at IS NOT NULL", range(1, finished + 1), hour_ago - DAYS * 86400, DAYS * 86400)
        _copy(db, "ended_at IS NULL", range(finished + 1, finished + waiting + 1), hour_ago, 3000)
        # The worker adds up the last week, as the overview shows it. The whole month would take it a minute.
        db.execute(
            "UPDATE tallied SET event = (SELECT min(id) FROM events WHERE at > ?)", [hour_ago - 7 * 86400]
        )
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def _copy(db: sqlite3.Connection, which: str, numbers: range, start: float, seconds: float) -> None:
    real = db.execute(f"SELECT n, created_at, id FROM real_runs WHERE {which}").fetchall()
    db.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY, original, shift, tag)")
    for at, number in enumerate(numbers):
        original, created_at, _ = real[at % len(real)]
        shift = start + seconds * at / len(numbers) - created_at
        db.execute("INSERT INTO copies VALUES (?, ?, ?, ?)", (number, original, shift, f"{number:06x}"))
    digit = real[0][2].partition("_")[2][0]  # Ids start with the time, and so all with the same digit.
    for table, belongs in TABLES.items():
        columns = db.execute(f"SELECT name, type, pk FROM pragma_table_info('{table}')").fetchall()
        values = ", ".join(_value(table, *column, digit) for column in columns)
        db.execute(
            f"INSERT INTO {table} SELECT {values} FROM copies c"
            f" CROSS JOIN real_runs r ON r.n = c.original CROSS JOIN real_{table} t ON {belongs}"
        )
    db.execute("DROP TABLE copies")


def _value(table: str, column: str, type: str, is_key: int, digit: str) -> str:
    value = f"t.{column}"
    if (table, column) in RUN_NUMBERS:
        return "c.n"
    if type == "INTEGER":
        return "NULL" if is_key and column in ("n", "id") else value
    if type == "REAL":
        return f"{value} + c.shift"
    for kind in ("run", "conv", "apr") if type == "TEXT" else ():
        value = f"replace({value}, '{kind}_{digit}', '{kind}_' || c.tag)"
    return value
