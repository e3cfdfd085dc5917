"""The audit trail as a file, produced page by page."""

import csv
import io
from collections.abc import Iterator
from dataclasses import fields

import gevent

from baize import jsontext
from baize.access.audit import Entry, Filter, search
from baize.store.database import Reader
from baize.store.stamps import rfc3339

FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def json_lines(db: Reader, wanted: Filter) -> Iterator[bytes]:
    for entries in _pages(db, wanted):
        yield b"".join(jsontext.encode(entry) + b"\n" for entry in entries)


def spreadsheet(db: Reader, wanted: Filter) -> Iterator[bytes]:
    """CSV with a byte order mark, without which Excel misreads UTF-8."""
    yield (",".join(field.name for field in fields(Entry)) + "\r\n").encode("utf-8-sig")
    for entries in _pages(db, wanted):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cells, entries))
        yield text.getvalue().encode()


def _cells(entry: Entry) -> list[str]:
    at, detail = rfc3339(entry.at.timestamp()), jsontext.dumps(entry.detail)
    cells = (at, entry.actor, entry.action, entry.subject, entry.tool or "", entry.resource or "", detail)
    return [f"'{cell}" if cell.lstrip().startswith(FORMULA_SIGNS) else cell for cell in cells]


def _pages(db: Reader, wanted: Filter) -> Iterator[list[Entry]]:
    cursor = None
    while True:
        found = search(db, wanted, 500, cursor)
        yield found.items
        if not (cursor := found.next_cursor):
            return
        gevent.sleep(0.001)
