"""Who decided or changed what, and when. An entry commits with the change that it describes."""

import re
import time
from dataclasses import dataclass

from pydantic import BaseModel, Field

from baize import jsontext
from baize.jsontext import Json
from baize.store.database import Reader, Row, Tx
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment, seconds


@dataclass(frozen=True, slots=True)
class Entry:
    at: Time
    actor: str
    action: str
    subject: str
    tool: str | None
    resource: str | None
    detail: Json


class Filter(BaseModel):
    actor: str | None = None
    tool: str | None = None
    resource: str | None = Field(None, description="Any part of the record's address, such as `/tickets/7`.")
    action: str | None = Field(None, description="An action or its start, such as `approval`.")
    since: Time | None = Field(None, alias="from")
    until: Time | None = Field(None, alias="to")


def record(
    tx: Tx,
    actor: str,
    action: str,
    subject: str,
    *,
    tool: str | None = None,
    resource: str | None = None,
    detail: Json | None = None,
) -> None:
    """`action` is `kind.verb`, as in `user.added`. `detail` must hold no secret."""
    tx.execute(
        "INSERT INTO audit (at, actor, action, subject, tool, resource, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(time.time(), actor, action, subject, tool, resource, jsontext.dumps(detail or {})),
    )


def search(db: Reader, wanted: Filter, limit: int, cursor: str | None = None) -> Page[Entry]:
    part = wanted.resource and re.sub("[!%_]", r"!\g<0>", wanted.resource)
    filters = {
        "actor = ?": wanted.actor and wanted.actor.lower(),
        "tool = ?": wanted.tool,
        "resource LIKE '%' || ? || '%' ESCAPE '!'": part,
        "instr(action, ?) = 1": wanted.action,
        "at >= ?": seconds(wanted.since),
        "at <= ?": seconds(wanted.until),
    }
    return page(db, "SELECT * FROM audit", "n", filters, _entry, limit, cursor)


def _entry(row: Row) -> Entry:
    _, at, actor, action, subject, tool, resource, detail = row
    return Entry(moment(at), actor, action, subject, tool, resource, jsontext.loads(detail))
