"""JSON in and out. What `loads` returns can always be stored and sent on."""

import hashlib
import json
from typing import Any

from pydantic_core import from_json, to_json

Json = dict[str, Any]


def loads(text: bytes | str) -> Any:
    """Raises ValueError for anything but JSON of at most 200 levels."""
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        pass
    # Real services send NaN, lone surrogates and byte order marks, which strict parsers refuse.
    try:
        value = json.loads(text, parse_constant=lambda _: None)
        return from_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("nested more than 200 levels deep") from None


def receive(text: bytes | str) -> Any:
    """For JSON from outside, which must stay readable once it is wrapped in an event and a case."""
    value = loads(text)
    if len(text) <= 200:  # Too short to nest that deep, as most arguments and many results are.
        return value
    try:
        from_json(b"[" * 100 + encode(value) + b"]" * 100)
    except ValueError:
        raise ValueError("nested more than 100 levels deep") from None
    return value


def encode(value: object, indent: int | None = None) -> bytes:
    """Also takes dataclasses, enums and pydantic models."""
    return to_json(value, indent=indent, inf_nan_mode="null")


def dumps(value: object, indent: int | None = None) -> str:
    return encode(value, indent).decode()


def digest(value: object) -> str:
    """128 bits that stand for the value."""
    return hashlib.sha256(encode(value)).hexdigest()[:32]
