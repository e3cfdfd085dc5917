"""What each tool of a catalog is about, as weighted terms."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

import gevent

from baize.jsontext import Json
from baize.tools.contract import Contract, Effect
from baize.tools.search_language import LIKELY, actions, meanings, terms, words

# A term counts by the most telling place that it has in a tool.
SUBJECT, TITLE, PLACE, ARGUMENT, PROSE, ASIDE = 1.5, 1.0, 0.8, 0.5, 0.4, 0.3
_SMALL_PRINT = 30  # Terms below PLACE. With more, each counts less, or a huge tool would match any request.

_BETWEEN_PAUSES = 50  # Tools. A large catalog must not hold up the worker's other requests.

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
        weights: list[dict[str, float]] = []
        for tool, contract in enumerate(contracts):
            if tool and not tool % _BETWEEN_PAUSES:
                gevent.sleep(0.001)
            weights.append(own := _weights(contract, split))
            for term, weight in own.items():
                self.postings.setdefault(term, {})[tool] = weight
        self.mass = {term: sum(tools.values()) for term, tools in self.postings.items()}
        self.priors = list(self._priors(contracts, weights))

    def meant(self, word: str) -> dict[str, float]:
        """The catalog's terms that a request's word stands for, each with how surely."""
        if word.endswith("*"):
            start = word[:-1]
            return {term: LIKELY for term in self.postings if term.startswith(start) and term.isalpha()}
        return {term: sure for term, sure in meanings(word).items() if term in self.postings}

    def rarity(self, mass: float) -> float:
        """Flatter than BM25's, since an API's commonest words name what people most often ask for."""
        return 1 + math.log(1 + self.size / (1 + mass)) / 2

    def _priors(self, contracts: Sequence[Contract], weights: list[dict[str, float]]) -> Iterator[float]:
        """People mostly want the plain tool: few special words, much of the API below it, many arguments."""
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
            yield 0.13 * (math.log((below[route] or 1) * math.sqrt(1 + arguments)) - special) - 1.2 * retired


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
    faint = [term for term, weight in weights.items() if weight < PLACE]
    if len(faint) > _SMALL_PRINT:
        damping = math.sqrt(_SMALL_PRINT / len(faint))
        weights |= {term: weights[term] * damping for term in faint}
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
