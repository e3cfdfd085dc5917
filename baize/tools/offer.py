"""Which tools the model is shown. A large catalog is offered by its best matches and searched for more."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from gevent.lock import Semaphore

from baize import jsontext
from baize.tools.contract import Contract, Effect
from baize.tools.offer_definition import NAME, define, split_order
from baize.tools.results import READ_RESULT
from baize.tools.search import Ranker

SEARCHABLE_ABOVE = 30
MOST_TOOLS = 128  # What providers accept in one request.
FIRST_BYTES = 24_000
BUILT_IN_BYTES = 2_000  # Of FIRST_BYTES, kept for the runtime's own tools.

_FIRST_TOOLS = 64
_REMEMBERED = 256
_SEARCH_TOOLS = 12
_SEARCH_BYTES = 12_000
# The size that a definition aims for, and its limit.
_COMPACT = (300, 3_000)
_WRITTEN = (1_200, 3_000)  # A tool with no HTTP method was described for a model, so its prose matters more.
_ROOMY = (8_000, 16_000)

SEARCH_TOOLS = Contract(
    name="search_tools",
    description=(
        "You see only some of the tools. If none fits, search for more before you give up; "
        "those found can be called on your next turn."
    ),
    input_schema={
        "type": "object",
        "properties": {
            "query": {
                "type": "string",
                "description": "An action and a thing, in the language of the tools, or a name.",
            }
        },
        "required": ["query"],
    },
    effect=Effect.READ,
)
_BUILT_IN = {contract.name: contract for contract in (SEARCH_TOOLS, READ_RESULT)}


class Offer:
    """One agent's view of one version of the catalog.

    `reads` maps a write to the read of its record. `purpose` is the agent's instructions, which say what to
    do when the request, such as a webhook's payload, does not.
    """

    def __init__(self, contracts: Sequence[Contract], reads: Mapping[str, str], purpose: str = "") -> None:
        self._contracts = {contract.name: contract for contract in contracts}
        self._reads = {write: read for write, read in reads.items() if read in self._contracts}
        self._purpose = purpose
        self._definitions: dict[str, bytes] = {}
        self._recent: dict[str, list[str]] = {}
        self._built: Ranker | None = None
        self._building = Semaphore()
        self.searchable = len(self._contracts) > SEARCHABLE_ABOVE

    def first(self, request: str) -> list[str]:
        """The catalog's tools for the first turn. The caller adds the built-in ones."""
        if not self.searchable:
            return list(self._contracts)
        # A run asks again each time that it resumes.
        if (offered := self._recent.get(key := jsontext.digest(request))) is None:
            likeliest = self._by_worth(self._ranker.likeliest(request, _FIRST_TOOLS))
            offered = self._recent[key] = self.fill(
                [*self._named(request[:1_000]), *self._standing, *likeliest]
            )
            if len(self._recent) > _REMEMBERED:
                del self._recent[next(iter(self._recent))]
        return list(offered)

    def fill(self, ranked: Iterable[str]) -> list[str]:
        """As many of these as a first turn has room for, each write with its read."""
        return self._take(ranked, _FIRST_TOOLS, FIRST_BYTES - BUILT_IN_BYTES)

    def search(self, query: str) -> list[str]:
        """Best first. Empty when nothing matches."""
        if not self._contracts:
            return []
        ranked = [*self._named(query[:1_000]), *self._ranker.matching(query, _SEARCH_TOOLS)]
        return self._take(ranked, _SEARCH_TOOLS, _SEARCH_BYTES)

    def definition(self, name: str) -> bytes:
        """Of a tool in the catalog, `search_tools` or `read_result`."""
        if (known := self._definitions.get(name)) is None:
            contract = self._contracts.get(name) or _BUILT_IN[name]
            aim, limit = _ROOMY if not self.searchable else _COMPACT if contract.method else _WRITTEN
            known = self._definitions[name] = define(contract, self._contracts, aim, limit)
        return known

    @property
    def _ranker(self) -> Ranker:
        """Building one pauses for other runs, which wait for it and do not build their own."""
        with self._building:
            if self._built is None:
                described = [
                    replace(contract, description=split_order(contract.description, self._contracts)[0])
                    for contract in self._contracts.values()
                ]
                self._built = Ranker(described, self._purpose)
            return self._built

    @cached_property
    def _standing(self) -> list[str]:
        """Tools that the instructions name are always offered, in up to half of the room."""
        return self._take(self._named(self._purpose), _FIRST_TOOLS // 2, FIRST_BYTES // 2)

    def _by_worth(self, ranked: list[str]) -> list[str]:
        """An unlikely large tool gives way to the several small ones that fit in its room."""
        costs = {name: place * len(self.definition(name)) ** 0.4 for place, name in enumerate(ranked)}
        return sorted(costs, key=costs.__getitem__)

    def _named(self, text: str) -> list[str]:
        return [word for word in NAME.findall(text) if word in self._contracts]

    def _take(self, ranked: Iterable[str], most: int, room: int) -> list[str]:
        taken: dict[str, None] = {}
        for name in ranked:
            if name in taken:
                continue
            size = len(self.definition(name)) + 1
            read = self._reads.get(name)
            if read in taken:
                read = None
            elif read:
                size += len(self.definition(read)) + 1
            if size <= room and len(taken) + bool(read) < most:
                taken[name] = None
                if read:
                    taken[read] = None
                room -= size
        return list(taken)
