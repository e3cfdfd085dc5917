"""What each tool of a catalog is about, as weighted terms."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from baize.jsontext import Json
from baize.tools.contract import Contract, Effect
from baize.tools.search_language import actions, meanings, terms, words

# A term counts by the most telling place that it has in a tool.
SUBJECT, TITLE, PLACE, ARGUMENT, PROSE, ASIDE = 1.2, 1.0, 0.8, 0.5, 0.4, 0.25

_BY_METHOD = {
    "POST": {"+create": 1.0, "+update": 0.6},
    "PUT": {"+update": 1.0, "+create": 0.7},
    "PATCH": {"+update": 1.0},
    "DELETE": {"+delete": 1.0},
}
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_COLLECTION = re.compile(r"/([^/{}]+)/(?=\{)")
_FIRST_SENTENCE = re.compile(r".{0,120}?(?:\. |。|\n|$)|.{120}")
_RETIRED = re.compile(r"(?i)\b(?:deprecated|legacy)\b")


class Index:
    """Tools go by their place in the catalog."""

    def __init__(self, contracts: Sequence[Contract]) -> None:
        self.size = len(contracts)
        self.postings: dict[str, dict[int, float]] = {}
        split = cache(terms)  # Most arguments and tags recur all over a catalog.
        weights = [_weights(contract, split) for contract in contracts]
        for tool, own in enumerate(weights):
            for term, weight in own.items():
                self.postings.setdefault(term, {})[tool] = weight
        self.mass = {term: sum(tools.values()) for term, tools in self.postings.items()}
        self.priors = list(self._priors(contracts, weights))

    def rarity(self, mass: float) -> float:
        """Flatter than BM25's, since an API's commonest words name what people most often ask for."""
        return 1 + math.log(1 + self.size / (1 + mass)) / 2

    def _priors(self, contracts: Sequence[Contract], weights: list[dict[str, float]]) -> Iterator[float]:
        """People mostly want the plain tool.

        It has few special words in its title, much of the API below it, many arguments and an everyday
        subject.
        """
        everyday = meanings("<everyday>")
        routes = [_route(contract) for contract in contracts]
        below = Counter(route[:steps] for route in routes for steps in range(1, len(route) + 1))
        for contract, route, own in zip(contracts, routes, weights, strict=True):
            special = sum(
                self.rarity(self.mass[term]) - 1
                for term, weight in own.items()
                if weight >= PLACE and term.isalpha()
            )
            retired = _RETIRED.search(contract.description, 0, 200) is not None
            arguments = min(len(_arguments(contract)), 12)
            common = any(own.get(term) == SUBJECT for term in everyday)
            yield (
                0.14 * (math.log((below[route] or 1) * (1 + arguments)) - special)
                + 0.3 * common
                - 1.2 * retired
            )


def _route(contract: Contract) -> tuple[str, ...]:
    return tuple(filter(None, _PLACEHOLDER.sub("", contract.path or "").split("/")))


def _weights(contract: Contract, split: Callable[[str], list[str]]) -> dict[str, float]:
    description = contract.description.lstrip()[:500]
    title = found[0] if (found := _FIRST_SENTENCE.match(description)) else ""
    route = _route(contract)
    arguments = _arguments(contract)
    arguments += [inner for _, field in arguments for inner in _fields(field)][:60]
    places = {
        ASIDE: [str(field.get("description", ""))[:120] for _, field in arguments],
        PROSE: [description],
        ARGUMENT: [text for name, field in arguments for text in (name, _choices(field))],
        PLACE: [*route, *contract.tags],
        TITLE: [contract.name, title],
        SUBJECT: list(route[-1:]),
    }
    weights = {term: weight for weight, texts in places.items() for text in texts for term in split(text)}
    # "order#" is a tool for one order, which is what "order 12" asks for.
    for collection in _COLLECTION.findall(contract.path or "")[-2:]:
        weights |= {f"{term}#": TITLE for term in split(collection)}
    return weights | _actions(contract, title)


def _arguments(contract: Contract) -> list[tuple[str, Json]]:
    """Without those of the path, which the route stands for."""
    path = contract.path or ""
    return [(name, field) for name, field in _fields(contract.input_schema) if f"{{{name}}}" not in path]


def _fields(schema: Json) -> list[tuple[str, Json]]:
    fields = schema.get("properties")
    listed = islice(fields.items(), 60) if isinstance(fields, dict) else ()
    return [(name, field) for name, field in listed if isinstance(field, dict)]


def _choices(field: Json) -> str:
    choices = field.get("enum")
    return " ".join(map(str, choices[:30]))[:400] if isinstance(choices, list) else ""


def _actions(contract: Contract, title: str) -> dict[str, float]:
    """POST is used for everything, so there, as without a method, the tool's own verb decides."""
    if contract.effect is Effect.READ:
        return {"+read": 1.0}
    by_method = _BY_METHOD.get(contract.method or "POST", {})
    if contract.method in (None, "POST"):
        for word in [*words(title)[:1], *words(contract.name)]:
            if said := actions(word):
                return dict.fromkeys(by_method, 0.6) | dict.fromkeys(said, 1.0)
    return by_method
