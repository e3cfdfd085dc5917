"""Server-sent chunks, folded into the message that a reply without streaming would have held."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from baize import jsontext
from baize.jsontext import Json

# These say what a thing is, and may be repeated in each chunk. Any other string arrives in pieces.
LABELS = frozenset({"role", "type", "id", "format", "channel", "signature", "thought_signature"})


def events(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each event. Lines are split as bytes, since text has more line ends than SSE has."""
    data: list[bytes | bytearray] = []
    rest = bytearray()
    for piece in chain(pieces, [b"\n\n"]):  # The last event may lack its blank line.
        rest += piece
        if b"\n" not in piece:
            continue
        *lines, rest = rest.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif line.startswith(b"error:"):  # llama.cpp's way to fail within a stream.
                data.append(b'{"error":%b}' % bytes(line[6:]))
            elif data and not line.strip():
                yield b"\n".join(data)
                data = []


class Draft:
    def __init__(self) -> None:
        self.message: Json = {}
        self.finish_reason: object = None
        self.usage: object = None
        self._call_at: dict[object, Json] = {}

    def add(self, chunk: Json) -> None:
        self.usage = chunk.get("usage") or self.usage
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self.usage = choice.get("usage") or self.usage
            if delta := choice.get("delta"):
                for piece in delta.pop("tool_calls", None) or ():
                    self._add_call(piece)
                _merge(self.message, delta)

    def _add_call(self, piece: Json) -> None:
        index = piece.pop("index", None)
        calls = self.message.setdefault("tool_calls", [])
        call = self._call_at.get(index) or (calls[-1] if calls and index is None else None)
        if call is None or _starts_another(call, piece):
            call = {}
            calls.append(call)
        elif (function := piece.get("function")) and function.get("name") == _function(call).get("name"):
            function.pop("name", None)
        self._call_at[index] = call
        _merge(call, piece)


def _function(call: Json) -> Json:
    return call.get("function") or {}


def _starts_another(call: Json, piece: Json) -> bool:
    """Some providers put every call at index 0, and some of those repeat or omit ids too."""
    name = _function(piece).get("name")
    if piece.get("id") and call.get("id") and piece["id"] != call["id"]:
        return bool(name)
    if not name or not _function(call).get("name"):
        return False
    so_far, more = _function(call).get("arguments"), _function(piece).get("arguments")
    if isinstance(so_far, str):
        try:
            so_far = jsontext.loads(so_far)
        except ValueError:
            return False
    return isinstance(so_far, dict) and (bool(more) or name != _function(call)["name"])


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        known = whole.get(key)
        if value is None or (known and not value):
            continue
        if isinstance(known, str) and isinstance(value, str) and key not in LABELS:
            whole[key] = known + value
        elif isinstance(known, dict) and isinstance(value, dict) and key != "arguments":
            _merge(known, value)
        elif key == "content" and known and type(known) is not type(value):
            whole[key] = _parts(known)
            _extend(whole[key], _parts(value))
        elif isinstance(known, list) and isinstance(value, list):
            _extend(known, value)
        else:
            whole[key] = value


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _extend(items: list[Any], more: list[Any]) -> None:
    """An item continues the one before it if both are prose of the same type, index and id."""
    for item in more:
        last = items[-1] if items else None
        if (
            isinstance(item, dict)
            and isinstance(last, dict)
            and last.keys() & {"text", "thinking", "summary"}
            and all(item.get(key) == last.get(key) for key in ("type", "index", "id"))
        ):
            _merge(last, item)
        else:
            items.append(item)
