"""Reads a request, which may be a sentence, a long message or a webhook's payload, in bounded time."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from baize.jsontext import loads
from baize.tools.search_language import actions, phrases, words

_HEAD, _TAIL = 600, 200  # People say what they want first, or last after something pasted.
_LARGEST_PAYLOAD = 100_000
_SHAPES = re.compile(
    r"""(?P<url>https?://\S+)
      | (?P<email>[\w.+-]+@[\w-]+\.[\w.]+)
      | (?P<address>\d{1,3}(?:\.\d{1,3}){3})
      | (?P<number>\#\d+)
      | (?P<channel>\#[a-z][\w-]+)
      | (?P<mention>@[\w-]+)
      | (?P<key>[A-Z]{2,10}-\d+(?![\w-]))
      | (?P<id>[a-z]{3,5}_(?=[A-Za-z]*\d)[A-Za-z\d]+)
      | (?P<constant>[A-Z]+_[A-Z_\d]+(?:=\S*)?)
      | (?P<version>(?:v\d+(?:\.\d+)*|\d+(?:\.\d+)+)(?:-[a-z][\w.]*)?)
      | (?P<hash>(?=[a-f]*\d)(?=\d*[a-f])[a-f\d]{7,40})
      | (?P<host>[\w.-]+\.(?:com|org|net|io|dev|cn))
      | (?P<file>[\w/.-]*\.[a-z]{2,10})
      | (?P<pair>[\w.-]+/[\w.-]+)""",
    re.VERBOSE | re.ASCII,
)
_VALUE = re.compile(r"[\w#@.][\w#@./:+?=&%-]*", re.ASCII)
_HAS_SHAPE = re.compile(r"[\d#@./_]")
_NUMBERED = re.compile(r"\b([A-Za-z]{2,20}) #?\d+\b")
_PERSON = re.compile(
    r"[a-z] [A-Z][a-z]+\b(?<!day)|^[A-Z][a-z]+(?:'s| [a-z]+(?:ed|s)| left)\b|[小老][王李张刘陈杨赵黄周吴]"
)
_BARE_NUMBER = re.compile(r"(?<!\S)\d{2,}(?![\w%]|[:./,-]\d)", re.ASCII)
_MIXED_CASE = re.compile(r"\b[A-Za-z][a-z]+[A-Z][A-Za-z]+\b")
_BETWEEN_CLAUSES = re.compile(r"(?i)[,;:.!?，；：。！？]|\b(?:please|pls|can you|could you)\b")
_QUESTION = re.compile(r"(?i)\s*(?:is|are|was|were|did|does|do|has|have|am)\b")


@dataclass(frozen=True, slots=True)
class Cues:
    """Each comes with how much it counts."""

    words: dict[str, float]  # Also phrases, <shapes> of values, numbered# things and abbrev* of ids.
    actions: tuple[tuple[str, float], ...]
    payload: bool


def read(request: str) -> Cues:
    found: dict[str, float] = {}
    names: list[str] = []

    def lift(value: re.Match[str]) -> str:
        text = value[0].rstrip(".:?")
        if len(text) > 200 or not _HAS_SHAPE.search(text) or not (shape := _SHAPES.fullmatch(text)):
            return value[0]
        found[f"<{shape.lastgroup}>"] = 1.0
        if shape.lastgroup in ("id", "key") and len(start := re.split("[-_]", text)[0]) > 2:
            found[f"{start.lower()}*"] = 1.0  # INV-7 and inv_7 may be invoices.
        if shape.lastgroup in ("number", "key"):
            found[f"<{shape.lastgroup}>#"] = 0.75
        elif shape.lastgroup in ("pair", "file", "constant", "channel"):
            names.append(text)
        return " "

    gist = _gist(request)
    text = _ends(request) if gist is None else gist
    said = ["what"] if _QUESTION.match(text) else []
    openings = set()
    for clause in _BETWEEN_CLAUSES.split(_VALUE.sub(lift, text)):
        openings.add(len(said))
        said += words(clause)
    joined = list(phrases(said))
    placed = sorted(
        [*((place, phrase) for place, phrase, _ in joined), *enumerate(said)], key=lambda entry: entry[0]
    )
    found |= {f"{noun.lower()}#": 0.75 for noun in _NUMBERED.findall(text)}
    found |= {word: 1.0 for _, word in placed}
    found |= {word: 0.5 for place, _, last in joined for word in (said[place], last)}
    found |= {name.lower(): 1.0 for name in _MIXED_CASE.findall(text)}  # TypeScript is no type or script.
    if _BARE_NUMBER.search(text):
        found.setdefault("<number>#", 0.5)
    if _PERSON.search(text):
        found["<person>"] = 0.35
    # The words in a name such as ops/helpdesk say little about what is wanted.
    found |= {word: 0.35 for word in words(" ".join(names)) if word not in found}
    return Cues(found, _asked(placed, openings), payload=gist is not None)


def _asked(placed: list[tuple[int, str]], openings: set[int]) -> tuple[tuple[str, float], ...]:
    """The first verb counts most, and so does one that opens a clause: "I get too many, mute it".

    A statement with none ("Bob has moved") mostly wants something recorded.
    """
    # A phrase stands in for its verb: "get rid of" is no read.
    phrased = {place for place, word in placed if "_" in word and actions(word)}
    verbs = [
        (at, action) for at, word in placed if "_" in word or at not in phrased for action in actions(word)
    ]
    # In a question, later verbs mostly describe: "who opened it?".
    later = 0.3 if verbs and verbs[0][1] == "+read" else 0.8
    shares = {action: later for _, action in verbs}
    shares |= {action: 1.0 for at, action in verbs if at == verbs[0][0] or at in openings}
    return tuple(sorted(shares.items())) or (("+create", 0.4), ("+update", 0.4))


def _gist(request: str) -> str | None:
    """Of a request that holds a JSON object."""
    start, end = request.find("{"), request.rfind("}") + 1
    if not 0 <= start < end <= start + _LARGEST_PAYLOAD:
        return None
    try:
        payload = loads(request[start:end])
    except ValueError:
        return None
    return " ".join([_ends(request[:start] + request[end:]), *_outline(payload)])[: _HEAD + _TAIL]


def _ends(text: str) -> str:
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


def _outline(payload: dict[str, Any]) -> list[str]:
    """What a payload is about: its top level, then what people wrote below it. The rest is ids and links."""
    top = dict(islice(payload.items(), 30))
    parts = [key[:50] for key, value in top.items() if value and isinstance(value, dict | list)]
    parts += [value[:200] for value in top.values() if isinstance(value, str) and "://" not in value[:10]]
    level = list(top.values())
    for _ in range(4):
        records = [value for value in level if value and isinstance(value, dict | list)][:8]
        level = [
            item
            for one in records
            for item in (one[:2] if isinstance(one, list) else islice(one.values(), 50))
        ]
        parts += [
            text[:200] for text in level if isinstance(text, str) and (" " in text or not text.isascii())
        ]
    return parts
