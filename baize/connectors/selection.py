"""Which of a connector's tools `include` and `exclude` leave."""

import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from unicodedata import normalize

from baize.errors import Invalid

T = TypeVar("T")
Facets = Mapping[str, Iterable[str]]  # What a tool can be chosen by, such as {"tag": ["Orders"]}.
WARNING = "warning"  # This facet is matched only with its kind, so that a bare `admin` means the tag.


@dataclass(frozen=True, slots=True)
class Selection:
    names: set[str]
    unused: tuple[str, ...] = ()  # Patterns that match nothing, which usually means a mistake.


def choose(
    tools: Mapping[str, T],
    facets_of: Callable[[str, T], Facets],
    include: Sequence[str],
    exclude: Sequence[str],
) -> Selection:
    """Raises Invalid if the patterns leave nothing."""
    if not include and not exclude:
        return Selection(set(tools))
    index = defaultdict(set)
    for name, tool in tools.items():
        for kind, values in facets_of(name, tool).items():
            for value in map(_folded, values):
                index[f"{kind}:{value}"].add(name)
                if kind != WARNING:
                    index[value].add(name)
    matched = {pattern: _matching(pattern, index) for pattern in (*include, *exclude)}
    included = {name for pattern in include for name in matched[pattern]} if include else set(tools)
    if include and not included:
        message = f"include matches nothing: {', '.join(include)}. Give names, tags, paths or methods."
        raise Invalid(message, "invalid_spec", field="include")
    kept = included.difference(*(matched[pattern] for pattern in exclude))
    if included and not kept:
        raise Invalid(f"exclude leaves nothing: {', '.join(exclude)}.", "invalid_spec", field="exclude")
    unused = (one for one, names in matched.items() if not names and not one.startswith(f"{WARNING}:"))
    return Selection(kept, tuple(unused))


def _folded(text: str) -> str:
    return normalize("NFC", text).lower()


def _matching(pattern: str, index: Mapping[str, set[str]]) -> set[str]:
    glob = _folded(pattern.strip())
    if "*" not in glob and "?" not in glob:
        return index.get(glob, set())
    return {name for key in fnmatch.filter(index, glob.replace("[", "[[]")) for name in index[key]}
