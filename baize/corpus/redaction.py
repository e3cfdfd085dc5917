"""Takes the secrets out of a case. What is scored, shown and exported has all been through here."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from baize import jsontext
from baize.evidence.case import Case
from baize.evidence.matcher import Matcher
from baize.evidence.packages import Package
from baize.jsontext import Json
from baize.tools.masking import MASK, Masker

# Blanking these wherever they occur would also blank names of tools, statuses and ids.
_ORDINARY = re.compile(r".{0,7}|[A-Za-z_]{1,15}|\d{1,11}", re.DOTALL)
_DEEPEST = 50
_TEXTS = ("input", "notes", "state_snapshot")
_SAMPLES = ("default", "const", "enum", "example", "examples")


class Redaction:
    """A masker goes by keys, so it gets only the parts that hold data: a tool may be called `get_token`."""

    def __init__(self, keys: Sequence[str], known: Sequence[str] = ()) -> None:
        self._keys = keys
        self._known = known
        self.mask = Masker(keys, known).mask

    def knowing(self, *sources: Any) -> "Redaction":
        """Also blanks every echo of the secrets that these hold under telling names."""
        found = {text for source in sources for text in _hidden(source, self.mask(source))}
        distinctive = [text for text in found if not _ORDINARY.fullmatch(text) and MASK not in text]
        return Redaction(self._keys, [*self._known, *distinctive]) if distinctive else self

    def package(self, package: Package) -> Package:
        return Package(self.case(package.case), [self.mask(e) for e in package.events], package.source)

    def case(self, case: Case) -> Case:
        mask, fields = self.mask, case.written()
        fields |= {key: mask(fields[key]) for key in _TEXTS if key in fields}
        for call in fields.get("expect_calls", ()):
            call["arguments"] = mask(call["arguments"])
        for rule in fields.get("arg_contains", ()):
            rule["substr"] = mask(rule["substr"])
        for state in fields.get("expect_state", ()):
            state["fields"] = self._matchers(state["fields"])
        if case.reply_contains:
            fields["reply_contains"] = [mask(text) for text in case.reply_contains]
        if case.stub_results:
            fields["stub_results"] = {tool: mask(result) for tool, result in case.stub_results.items()}
        if case.input_snapshot:
            fields["input_snapshot"] = self._snapshot(case.input_snapshot)
        return Case.read(fields)

    def _matchers(self, fields: Json) -> Json:
        """Values are masked as they would be in a record. A secret has no order or pattern left to test."""
        matchers = {path: Matcher.model_validate(given) for path, given in fields.items()}
        beside = self.mask({path: matcher.value for path, matcher in matchers.items()})
        masked = {}
        for path, matcher in matchers.items():
            value = self._under(path.split(".", _DEEPEST), beside.get(path, MASK))
            if value != matcher.value:
                comparable = matcher.op in ("eq", "in", "contains")
                matcher = Matcher(op=matcher.op, value=value) if comparable else Matcher(op="eq", value=MASK)
            masked[path] = matcher.model_dump()
        return masked

    def _under(self, keys: Sequence[str], value: Any) -> Any:
        for key in reversed(keys):
            value = {key: value}
        value = self.mask(value)
        for _ in keys:
            (value,) = value.values()
        return value

    def _snapshot(self, snapshot: Json) -> Json:
        masked: Json = self.mask(snapshot | {"tools": None} if "tools" in snapshot else snapshot)
        if "tools" in snapshot:
            try:
                masked = masked | {"tools": [self._tool(tool) for tool in snapshot["tools"]]}
            except (AttributeError, KeyError, TypeError, ValueError):  # Imported, in another form.
                masked = masked | {"tools": self.mask(snapshot["tools"])}
        return masked

    def _tool(self, tool: Json) -> Json:
        contract, policy = tool["contract"], tool["policy"]
        rules = [rule | {"when": self._matchers(rule["when"])} for rule in policy["rules"]]
        shown = {key: self.mask(contract[key]) for key in ("description", "path")}
        # A binding can hold any fixed header or address, and serves only to send requests.
        shown |= {"input_schema": self._schema(contract["input_schema"]), "binding": {}}
        return tool | {
            "contract": contract | shown,
            "policy": policy | {"description": self.mask(policy["description"]), "rules": rules},
        }

    def _schema(self, schema: Any, name: str = "") -> Any:
        """`name` is that of the property which it describes."""
        if isinstance(schema, list):
            return [self._schema(inner, name) for inner in schema]
        if not isinstance(schema, dict):
            return self.mask(schema) if isinstance(schema, str) else schema
        masked = {}
        for key, inner in schema.items():
            if key == "properties" and isinstance(inner, dict):
                masked[key] = {field: self._schema(part, field) for field, part in inner.items()}
            elif key in _SAMPLES:
                masked[key] = self._under([name], inner)
            else:
                masked[key] = self._schema(inner, name)
        return masked


def _hidden(plain: Any, masked: Any) -> Iterator[str]:
    """The texts that masking took out."""
    if plain == masked:
        return
    if isinstance(plain, dict):
        yield from _hidden(list(plain.values()), list(masked.values()))
    elif isinstance(plain, list):
        for pair in zip(plain, masked, strict=False):
            yield from _hidden(*pair)
    elif masked == MASK:
        yield from (str(plain), str(plain).rpartition(" ")[2])  # With and without "Bearer".
    else:
        with suppress(ValueError):
            yield from _hidden(jsontext.loads(plain), jsontext.loads(masked))
            return
        first, *kept = masked.split(MASK)
        start = len(first)
        for text in kept:
            end = plain.find(text, start) if text else len(plain)
            if end < 0:
                return
            yield plain[start:end]
            start = end + len(text)
