"""The one reader of files that people write or export: JSON, or YAML 1.2, whatever the extension."""

import json
import math
import re
from collections import Counter
from typing import Any

from baize import jsontext
from baize.errors import Invalid
from baize.jsontext import Json

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 200
MAX_ALIAS_BYTES = 16 * 2**20  # What aliases may add, counted as text plus _NODE_BYTES a value.
_NODE_BYTES = 8
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_JSON_START = re.compile(rb'[\s\[]{0,1000}\{\s*"')
# A leading zero stays text, as in JSON: it is a postcode or a PIN more often than a number.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64}")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_CAUSES = {
    r"^```": "remove the Markdown fence around it",
    r"^ *\t": "indent with spaces, not tabs",
    r"^ *(//|/\*)": "comments start with # in YAML, and JSON has none",
    r"(^ *|[:-])\xa0": "replace the no-break space on this line or just above it with a plain one",
}
_CORE_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {_CORE_TAG + kind for kind in ("null", "bool", "int", "float")}


def parse(data: bytes, name: str, *, repeated_keys: bool = False) -> Any:
    """JSON values only, and None for an empty file. With `repeated_keys` the last of a key's values wins."""
    if len(data) > MAX_BYTES:
        raise Invalid(f"{name} is larger than {MAX_BYTES >> 20} MiB. Split it, or remove what is not needed.")
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        if not _JSON_START.match(data):
            return _yaml(data.decode(), repeated_keys)
        value = jsontext.loads(data)
        if not repeated_keys:
            json.loads(data, object_pairs_hook=_refuse_repeats)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise Invalid(f"{name}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except _Malformed as error:
        raise Invalid(f"{name}, line {error.line + 1}: {error}.") from None
    except ValueError as error:
        raise Invalid(f"{name}: {_TOO_DEEP if 'recursion' in str(error) else error}.") from None
    return value


class _Malformed(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears twice in one object. Keep one")


def _yaml(text: str, repeated_keys: bool) -> Any:
    import yaml

    try:
        return _Builder(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text), repeated_keys).document()
    except yaml.MarkedYAMLError as error:
        start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        line = error.problem_mark.line if error.problem_mark else 0
        nearby = "\n".join(text.split("\n", line + 1)[max(line - 2, 0) : line + 1])
        cause = next((cause for sign, cause in _CAUSES.items() if re.search(sign, nearby, re.M)), None)
        raise _Malformed(f"not valid YAML: {cause or f'{error.problem}{start}'}", line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position)
        raise _Malformed(f"not valid YAML: {error.reason}", line) from None


class _Builder:
    """Values from parser events. PyYAML's own composer follows YAML 1.1 and has no limits."""

    def __init__(self, parser: Any, repeated_keys: bool) -> None:
        import yaml

        self._yaml: Any = yaml
        self._next = parser.get_event
        self._repeated_keys = repeated_keys
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased = 0

    def document(self) -> Any:
        found = None
        while not isinstance(event := self._next(), self._yaml.StreamEndEvent):
            if isinstance(event, self._yaml.NodeEvent) and (value := self._value(event, 1)) is not None:
                if found is not None:
                    raise _Malformed("a second YAML document starts here. Keep one", event.start_mark.line)
                found = value
        if not self._aliased:
            return found
        try:  # A copy, so that changing one place never changes another.
            return jsontext.loads(jsontext.encode(found))
        except ValueError:
            raise ValueError(_TOO_DEEP) from None

    def _value(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self._size
        if kind is self._yaml.AliasEvent:
            return self._alias(event)
        if event.tag and event.tag != "!" and not event.tag.startswith(_CORE_TAG):
            raise _Malformed("a value that starts with ! needs quotes", event.start_mark.line)
        self._size += _NODE_BYTES
        if kind is self._yaml.ScalarEvent:
            self._size += len(event.value)
            resolve = event.tag in _RESOLVED_TAGS if event.tag else event.implicit[0]
            value = _scalar(event.value) if resolve else event.value
        elif depth > MAX_DEPTH:
            raise _Malformed(_TOO_DEEP, event.start_mark.line)
        elif kind is self._yaml.MappingStartEvent:
            value = self._mapping(depth)
        else:
            value = []
            while type(item := self._next()) is not self._yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            problem = "this alias has no finished anchor before it. A value that starts with * needs quotes"
            raise _Malformed(problem, event.start_mark.line)
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_BYTES:
            raise _Malformed(
                f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB", event.start_mark.line
            )
        return value

    def _mapping(self, depth: int) -> Json:
        own: Json = {}
        merged: Json = {}
        while type(event := self._next()) is not self._yaml.MappingEndEvent:
            key = self._value(event, depth + 1)
            if isinstance(key, dict | list):
                problem = "a key must be text. A value that starts with { or [ may need quotes"
                raise _Malformed(problem, event.start_mark.line)
            written = type(event) is self._yaml.ScalarEvent
            key = event.value if written else str(key)
            value = self._value(self._next(), depth + 1)
            if key == "<<" and written and event.implicit[0]:
                sources = value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in sources):
                    raise _Malformed("<< takes a mapping or a list of mappings", event.start_mark.line)
                for source in reversed(sources):
                    merged.update(source)
            elif key in own and not self._repeated_keys:
                raise _Malformed(f"the key {key!r} appears twice. Keep one", event.start_mark.line)
            else:
                own[key] = value
        return merged | own if merged else own


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        if number.lastindex is None:
            return int(text)
        return float(text) if math.isfinite(float(text)) else text
    return int(text, 0) if _OTHER_BASE.fullmatch(text) else text
