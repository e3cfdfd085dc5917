"""A record as someone last saw it, and what has changed since."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from baize import jsontext
from baize.errors import Refusal
from baize.jsontext import Json
from baize.runs.kit import Kit
from baize.runs.run import Run
from baize.store.stamps import new_id
from baize.tools.contract import Result

ENVELOPES = ("meta", "links", "included", "ok", "success", "code", "msg", "message")
TRAFFIC = re.compile(r"\w+_count(er)?|(updated|pushed|last_activity)_at")


@dataclass(frozen=True, slots=True)
class Change:
    """`known` is false where the record has no value that can be set beside the new one."""

    field: str
    old: Any
    new: Any
    known: bool = True


@dataclass(frozen=True, slots=True)
class Sight:
    tool: str
    arguments: Json
    fields: Json | None = None  # By dotted path, from the last read that worked.
    failure: str | None = None  # Why the latest read did not.

    def look(self, kit: Kit, run: Run) -> Result:
        """The runtime's own read, which is not a call of the agent's."""
        try:
            pick = kit.toolbox.pick(self.tool, self.arguments)
            if pick.tool.writes:
                return Result.failure("not_a_read", f"{self.tool} is now a write.")
            return kit.send(run, pick, kit.prepare(run, pick), new_id("look"))
        except Refusal as refusal:
            return Result.failure(refusal.code, refusal.message)

    def after(self, content: Json, is_error: bool) -> "Sight":
        if is_error:
            return replace(self, failure=failure_of(content))
        return Sight(self.tool, self.arguments, dict(leaves(content)))

    def drift(self, later: "Sight", volatile: Sequence[str] = ()) -> list[Change]:
        before, now = self.fields or {}, later.fields or {}
        return [
            Change(path, before.get(path), now.get(path))
            for path in before | now
            if before.get(path) != now.get(path) and not any(touches(path, glob) for glob in volatile)
        ]

    def is_traffic(self, path: str) -> bool:
        """A tally or a clock of another record that this one embeds, such as a pull request's repository."""
        holder, _, name = path.rpartition(".")
        own, other = self.locate("id"), f"{holder}.id"
        return bool(TRAFFIC.fullmatch(name)) and own != other and {own, other} <= (self.fields or {}).keys()

    def absorbing(self, own: Sequence[Change]) -> "Sight":
        """As if the run's own changes had already been there."""
        return replace(self, fields=(self.fields or {}) | {change.field: change.new for change in own})

    def locate(self, path: str) -> str:
        """Where a field is in a reply that may wrap its record, as in `{"data": {...}}`."""
        fields = self.fields or {}
        tops = {key.partition(".")[0] for key in fields}
        if path.partition(".")[0] in tops or len(wrappers := tops.difference(ENVELOPES)) != 1:
            return path
        return f"{wrappers.pop()}.{path}"


def leaves(value: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        if isinstance(inner, dict) and inner:
            yield from leaves(inner, f"{prefix}{key}.")
        elif prefix != "_headers.":
            yield prefix + key, inner


def touches(path: str, glob: str) -> bool:
    """Whether the glob names some steps of the path: `user` and `seen_at` both name `user.seen_at`."""
    return fnmatchcase(f".{path}.", f"*.{glob}.*")


def failure_of(content: Json) -> str:
    """An error result in a line, for a person."""
    error = content.get("error")
    said = (
        error.get("message")
        if isinstance(error, dict)
        else error or content.get("message") or content.get("raw")
    )
    status = f"HTTP {content['http_status']}" if "http_status" in content else None
    text = ": ".join(str(part) for part in (status, said) if part) or jsontext.dumps(content)
    return text if len(text) <= 300 else f"{text[:300]}…"
