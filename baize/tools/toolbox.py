"""The catalog as one agent may use it: confined to its tools, with its pinned arguments filled in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from baize import jsontext
from baize.errors import Forbidden, Invalid
from baize.jsontext import Json
from baize.tools import records, rules
from baize.tools.contract import Contract
from baize.tools.masking import MASK
from baize.tools.offer import Offer
from baize.tools.policy import Guard
from baize.tools.records import Link
from baize.tools.tool import Catalog, Tool

DENIED = "denied_by_policy"


@dataclass(frozen=True, slots=True)
class Pick:
    """A tool with its final arguments."""

    tool: Tool
    arguments: Json
    resource: str | None  # The record that it reads, or that it rests on.
    resource_kind: str | None
    link: Link | None

    @property
    def target(self) -> str | None:
        """Its own address."""
        contract = self.tool.contract
        return contract.path and f"{self.tool.connector_id}:{records.address(contract, self.arguments)}"

    def demand(self) -> rules.Demand:
        """Raises Forbidden for a call that the rules never allow."""
        policy = self.tool.policy
        demand = rules.demand(policy.rules, policy.require_approval, self.arguments)
        if demand.denied:
            raise Forbidden(" ".join(("Policy does not allow this call.", *demand.reasons)), DENIED)
        return demand


def with_bodies(pin: Json) -> Json:
    """A body field that shares its name with a parameter must not be a way round the pin."""
    return {f"body_{name}": value for name, value in pin.items()} | pin


class Toolbox:
    def __init__(self, catalog: Catalog, globs: Sequence[str], pin: Json, purpose: str = "") -> None:
        self.version = catalog.version
        self.tools = {
            name: tool
            for name, tool in catalog.tools.items()
            if tool.enabled and any(fnmatchcase(name, glob) for glob in globs)
        }
        self._pin = with_bodies(pin)
        self._links = self._link()
        # The arguments that tell one record from another, for each read that shows a record.
        self._keys = {name: set[str]() for name, tool in self.tools.items() if tool.contract.method == "GET"}
        for link in self._links.values():
            self._keys.setdefault(link.read, set()).update(link.arguments)
        reads = {write: link.read for write, link in self._links.items()}
        self.offer = Offer([self._shown(tool) for tool in self.tools.values()], reads, purpose)

    def pick(self, name: str, arguments: Json) -> Pick:
        """Raises Invalid, with a message for the model."""
        if not (tool := self.tools.get(name)):
            hint = "".join(
                f" Did you mean {other}?" for other in get_close_matches(name[:100], self.tools, 1)
            )
            raise Invalid(f"There is no tool {name[:100]!r} for this agent.{hint}", "unknown_tool")
        final = tool.validator.check(self._pinned(tool, arguments) if self._pin else arguments)
        if tool.writes and MASK in jsontext.dumps(final):
            raise Invalid(
                f"{MASK} stands for a hidden secret, which this would overwrite. "
                "Leave it out, or enter it in full."
            )
        link = self._links.get(name)
        read, keys = (self.tools[link.read], link.read_arguments(final)) if link else (tool, final)
        if read.writes or read.name not in self._keys:
            return Pick(tool, final, None, None, None)
        contract, prefix = read.contract, f"{tool.connector_id}:"
        address = records.address(contract, keys, sorted(self._keys[read.name]))
        return Pick(tool, final, prefix + address, prefix + records.shape(contract.path or read.name), link)

    def unpinned(self, arguments: Json) -> Json:
        return {name: value for name, value in arguments.items() if name not in self._pin}

    def _pinned(self, tool: Tool, arguments: Json) -> Json:
        for name, value in self._pin.items():
            if arguments.get(name) is not None and str(arguments[name]) != str(value):
                raise Invalid(f"{name} is fixed for this agent and cannot be chosen. Leave it out.")
        takes = tool.contract.input_schema.get("properties", ())
        return self.unpinned(arguments) | {name: value for name, value in self._pin.items() if name in takes}

    def _link(self) -> dict[str, Link]:
        by_connector: dict[str, list[Tool]] = defaultdict(list)
        for tool in self.tools.values():
            by_connector[tool.connector_id].append(tool)
        links: dict[str, Link] = {}
        for tools in by_connector.values():
            declared = {tool.name: tool.policy.read_first for tool in tools if tool.policy.read_first}
            links |= records.links((replace(t.contract, effect=t.policy.effect) for t in tools), declared)
        return links

    def _shown(self, tool: Tool) -> Contract:
        description, schema = tool.description, tool.contract.input_schema
        if (link := self._links.get(tool.name)) and tool.policy.read_before_write is not Guard.OFF:
            description += f"\n\nFirst read the same record with {link.read}, in an earlier turn."
        if self._pin:
            required = [name for name in schema.get("required", ()) if name not in self._pin]
            schema = schema | {
                "properties": self.unpinned(schema.get("properties", {})),
                "required": required,
            }
        return replace(tool.contract, description=description, input_schema=schema, effect=tool.policy.effect)
