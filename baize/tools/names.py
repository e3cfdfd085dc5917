"""Tool names that every provider accepts, and that stay the same on a re-import."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

MAX_LENGTH = 64
RESERVED = frozenset({"search_tools", "read_result", "activate_skill"})
LEGAL = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_LENGTH - 1}}}")


def plain(text: str) -> str:
    """Only the characters that a name may hold. Empty for text in a script other than Latin."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[A-Za-z0-9_-]+", letters))


def assign(wanted: Sequence[str], identities: Sequence[str] | None = None, prefix: str = "") -> list[str]:
    """One legal, unique name for each wanted name.

    An identity, such as `GET /orders`, tells equal names apart. Names that clash all get a digest of
    theirs, so reordering a description never hands a name, and the policy set on it, to another tool.
    """
    if prefix and not prefix.endswith(("_", "-")):
        prefix += "_"
    asked = [prefix + name for name in wanted]
    legal = [_legal(name) for name in asked]
    times_asked, times_legal = Counter(asked), Counter(legal)
    keeps = [
        name not in RESERVED and (times_asked if name == original else times_legal)[name] == 1
        for original, name in zip(asked, legal, strict=True)
    ]
    taken = {name for name, kept in zip(legal, keeps, strict=True) if kept}
    repeats: Counter[str] = Counter()
    names = []
    for stem, kept, identity in zip(legal, keeps, identities or wanted, strict=True):
        name = stem
        while not kept and (name == stem or name in taken):
            repeats[identity] += 1
            name = _with_digest(stem, f"{identity}\n{repeats[identity]}")
        taken.add(name)
        names.append(name)
    return names


def _legal(name: str) -> str:
    if LEGAL.fullmatch(name):
        return name
    stem = plain(name)
    if not stem:
        return _with_digest("tool", name)
    if not re.match(r"[A-Za-z_]", stem):
        stem = "_" + stem
    return stem if len(stem) <= MAX_LENGTH else _with_digest(stem, name)


def _with_digest(stem: str, source: str) -> str:
    digest = hashlib.sha256(source.encode()).hexdigest()[:6]
    return f"{stem[: MAX_LENGTH - len(digest) - 1]}_{digest}"
