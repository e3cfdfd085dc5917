"""What an approver is shown of a write."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from baize.errors import Refusal
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.runs.kit import Kit
from baize.runs.sight import Change, Sight, leaves
from baize.tools import records
from baize.tools.masking import MASK
from baize.tools.rules import Demand
from baize.tools.toolbox import Pick

TITLES = ("title", "subject", "summary", "full_name", "display_name", "name", "path")
LINKS = ("html_url", "web_url", "permalink", "link")


class Concern(StrEnum):
    UNREAD = "unread"  # The agent did not read the record.
    UNREADABLE = "unreadable"
    OMITS = "omits"  # A PUT leaves out fields that the record has.
    STALE = "stale"  # The record changed while an earlier card waited.
    TOOL_CHANGED = "tool_changed"
    RESTORED = "restored"  # It may have been sent after the copy was made.
    FOLLOW_UP = "follow_up"
    EDITED = "edited"
    IN_DOUBT = "in_doubt"


@dataclass(frozen=True, slots=True)
class Note:
    concern: Concern
    text: str


@dataclass(frozen=True, slots=True)
class Shown:
    """The request, with secrets among its arguments masked. Credentials are added at the send."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None


@dataclass(frozen=True, slots=True)
class Card:
    tool: str
    summary: str
    arguments: Json
    request: Shown
    demand: Demand
    changes: list[Change]
    why: str = ""  # What the model said as it asked.
    resource: str | None = None
    updates: bool = False  # The changes are to the record's own fields, rather than something new.
    title: str | None = None
    link: str | None = None
    reads: list[str] = field(default_factory=list)  # The calls that it rests on.
    notes: list[Note] = field(default_factory=list)
    drift: list[Change] = field(default_factory=list)  # How the record differs from the previous card.


def shown(kit: Kit, pick: Pick, request: Request, masked: Json) -> Shown:
    if masked != pick.arguments:
        try:
            request = kit.invoker(pick.tool.connector_id).prepare(pick.tool.contract, masked)
        except Refusal:
            request = Request(request.method, request.url.partition("?")[0], body=MASK.encode())
    body = None if request.body is None else request.body.decode(errors="backslashreplace")
    return Shown(request.method, request.url, dict(request.headers), body)


def written(pick: Pick, arguments: Json, sight: Sight | None) -> list[tuple[str, str | None, Any]]:
    """Each field that the write sets: its name, its path in the record if it has one, and its new value."""
    link = pick.link
    address = {
        *records.PLACEHOLDER.findall(pick.tool.contract.path or ""),
        *(link.arguments.values() if link else ()),
    }
    found: list[tuple[str, str | None, Any]] = []
    for name, value in leaves({name: value for name, value in arguments.items() if name not in address}):
        top, dot, rest = name.partition(".")
        own = top.removeprefix("body_") if top.removeprefix("body_") in arguments else top
        path = None
        if link and sight and (top in link.fields or link.own):
            path = link.fields.get(top, sight.locate(own)) + dot + rest
        found.append((own + dot + rest, path, value))
    return found


def changes(pick: Pick, arguments: Json, sight: Sight | None) -> list[Change]:
    fields = sight.fields or {} if sight and not sight.failure else {}
    return [
        Change(name, fields[path], new)
        if path in fields and _alike(fields[path], new)
        else Change(name, None, new, False)
        for name, path, new in written(pick, arguments, sight)
    ]


def omissions(pick: Pick, sight: Sight | None) -> list[Note]:
    """A PUT replaces its record, so what it leaves out is a change too."""
    contract = pick.tool.contract
    if not (contract.method == "PUT" and pick.link and pick.link.own and sight and sight.fields):
        return []
    filled = [f"{path}." for path, value in sight.fields.items() if value not in (None, "", [], {})]
    absent = [name for name in contract.input_schema.get("properties", ()) if name not in pick.arguments]
    lost = [name for name in absent if any(path.startswith(f"{sight.locate(name)}.") for path in filled)]
    text = f"This replaces the record and leaves out {', '.join(lost)}, which the service may erase."
    return [Note(Concern.OMITS, text)] if lost else []


def heading(sight: Sight | None) -> tuple[str | None, str | None]:
    """The record's title and its page, where it says."""

    def first(keys: tuple[str, ...]) -> str | None:
        values = (sight.fields.get(sight.locate(key)) for key in keys) if sight and sight.fields else ()
        return next((value for value in values if value and isinstance(value, str)), None)

    link = first(LINKS)
    return first(TITLES), link if link and link.startswith(("https://", "http://")) else None


def _alike(old: Any, new: Any) -> bool:
    """Names that are read back as objects cannot be compared, and a wrong comparison is worse than none."""
    if old == MASK:
        return False
    if isinstance(old, list) and isinstance(new, list):
        return not old or not new or _alike(old[0], new[0])
    if old is None or new is None:
        return True
    return type(old) is type(new) or {type(old), type(new)} == {int, float}


def unreadable(sight: Sight) -> Note:
    return Note(Concern.UNREADABLE, f"The record cannot be read now. {sight.failure}")


def refreshed(card: Card, pick: Pick, seen: Sight, now: Sight) -> Card:
    """The card with the record as it is now."""
    notes = card.notes
    if now.failure:
        notes = [*notes, unreadable(now)]
    title, link = heading(now)
    drift = [] if seen.fields is None else seen.drift(now, pick.tool.policy.volatile)
    current = changes(pick, card.arguments, now)
    return replace(card, title=title, link=link, changes=current, drift=drift, notes=notes)
