"""Which record a call is about, and which read shows the record that a write changes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from baize import jsontext
from baize.jsontext import Json
from baize.tools.contract import Contract, Effect
from baize.tools.policy import ReadFirst

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Link:
    """From a write to the read of its record."""

    read: str
    arguments: Mapping[str, str]  # The read's argument: the write's argument.
    own: bool  # The write's fields are the record's, unlike those of a comment posted below it.
    fields: Mapping[str, str] = field(default_factory=dict)

    def read_arguments(self, write_arguments: Json) -> Json:
        return {name: write_arguments[own] for name, own in self.arguments.items() if own in write_arguments}


def links(contracts: Iterable[Contract], declared: Mapping[str, ReadFirst]) -> dict[str, Link]:
    """By write, among the tools of one connector."""
    by_name = {contract.name: contract for contract in contracts}
    reads = {name: contract for name, contract in by_name.items() if contract.effect is Effect.READ}
    gets = {shape(read.path): read for read in reversed(reads.values()) if read.path and read.method == "GET"}
    found = {}
    for name, write in by_name.items():
        if name in reads:
            continue
        if (rule := declared.get(name)) and rule.tool in reads:
            found[name] = _declared(write, reads[rule.tool], rule)
        elif link := _by_path(write, gets):
            found[name] = link
    return found


def readers(contracts: Iterable[Contract]) -> dict[str, str]:
    return {write: link.read for write, link in links(contracts, {}).items()}


def shape(path: str) -> str:
    return PLACEHOLDER.sub("{}", path).rstrip("/")


def address(contract: Contract, arguments: Json, keys: Iterable[str] = ()) -> str:
    """The path with its values, then those of `keys` that also tell one record from another."""
    template = contract.path or contract.name
    path = PLACEHOLDER.sub(lambda match: _segment(arguments.get(match[1])), template).rstrip("/")
    query = [
        f"{key}={_segment(arguments[key])}"
        for key in keys
        if key in arguments and f"{{{key}}}" not in template
    ]
    return f"{path}?{'&'.join(query)}" if query else path or "/"


def _segment(value: object) -> str:
    return quote(value if isinstance(value, str) else jsontext.dumps(value), safe="")


def _by_path(write: Contract, gets: Mapping[str, Contract]) -> Link | None:
    """Its own path, or else the nearest parent that ends in a parameter, whichever has a GET."""
    own = path = (write.path or "").rstrip("/")
    while path:
        replaces = path == own and write.method in ("PUT", "PATCH", "DELETE")
        if (replaces or path.endswith("}")) and (read := gets.get(shape(path))):
            names = zip(PLACEHOLDER.findall(read.path or ""), PLACEHOLDER.findall(path), strict=True)
            return Link(read.name, dict(names), own=path == own)
        path = path.rpartition("/")[0]
    return None


def _declared(write: Contract, read: Contract, rule: ReadFirst) -> Link:
    """Arguments that the read requires go by their own name, unless the rule maps them."""
    shared = write.input_schema.get("properties", {})
    same = {name: name for name in read.input_schema.get("required", ()) if name in shared}
    # Without paths, nothing says whether `body` is the or a new comment's. Only `fields` can.
    own = bool(write.path and read.path and shape(write.path) == shape(read.path))
    return Link(read.name, same | rule.arguments, own, rule.fields)
