"""Which tools the model is shown. A large catalog is offered by its best matches and searched for more."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from baize.tools.contract import Contract, Effect
from baize.tools.offer_definition import define
from baize.tools.results import READ_RESULT
from baize.tools.search import Index

SEARCHABLE_ABOVE = 30
MOST_TOOLS = 128  # What providers accept in one request.
FIRST_BYTES = 24_000
BUILT_IN_BYTES = 2_000  # Of FIRST_BYTES, kept for the runtime's own tools.

_FIRST_TOOLS = 64
_SEARCH_TOOLS = 12
_SEARCH_BYTES = 10_000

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


class Offer:
    """One agent's view of one version of the catalog. `reads` maps a write to the read of its record."""

    def __init__(self, contracts: Sequence[Contract], reads: Mapping[str, str]) -> None:
        self._contracts = {contract.name: contract for contract in contracts}
        self._reads = {write: read for write, read in reads.items() if read in self._contracts}
        self._definitions: dict[str, bytes] = {}
        self.searchable = len(self._contracts) > SEARCHABLE_ABOVE

    def first(self, request: str) -> list[str]:
        """The catalog's tools for the first turn. The caller adds the built-in ones."""
        if not self.searchable:
            return list(self._contracts)
        ranked = self._index.rank(request, _FIRST_TOOLS, guess=True)
        return self._take(ranked, _FIRST_TOOLS, FIRST_BYTES - BUILT_IN_BYTES)

    def search(self, query: str) -> list[str]:
        """Best first. Empty when nothing matches."""
        return self._take(self._index.rank(query, _SEARCH_TOOLS), _SEARCH_TOOLS, _SEARCH_BYTES)

    def definition(self, name: str) -> bytes:
        """Of a tool in the catalog, `search_tools` or `read_result`."""
        if (known := self._definitions.get(name)) is None:
            built_in = {SEARCH_TOOLS.name: SEARCH_TOOLS, READ_RESULT.name: READ_RESULT}
            if name not in self._contracts:
                known = define(built_in[name], BUILT_IN_BYTES, BUILT_IN_BYTES)
            elif self.searchable:
                known = define(self._contracts[name], aim=1_000, limit=4_000)
            else:
                known = define(self._contracts[name], aim=8_000, limit=16_000)
            self._definitions[name] = known
        return known

    @cached_property
    def _index(self) -> Index:
        return Index(list(self._contracts.values()))

    def _take(self, ranked: Iterable[str], most: int, room: int) -> list[str]:
        taken: dict[str, None] = {}
        for name in ranked:
            pair = [one for one in (name, self._reads.get(name)) if one and one not in taken]
            size = sum(len(self.definition(one)) + 1 for one in pair)
            if size <= room and len(taken) + len(pair) <= most:
                taken |= dict.fromkeys(pair)
                room -= size
        return list(taken)
