"""Ranks a catalog's tools for a request."""

import re
from collections import Counter
from collections.abc import Sequence

from baize.tools.contract import Contract

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]")


class Index:
    def __init__(self, contracts: Sequence[Contract]) -> None:
        self._postings: dict[str, list[str]] = {}
        for contract in contracts:
            for word in set(map(str.lower, _WORD.findall(f"{contract.name} {contract.description}"))):
                self._postings.setdefault(word, []).append(contract.name)

    def rank(self, request: str, count: int, guess: bool = False) -> list[str]:
        scores: dict[str, float] = {}
        for word in dict.fromkeys(map(str.lower, _WORD.findall(request[:2000]))):
            for name in (names := self._postings.get(word, [])):
                scores[name] = scores.get(name, 0) + 1 / len(names)
        return [name for name, _ in Counter(scores).most_common(count)]
