"""Numbered SQL files, applied in one transaction. `PRAGMA user_version` is the last number applied."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from baize.assets import ROOT
from baize.errors import Invalid


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < (3, 37):  # The first with STRICT tables.
        raise Invalid(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Baize needs 3.37 or newer. "
            "Use a Python that brings its own, such as one from uv or conda-forge."
        )


def migrate(connection: sqlite3.Connection, folder: Path = ROOT / "migrations") -> None:
    require_sqlite()
    files = {int(file.name.partition("_")[0]): file for file in folder.glob("*.sql")}
    latest = max(files)
    if _version(connection, latest) == latest:
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        applied = _version(connection, latest)  # Another process may have been first.
        for number in sorted(files):
            if number > applied:
                for statement in _statements(files[number].read_text(encoding="utf-8")):
                    connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {latest}")


def _version(connection: sqlite3.Connection, latest: int) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > latest:
        raise Invalid(
            f"The database is from a newer release (format {version}; this one reads up to {latest}). "
            "It was left untouched. Upgrade Baize, or restore a backup."
        )
    return version


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that makes a migration atomic."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
