"""Which records a call has shown to the model. The live guard and the scorer share these rules."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from baize.evidence.matcher import text_of
from baize.evidence.timeline import Call
from baize.jsontext import Json

# Where a record has one of these beside `id`, it is the one in its address, and `id` is a database key.
_SERIALS = ("number", "iid", "index")
_NAMES = ("key", "slug", "uuid", "name", "username", "login")
_VERBS = frozenset({"add", "book", "create", "file", "insert", "make", "new", "open", "post", "submit"})
_WORD = re.compile(r"[A-Z]?[a-z]+[0-9]*|[A-Z]+(?![a-z])[0-9]*")

# The collection, or "" where the log does not say, and the record's name in it.
Address = tuple[str, str]


def grounds(calls: Sequence[Call], write: Call) -> Call | None:
    """The latest read of the write's record that the model had seen, or else the write that created it."""
    if not write.resource:
        return None
    for call in reversed(calls):
        if call.resource == write.resource and not call.is_write and call.informs(write):
            return call
    return next((call for call in reversed(calls) if created_for(call, write)), None)


def created_for(creator: Call, write: Call) -> bool:
    """Whether `creator` had returned the record that `write` rests on."""
    if not (write.resource and creator.is_write and creator.informs(write)):
        return False
    collection, name = address_of(write.resource)
    made = created(creator)
    if (collection, name) in made:
        return True
    # Only a log without paths of its own leaves the kind of record to be told from the tool's name.
    return write.target is None and ("", name) in made and may_create(creator.name, collection)


def created(write: Call) -> list[Address]:
    """The addresses of the record that a successful write returned."""
    path = write.target or write.resource or ""
    parent, last = address_of(path)
    record = returned(write, last if path else write.name)
    names = names_of(record, last if path else write.name)
    if path and last in names:
        return [(parent, last)]
    if (write.method or "POST").upper() not in ("POST", "PUT"):
        return []
    if path and (linked := _linked(write.content, record, path)):
        names = [linked]
    return [(path.rstrip("/"), name) for name in names]


def address_of(resource: str) -> Address:
    resource = resource.rstrip("/")
    cut = max(resource.rfind("/"), resource.find(":"))
    return resource[: max(cut, 0)], unquote(resource[cut + 1 :])


def returned(write: Call, subject: str) -> Json:
    """The record in a result: the result itself, or what it wraps in `data` or in the subject's own name."""
    content = write.content
    if not isinstance(content, dict):
        return {}
    if "id" not in content:
        for key, inner in content.items():
            if isinstance(inner, dict) and (key in ("data", "result") or _same_noun(key, _noun(subject))):
                return inner
    return content


def names_of(record: Json, subject: str) -> list[str]:
    """The values that can stand for this record in a path."""
    noun = _noun(subject)
    own_ids = [key for key in record if key[-2:].lower() == "id" and _same_noun(key[:-2].rstrip("_"), noun)]
    keys = (*_SERIALS, "id", *own_ids)
    main = next((text for key in keys if (text := text_of(record.get(key)))), None)
    others = [text for key in ("id", *_NAMES) if (text := text_of(record.get(key))) and text != main]
    # A second number could be another record's id. A second word cannot.
    return others if main is None else [main, *(text for text in others if not text.isdecimal())]


def may_create(tool: str, subject: str) -> bool:
    """False where the tool is named for something else: `add_ticket_comment` creates no ticket."""
    noun = _noun(tool)
    return not noun or any(_same_noun(noun, word) for word in _WORD.findall(subject.rpartition("/")[2]))


def _linked(content: Any, record: Json, collection: str) -> str | None:
    """The name under which the service itself says that the new record is found in this collection."""
    headers = content.get("_headers") if isinstance(content, dict) else None
    links = [v for k, v in headers.items() if k.lower() == "location"] if isinstance(headers, dict) else []
    own = {text_of(value) for value in record.values()}
    path = collection.partition(":")[2].rstrip("/")
    for link in (*links, record.get("url"), record.get("self")):
        if path and isinstance(link, str):
            parent, name = address_of(link.partition("?")[0])
            # A `url` field may be the caller's own text, so it only chooses among the record's values.
            if parent.endswith(path) and (link in links or name in own):
                return name
    return None


def _noun(name: str) -> str:
    words = (word.lower() for word in reversed(_WORD.findall(name)))
    return next((word for word in words if word not in _VERBS and word.isalpha()), "")


def _same_noun(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    return bool(short) and long in (short, short + "s", short + "es", short[:-1] + "ies")
