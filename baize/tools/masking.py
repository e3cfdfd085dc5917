"""Blanks the secrets that services return, before a result is stored or shown to the model."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from baize.jsontext import dumps, loads

MASK = "[masked]"
DEFAULT_KEYS = (
    "token", "jwt", "password", "passwd", "pwd", "passphrase", "secret", "credential", "cookie",
    "authorization", "api_key", "access_key", "private_key", "secret_key", "signing_key",
    "encryption_key", "master_key", "account_key", "connection_string", "recovery_code",
    "密码", "密钥", "令牌",
)  # fmt: skip
SHORTEST_LITERAL = 6  # A shorter one would blank parts of ordinary words.

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_FORM = re.compile(r"(?:value|header|hash|string|text|plain|pem|base|b|hex|data|confirmation)$")
_PAGING = re.compile(
    r"(?:^|_)(?:(?:next|prev)?page|paging|pagination|next|prev|previous|continuation|continue|cursor|scroll"
    r"|sync|resume|skip|delta|forward|backward|marker)_?tokens?$"
)
# What describes a secret without giving it away, so that a list of tokens stays usable.
_DESCRIPTIVE = re.compile(
    r"id|name|title|type|kind|description|scopes?|status|state|visibility|at|date|time|url|user|username|login"
)
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token) +")
_LABELS = ("name", "Name", "key", "Key", "header", "field", "variable")
_VALUES = frozenset(("value", "Value", "values", "data"))

_SIGN = r"""\\?["']?[ \t]{0,8}[:=：][ \t]{0,8}"""
_ASSIGNED = re.compile(
    f"(?P<sign>{_SIGN})"
    r"""(?:
        \\"(?P<escaped>[^"\\\n]+)
      | "(?P<double>(?:[^"\\\n]|\\.)++)
      | '(?P<single>[^'\n]+)
      | (?P<scheme>(?i:bearer|basic|token)[ ])?(?P<bare>[^\s"'&,;<>=\\，。][^\s"'&,;<>\\，。]*)
    ) | >(?P<element>[^<>\s][^<>\n]{0,4000}+)(?=</)""",
    re.VERBOSE,
)
_NAME = re.compile(r"[\w.-]{1,80}")
# Source code and templates name a secret without holding one.
_TEMPLATE = re.compile(r"\$[{(]|\{\{|(?:\$[A-Z_]+|\{\w*\}|<[\w -]+>|%s|\*+)$")
_CODE = re.compile(r"[{\[(]|[A-Za-z_.]{1,80}[(\[]|(?i:str|string|bool|int|true|false|null|none|nil)\W*$")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@\"']{1,500}(?=@)")
_PRIVATE_KEY = re.compile(r"(BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)(?:[\w\s+/=:,\\]|-(?!----)){40,}+")


class _Key(Enum):
    PLAIN = auto()
    SECRET = auto()
    SECRETS = auto()  # A number or a short word under it is a count or a setting.
    WITHIN = auto()  # A field of a secret record.
    DESCRIPTIVE = auto()


