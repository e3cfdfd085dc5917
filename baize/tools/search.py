"""Ranks a catalog's tools for a request.

A tool scores for each word of the request that it matches, for doing what the request's verb asks, and for
being the plain tool of its kind. Each of those is a column of 16-bit scores, one for each tool, packed into
one integer. Adding the integers adds the columns, so a request takes no Python step per word and tool.
"""

import sys
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from baize.tools.contract import Contract
from baize.tools.search_index import PLACE, Index
from baize.tools.search_language import actions
from baize.tools.search_request import Cues, read

# No sum overflows into the next tool: at most 2 * _CUES + 3 columns, each at most _MOST.
_CUES = 40
_MOST = 750
_POINTS = 60
_ACTION = 2.2
_PURPOSE = 0.5


class Ranker:
    """`purpose` is what the agent is for. It counts for a payload, and for a request that matches nothing."""

    def __init__(self, contracts: Sequence[Contract], purpose: str = "") -> None:
        self._names = [contract.name for contract in contracts]
        self._index = Index(contracts)
        self._word = lru_cache(maxsize=2048)(self._word_column)
        self._action = lru_cache(maxsize=128)(self._action_column)
        # A few outliers must not flatten everyone else against the ceiling.
        floor = max(min(self._index.priors), max(self._index.priors) - _MOST / _POINTS)
        self._prior = self._pack((tool, prior - floor) for tool, prior in enumerate(self._index.priors))
        self._purpose = self._matches(read(purpose), _PURPOSE)

    def likeliest(self, request: str, count: int) -> list[str]:
        """Where the request matches too few, the catalog's plainest tools follow."""
        cues = read(request)
        matches = self._matches(cues)
        # Where a person says what they want, the purpose would only crowd that out.
        if cues.payload or not matches:
            matches += self._purpose
        total = matches + self._action(cues.actions) + self._prior
        return self._best(total, range(len(self._names)), count)

    def matching(self, query: str, count: int) -> list[str]:
        cues = read(query)
        matches = self._matches(cues)
        found = [tool for tool, score in enumerate(self._unpack(matches)) if score]
        return self._best(2 * matches + self._action(cues.actions) + self._prior, found, count)

    def _best(self, column: int, tools: Sequence[int], count: int) -> list[str]:
        scores = self._unpack(column)
        return [self._names[tool] for tool in sorted(tools, key=scores.__getitem__, reverse=True)[:count]]

    def _matches(self, cues: Cues, scale: float = 1.0) -> int:
        columns = (self._word(word, share * scale) for word, share in cues.words.items())
        return sum(islice(filter(None, columns), _CUES))

    def _word_column(self, word: str, share: float) -> int:
        """A tool scores for the one meaning of the word that suits it best."""
        index = self._index
        meant = index.meant(word)
        if not meant:
            return 0
        if actions(word):
            share *= 0.7  # A verb has its main say through the action.
        vagueness = index.rarity(sum(sure * index.mass[term] for term, sure in meant.items()))
        scores: dict[int, float] = {}
        for term, sure in meant.items():
            worth = share * sure * (index.rarity(index.mass[term]) + vagueness) / 2
            faint = worth if sure == 1 else worth * 0.6  # A synonym, and only in the small print.
            for tool, weight in index.postings[term].items():
                if (score := weight * (worth if weight >= PLACE else faint)) > scores.get(tool, 0):
                    scores[tool] = score
        return self._pack(scores.items())

    def _action_column(self, asked: tuple[tuple[str, float], ...]) -> int:
        scores: dict[int, float] = {}
        for action, share in asked:
            for tool, weight in self._index.postings.get(action, {}).items():
                scores[tool] = max(scores.get(tool, 0), _ACTION * share * weight)
        return self._pack(scores.items())

    def _pack(self, scores: Iterable[tuple[int, float]]) -> int:
        column = array("H", bytes(2 * len(self._names)))
        for tool, score in scores:
            if score > 0:
                points = int(score * _POINTS)
                column[tool] = points if points < _MOST else _MOST
        return int.from_bytes(column, sys.byteorder)

    def _unpack(self, column: int) -> Sequence[int]:
        return array("H", column.to_bytes(2 * len(self._names), sys.byteorder)).tolist()
