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
    "token", "jwt", "password", "passwd", "passphrase", "secret", "credential", "cookie",
    "authorization", "api_key", "access_key", "private_key", "secret_key", "signing_key",
    "encryption_key", "master_key", "account_key", "connection_string", "recovery_code",
    "密码", "密钥", "令牌",
)  # fmt: skip
SHORTEST_LITERAL = 6  # A shorter one would blank parts of ordinary words.

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_FORM = re.compile(r"(?:value|header|hash|string|text|plain|pem|base|b|hex|data|confirmation)$")
_PAGING = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|scroll|sync|resume|skip"
    r"|delta|forward|backward|marker|idempotency)tokens?$"
)
# What describes a secret without giving it away, so that a list of tokens stays usable.
_DESCRIPTIVE = re.compile(
    r"(?:id|name|title|type|kind|description|scopes?|status|state|visibility|count|at|date|time|expiresin)$"
)
_LABELS = ("name", "Name", "key", "Key", "header", "field", "variable")
_VALUES = ("value", "Value", "values", "data")

_ASSIGNED = re.compile(
    r"""(?P<sign>\\?["']?[ \t]{0,8}[:=：][ \t]{0,8})(?:
        \\"(?P<escaped>[^"\\\n]+)
      | "(?P<double>(?:[^"\\\n]|\\.)++)
      | '(?P<single>[^'\n]+)
      | (?P<scheme>(?i:bearer|basic|token)[ ])?(?P<bare>[^\s"'&,;<>=\\，。][^\s"'&,;<>\\，。]*)
    )""",
    re.VERBOSE,
)
_NAME = re.compile(r"[\w.-]{1,80}")
# Source code and templates name a secret without holding one.
_REFERENCE = re.compile(r"[$<{%\[(*]|[A-Za-z_.]+[(\[]|(?i:str|string|bool|int|true|false|null|none|nil)\W*$")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@\"']{1,500}(?=@)")
_PRIVATE_KEY = re.compile(r"(PRIVATE KEY-----)(?:[\w\s+/=:,\\]|-(?!----)){40,}+")


class _Key(Enum):
    PLAIN = auto()
    SECRET = auto()
    SECRETS = auto()  # A number under it is a count.
    DESCRIPTIVE = auto()


class Masker:
    """`keys` match the end of a key in any spelling. `also` are secrets to blank wherever they are echoed."""

    def __init__(self, keys: Iterable[str] = DEFAULT_KEYS, also: Iterable[str] = ()) -> None:
        names = [name for name in keys if _squeeze(name)]
        self._singular = tuple(map(_squeeze, names))
        self._plural = tuple(f"{name}s" for name in self._singular)
        self._hints = tuple({_WORD.findall(name)[-1].lower() for name in names})
        self._hint = re.compile("|".join(map(re.escape, self._hints)) or "(?!)", re.IGNORECASE)
        spellings = {
            spelling
            for secret in also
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
        name = _squeeze(key)
        if _PAGING.search(name):
            return _Key.DESCRIPTIVE
        for spelling in (name, _FORM.sub("", name)):
            if spelling.endswith(self._singular):
                return _Key.SECRET
            if spelling.endswith(self._plural):
                return _Key.SECRETS
        last = "".join(_WORD.findall(key)[-1:]).lower()
        return _Key.DESCRIPTIVE if _DESCRIPTIVE.fullmatch(last) else _Key.PLAIN

    def _under(self, key: Any, outer: _Key) -> _Key:
        kind = self._kind(key[-80:]) if isinstance(key, str) else _Key.PLAIN
        return outer if kind is _Key.PLAIN else _Key.PLAIN if kind is _Key.DESCRIPTIVE else kind

    def _walk(self, value: Any, kind: _Key) -> Any:
        if isinstance(value, str):
            return self._text(value) if kind is _Key.PLAIN or not value else MASK
        if isinstance(value, dict):
            masked = {
                self._blank(key): self._walk(item, self._under(key, kind)) for key, item in value.items()
            }
            for holder in _VALUES:
                if holder in value:
                    for label in _LABELS:
                        if (named := self._labelled(value.get(label))) is not _Key.PLAIN:
                            masked[holder] = self._walk(value[holder], named)
                            break
            return masked
        if isinstance(value, list):
            if len(value) == 2 and self._labelled(value[0]) is _Key.SECRET and self._is_value(value[1]):
                return [self._blank(value[0]), MASK]
            return [self._walk(item, kind) for item in value]
        return MASK if kind is _Key.SECRET and type(value) in (int, float) else value

    def _labelled(self, label: Any) -> _Key:
        is_name = isinstance(label, str) and len(label) <= 80 and label.count(" ") < 3
        return self._under(label, _Key.PLAIN) if is_name else _Key.PLAIN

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
            except ValueError:
                pass
            else:
                masked = self._walk(held, _Key.PLAIN)
                return text if masked == held else dumps(masked)
        text = _PRIVATE_KEY.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))
        return self._assignments(text)

    def _assignments(self, text: str) -> str:
        """Blanks the values in `name=value`, `name: value` and their quoted forms."""
        kept, done, seen = [], 0, 0
        while hint := self._hint.search(text, seen):
            rest = _NAME.match(text, hint.start())
            seen = max(hint.end(), rest.end() if rest else 0)
            before = _NAME.match(text[max(seen - 80, 0) : seen][::-1])
            kind = self._under(before[0][::-1], _Key.PLAIN) if before else _Key.PLAIN
            if kind is not _Key.SECRET or not (found := _ASSIGNED.match(text, seen)):
                continue
            start, end = found.span(found.lastgroup or 0)
            if _holds_secret(found, text):
                if hint[0].lower() == "cookie" and found["bare"]:
                    end = line if (line := text.find("\n", end)) >= 0 else len(text)
                kept += [text[done:start], MASK]
                done = end
            seen = end
        return "".join([*kept, text[done:]])


def _holds_secret(found: re.Match[str], text: str) -> bool:
    """Leaves prose ("the password: it expired") and code ("token = self.token") alone."""
    value = found[found.lastgroup or 0]
    if _REFERENCE.match(value):
        return False
    if not found["bare"] or found["scheme"] or not re.fullmatch(r"[A-Za-z_.]{1,24}[):]*", value):
        return True
    ends_line = text[found.end() : found.end() + 1] in ("", "\r", "\n", "&", ";")
    return (ends_line or found["sign"] == "=") and " =" not in found["sign"] and "." not in value


def _has_userinfo(text: str) -> bool:
    return "@" in text and _URL_PASSWORD.search(text) is not None


def _squeeze(key: str) -> str:
    return "".join(_WORD.findall(key)).lower()
