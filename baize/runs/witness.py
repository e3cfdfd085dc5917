"""Tells a database that was put back from the one that has been in use, which could send a write twice.

The database counts the writes that leave. So does a file beside it, by its length, which only ever grows,
in whatever order the workers come. A copy has a lower count, or has come without the file.
"""

import os
from functools import partial
from pathlib import Path

from baize.runs.run import Source
from baize.store.database import Store, Tx


def file_of(database: Path) -> Path:
    return database.with_suffix(".sent")


def count(tx: Tx, database: Path) -> None:
    """The file follows the commit, so that no crash leaves it ahead."""
    tx.after(partial(_extend, file_of(database), tx.value("UPDATE sent SET n = n + 1 RETURNING n")))


def is_a_copy(store: Store) -> bool:
    # Another worker may be at work: it makes the file before any run, and extends it after each count.
    used, file = store.one("SELECT 1 FROM runs WHERE source != ?", Source.EVAL), file_of(store.path)
    return file.stat().st_size > store.value("SELECT n FROM sent") if file.exists() else bool(used)


def _extend(file: Path, length: int) -> None:
    with file.open("r+b", buffering=0) as opened:
        os.pwrite(opened.fileno(), b"\0", length - 1)