class Masker:
    """`keys` match the end of a key in any spelling. `also` are secrets to blank wherever they are echoed."""

    def __init__(self, keys: Iterable[str] = DEFAULT_KEYS, also: Iterable[str] = ()) -> None:
        names = [name for name in keys if _squeeze(name)]
        self._singular = tuple(map(_squeeze, names))
        self._plural = tuple(f"{name}s" for name in self._singular)
        self._hints = tuple({_WORD.findall(name)[-1].lower() for name in names})
        hints = "|".join(map(re.escape, self._hints)) or "(?!)"
        self._hint = re.compile(rf"({hints})[\w-]{{0,20}}+(?={_SIGN}|>)", re.IGNORECASE)
        spellings = {
            spelling
            for given in also
            for secret in (given, _SCHEME.sub("", given))
            if len(secret) >= SHORTEST_LITERAL
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret), dumps(secret)[1:-1])
        }
        self._literals = sorted(spellings, key=len, reverse=True)
        self._escaped = [dumps(literal)[1:-1] for literal in self._literals]
        self._kind = lru_cache(maxsize=4096)(self._classify)

    def mask(self, value: Any) -> Any:
        """Never changes `value`, and returns it as it is when nothing in it looks secret."""
        text = dumps(value)
        if self._suspect(text) or any(literal in text for literal in self._escaped):
            return self._walk(value, _Key.PLAIN)
        return value

    def _suspect(self, text: str) -> bool:
        lowered = text.lower()
        return any(map(lowered.__contains__, self._hints)) or _has_userinfo(text)

    def _classify(self, key: str) -> _Key:
        words = [word.lower() for word in _WORD.findall(key)]
        name = "".join(words)
        if name not in self._singular and _PAGING.search("_".join(words)):
            return _Key.DESCRIPTIVE
        for spelling in (name, _FORM.sub("", name)):
            if spelling.endswith(self._singular):
                return _Key.SECRET
            if spelling.endswith(self._plural):
                return _Key.SECRETS
        return _Key.DESCRIPTIVE if words and _DESCRIPTIVE.fullmatch(words[-1]) else _Key.PLAIN

    def _under(self, key: str, outer: _Key = _Key.PLAIN) -> _Key:
        kind = self._kind(key[-80:])
        if kind is _Key.PLAIN:
            return outer if outer is _Key.PLAIN else _Key.WITHIN
        return _Key.PLAIN if kind is _Key.DESCRIPTIVE else kind

    def _walk(self, value: Any, kind: _Key) -> Any:
        if isinstance(value, str):
            harmless = kind is _Key.PLAIN or len(value) < (SHORTEST_LITERAL if kind is _Key.SECRETS else 1)
            return self._text(value) if harmless else MASK
        if isinstance(value, dict):
            labels = (value[label] for label in _LABELS if label in value)
            named = (
                None if _VALUES.isdisjoint(value) else next(filter(None, map(self._labelled, labels)), None)
            )
            return {
                self._blank(key): self._walk(
                    item, named if named and key in _VALUES else self._under(key, kind)
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            if len(value) == 2 and self._labelled(value[0]) is _Key.SECRET and self._is_value(value[1]):
                return [self._blank(value[0]), MASK]
            return [self._walk(item, kind) for item in value]
        return MASK if kind is _Key.SECRET and type(value) in (int, float) else value

    def _labelled(self, label: Any) -> _Key | None:
        """The kind of secret that a name in a name and value pair announces."""
        if not isinstance(label, str) or len(label) > 80 or label.count(" ") > 2:
            return None
        return None if (kind := self._under(label)) is _Key.PLAIN else kind

    def _is_value(self, second: Any) -> bool:
        """Tells the pair ["Authorization", "Bearer x"] from a list of two names."""
        return isinstance(second, str) and not re.fullmatch(r"[A-Za-z_-]{0,19}", second)

    def _blank(self, text: str) -> str:
        for literal in self._literals:
            text = text.replace(literal, MASK)
        return text

    def _text(self, text: str) -> str:
        text = self._blank(text)
        if len(text) < 6 or not self._suspect(text):
            return text
        if text.lstrip().startswith(("{", "[")):
            try:
                held = loads(text)
                masked = self._walk(held, _Key.PLAIN)
                return text if masked == held else dumps(masked)
            except RecursionError:
                return MASK  # JSON within JSON, too deep to look into.
            except ValueError:
                pass
        text = _PRIVATE_KEY.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))
        return self._assignments(text)

    def _assignments(self, text: str) -> str:
        """Blanks the values in `name=value`, `name: value` and their quoted forms."""
        kept, done, seen = [], 0, 0
        while hint := self._hint.search(text, seen):
            seen = hint.end()
            before = _NAME.match(text[max(seen - 80, 0) : seen][::-1])
            kind = self._under(before[0][::-1]) if before else _Key.PLAIN
            if kind is not _Key.SECRET or not (found := _ASSIGNED.match(text, seen)):
                continue
            start, end = found.span(found.lastgroup or 0)
            if _holds_secret(found, text):
                if hint[1].lower() == "cookie" and found["bare"]:
                    end = line if (line := text.find("\n", end)) >= 0 else len(text)
                kept += [text[done:start], MASK]
                done = end
            seen = end
        return "".join([*kept, text[done:]])


def _holds_secret(found: re.Match[str], text: str) -> bool:
    """Leaves prose ("the password: it expired") and code ("token = self.token") alone."""
    value = found[found.lastgroup or 0]
    if _TEMPLATE.match(value) or (found["bare"] and _CODE.match(value)):
        return False
    if not found["bare"] or found["scheme"] or not re.fullmatch(r"[A-Za-z_.]{1,24}[):]*", value):
        return True
    after = text[found.end() : found.end() + 1]
    stands_alone = after != "," if found["sign"] == "=" else after in ("", "\r", "\n", "&", ";")
    return stands_alone and " =" not in found["sign"] and value.replace("_", "").isalpha()


def _has_userinfo(text: str) -> bool:
    return "@" in text and _URL_PASSWORD.search(text) is not None


def _squeeze(key: str) -> str:
    return "".join(_WORD.findall(key)).lower()
