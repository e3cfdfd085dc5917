"""Consistent copies of the database, made while it is in use."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from baize.errors import Conflict, Invalid
from baize.runs import witness
from baize.store.database import Store

# The `application_id` of a copy that has yet to be restored: "BZbk".
MARK = 0x425A626B


def make(database: Path, target: Path) -> Path:
    """`target` is a new file, or a folder to make one in. It appears whole or not at all."""
    if not database.is_file():
        raise Invalid(f"There is no database at {database} yet. Check `data_dir`.")
    if target.is_dir():
        target /= f"baize-{stamp()}.db"
    if target.exists():
        raise Conflict(f"{target} exists, and was left as it is. Name a new file, or a folder.")
    with explained(f"No copy was written to {target}"), staged(database, target.parent) as draft:
        with closing(connect(draft)) as copy:
            copy.execute(f"PRAGMA application_id = {MARK}")
        move(draft, target)
    return target


def refuse_unrestored(store: Store) -> None:
    """Run as it is, a copy would send approved writes a second time."""
    if store.value("PRAGMA application_id") == MARK or witness.is_a_copy(store):
        raise Invalid("The database is a copy that was put into place. Run `baize restore --in-place`.")


@contextmanager
def staged(source: Path, folder: Path) -> Iterator[Path]:
    """A private copy as of one moment, inside `folder`. It is removed unless it has been moved."""
    with TemporaryDirectory(prefix=".baize-", dir=folder) as scratch:
        draft = Path(scratch, "baize.db")
        draft.touch(mode=0o600)
        with closing(connect(source)) as connection:
            connection.execute("VACUUM INTO ?", (str(draft.absolute()),))
        yield draft


def move(draft: Path, target: Path) -> None:
    _flush(draft)
    draft.rename(target)
    _flush(target.parent)


def connect(path: Path, timeout_s: float = 5) -> sqlite3.Connection:
    """Creates nothing and migrates nothing."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, timeout=timeout_s, isolation_level=None, uri=True)


@contextmanager
def explained(consequence: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise Invalid(f"{consequence}: {getattr(error, 'strerror', None) or error}.") from None


def stamp() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
