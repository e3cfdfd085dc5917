"""Turns text into terms, and knows what else a request's words may mean."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files

SAME, LIKELY, POSSIBLE = 0.75, 0.9, 0.5

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[A-Z]{{2,}}s?(?![a-z])|[^\W\d_{_CJK}][^\W\d_A-Z{_CJK}]*|[{_CJK}]+")
_IS_CJK = re.compile(f"[{_CJK}]")
_AFFIXED = re.compile(r"un([a-z]{3,})|re([a-z]{4,})|([a-z]{4,})able")
_INITIALS = re.compile(r"(?!dns|sms|tls)[^aeiouy][^aeiouys]s")  # The stemmer leaves "PRs" and "VMs" whole.
# The stemmer would make a customer custom, and production a product.
_WHOLE = re.compile(r"(customer|production|installer|setting|recording|staging|accounting|marketing)s?")
_LONGEST_WORD = 30
_PARTICLES = frozenset(
    (
        "up",
        "down",
        "on",
        "off",
        "in",
        "into",
        "out",
        "over",
        "back",
        "away",
        "know",
        "look",
        "loop",
        "posted",
        "again",
        "eye",
    )
)
_REACH = 5  # Words that may stand between a verb and its particle: "turn the nightly build off".
_FILLER = frozenset(
    """a an the and or but if so of to in on at by for from with as is are was were be been being it its this
    that these those there here i we you he she they me us him her them our your his their do does did has
    have had will would can could may might shall not no yes please just now then than too also s t d m ll
    re ve don doesn didn isn aren hasn haven up down off out over into back some all more most much still
    yet what which who where when why how any anything one get need want make take let go going thing
    """.split()  # noqa: SIM905
)


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    if not word.isascii() or len(word) < 3:
        return word
    if _INITIALS.fullmatch(word):
        return word[:-1]
    if whole := _WHOLE.fullmatch(word):
        return whole[1]
    from snowballstemmer.english_stemmer import EnglishStemmer  # Loads 30 languages.

    return str(EnglishStemmer().stemWord(word))


def words(text: str) -> list[str]:
    """Splits names too. A run of Chinese is cut into pairs of characters and the words that we know."""
    if text.isascii():
        return [word.lower() for word in _WORD.findall(text) if len(word) <= _LONGEST_WORD]
    found: list[str] = []
    for word in _WORD.findall(unicodedata.normalize("NFKC", text)):
        if _IS_CJK.match(word):
            found += _segment(word)
        elif len(word) <= _LONGEST_WORD:
            found.append(word.casefold())
    return found


def terms(text: str) -> list[str]:
    return [stem(word) for word in dict.fromkeys(words(text)) if word not in _FILLER or word == "me"]


def phrases(said: list[str]) -> Iterator[tuple[int, str, str]]:
    """The known phrases among a request's words, each between the place where it starts and its last word."""
    known = _phrases()
    for place, word in enumerate(said):
        if endings := known.get(stem(word)):
            for gap, later in enumerate(said[place + 1 : place + 2 + _REACH]):
                if (not gap or later in _PARTICLES) and stem(later) in endings:
                    yield place, f"{stem(word)}_{stem(later)}", later


def meanings(word: str) -> dict[str, float]:
    """The terms that a word, a phrase, a <shape> or a numbered# thing stands for, each with how surely."""
    if word.endswith("#"):
        return {f"{term}#": sure for term, sure in meanings(word[:-1]).items()}
    related = {term: sure for term, sure in _related(word).items() if term[0] != "+"}
    return related if word in _FILLER else related | {_key(word): 1.0}


@lru_cache(maxsize=16_384)
def actions(word: str) -> tuple[str, ...]:
    """Which of +read, +create, +update and +delete a word asks for."""
    return tuple(term for term in _related(word) if term[0] == "+")


def _key(word: str) -> str:
    return stem(word) if word.isalpha() else word


def _related(word: str) -> dict[str, float]:
    known = _lexicon().get(_key(word))
    if known is None and (built := _AFFIXED.fullmatch(word)):
        return {stem(built[built.lastindex or 0]): SAME} | ({"+delete": SAME} if built[1] else {})
    return known or {}


def _segment(run: str) -> Iterator[str]:
    known = _lexicon()
    covered = 0
    for start in range(len(run)):
        sizes = (size for size in (4, 3, 2) if start + size <= len(run))
        size = next((size for size in sizes if run[start : start + size] in known), 0)
        if size > 2:
            yield run[start : start + size]
        covered = max(covered, start + size)
        if start + 1 < len(run):
            yield run[start : start + 2]
        if len(run) == 1 or (start >= covered and run[start] in known):
            yield run[start]


@cache
def _lexicon() -> dict[str, dict[str, float]]:
    lexicon: dict[str, dict[str, float]] = {}
    for line in files("baize.tools").joinpath("search_words.txt").read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        arrow, weight = (" >> ", POSSIBLE) if " >> " in line else (" > ", LIKELY if " > " in line else SAME)
        said, _, meant = line.partition(arrow)
        targets = _entries(meant or said)
        for word in _entries(said):
            known = lexicon.setdefault(word, {})
            for target in targets:
                known[target] = max(weight, known.get(target, 0))
    return lexicon


@cache
def _phrases() -> dict[str, set[str]]:
    endings: dict[str, set[str]] = {}
    for entry in _lexicon():
        if "_" in entry:
            first, _, second = entry.partition("_")
            endings.setdefault(first, set()).add(second)
    return endings


def _entries(text: str) -> list[str]:
    return [word if word[0] in "+<" else "_".join(map(stem, word.split("_"))) for word in text.split()]
