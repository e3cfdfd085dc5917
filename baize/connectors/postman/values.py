"""A Postman collection's variables and example values, and which of them must stay out of tools."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from baize import jsontext
from baize.connectors.operations.model import Unusable, clip, listed, mapping, text
from baize.jsontext import Json

VARIABLE = re.compile(r"\{\{([^{}]+)\}\}")
MAX_EXPANSION = 2**20
MAX_NESTING = 8
_SECRET_NAME = re.compile(
    r"token|secret|pass(w|phrase|code|\b)|pwd|key(?!word)|auth(?!or\b|or[^i])|credential|session|signature"
    r"|cookie|jwt|bearer|\b(pin|otp|sig|pw)\b",
    re.I,
)
RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])(?=[0-9]*+[A-Za-z])[A-Za-z0-9]{16,}")
_OPAQUE = re.compile(rf"{RANDOM.pattern}|[0-9a-f]{{8}}-[0-9a-f]{{4}}-|^(Bearer|Basic) |://.*[@?]")
_STAND_IN = re.compile(r"<.*>|password|secret|string", re.I)
_AUTH_SETTING = re.compile(r"url|^(key|in|scope|grant_?type|addTokenTo|headerPrefix|token(Type|Name))$", re.I)
# Strings are matched first, so that what looks like a comment or a variable inside one is left alone.
_NOT_JSON = re.compile(
    r'("(?:[^"\\]|\\.)*+"?)|(\{\{[^{}]+\}\})|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*+[}\]])', re.S
)


def enabled(rows: Any) -> list[Json]:
    return [row for row in listed(rows) if isinstance(row, dict) and not row.get("disabled")]


def auth_settings(auth: Json) -> Json:
    """Version 2.1 lists them as rows, 2.0 as an object."""
    settings = auth.get(text(auth.get("type")))
    return mapping(settings) or {text(row.get("key")): row.get("value") for row in enabled(settings)}


class Secrets:
    """Everything that the collection uses as a credential, wherever else it turns up."""

    def __init__(self, collection: Json) -> None:
        literals: set[str] = set()
        rows = list(_rows(collection))
        self._names = {name for name, _, is_auth in rows if is_auth}
        for _ in range(MAX_NESTING):
            held = [value for name, value, _ in rows if "{{" in value and self.is_name(name)]
            self._names.update(*map(VARIABLE.findall, held))
        for name, value, is_auth in rows:
            if is_auth or self.is_name(name):
                literal = re.sub(r"^(Bearer|Basic|Token) ", "", value, flags=re.I)
                # Under a name that only suggests a secret, such as sort_key, a word or a URL is just that.
                ordinary = not is_auth and ("://" in literal or re.fullmatch(r"[a-z_ ]+", literal))
                if len(literal) >= 6 and not (ordinary or "{{" in literal or _STAND_IN.fullmatch(literal)):
                    literals.add(literal)
        self._literals = sorted(literals, key=lambda literal: (-len(literal), literal))

    def is_name(self, name: str) -> bool:
        return name in self._names or _SECRET_NAME.search(name) is not None

    def is_in(self, value: str) -> bool:
        return any(literal in value for literal in self._literals)

    def scrub(self, prose: str) -> str:
        for literal in self._literals:
            prose = prose.replace(literal, "…")
        return RANDOM.sub("…", prose)


def _rows(node: Any) -> Iterator[tuple[str, str, bool]]:
    """Each name and value, and whether Postman itself treats it as a credential."""
    if isinstance(node, list):
        for child in node:
            yield from _rows(child)
    elif isinstance(node, dict):
        if "key" in node:
            yield text(node["key"]), text(node.get("value")), node.get("type") == "secret"
        for name, value in auth_settings(mapping(node.get("auth"))).items():
            if not _AUTH_SETTING.search(name) and (name == "value" or _SECRET_NAME.search(name)):
                yield f"auth.{name}", text(value), True
        for key, child in node.items():
            if key not in ("auth", "response", "event"):
                yield from _rows(child)


class Values:
    """The variables in scope at one place in a collection."""

    def __init__(self, secrets: Secrets, variables: dict[str, str]) -> None:
        self.secrets = secrets
        self._variables = variables

    def within(self, owner: Json) -> "Values":
        own = {
            text(row.get("key") or row.get("id")): text(row.get("value"))
            for row in enabled(owner.get("variable"))
        }
        known = {name: value for name, value in own.items() if value and not self.secrets.is_in(value)}
        known = {
            name: value for name, value in known.items() if "://" in value or not self.secrets.is_name(name)
        }
        return Values(self.secrets, self._variables | known) if known else self

    def resolve(self, written: str) -> str:
        """Unknown and secret variables stay as they are written."""
        for _ in range(MAX_NESTING):
            if sum(len(self._variables.get(name, "")) for name in VARIABLE.findall(written)) > MAX_EXPANSION:
                raise Unusable(f"Its variables expand to more than {MAX_EXPANSION >> 20} MiB.")
            written = VARIABLE.sub(lambda match: self._variables.get(match[1], match[0]), written)
        return written

    def shown(self, name: str, written: Any) -> str | None:
        """The value, if it is known and cannot be a credential."""
        value = self.resolve(text(written))
        hidden = self.secrets.is_name(name) or self.secrets.is_in(value) or len(value) > 200
        return None if not value or hidden or "{{" in value or _OPAQUE.search(value) else value

    def prose(self, description: Any) -> str:
        return self.secrets.scrub(text(mapping(description).get("content", description)))

    def field(self, row: Json) -> Json:
        """The schema of a query parameter, a header or a form field."""
        value = self.shown(text(row.get("key")), row.get("value"))
        schema: Json = {"type": "string"}
        if value in ("true", "false"):
            schema = {"type": ["boolean", "string"]}
        elif not value or re.fullmatch(r"-?[0-9.]+", value):
            schema = {"type": ["string", "number", "boolean"]}
        if description := self.prose(row.get("description")):
            schema["description"] = clip(description, 500)
        return schema | {"examples": [value]} if value else schema

    def example(self, raw: str) -> Any:
        """JSON as people write it in Postman, with comments and bare variables. None for other text."""

        def mend(match: re.Match[str]) -> str:
            return match[1] or ("null" if match[2] else "")

        with suppress(ValueError):
            return jsontext.loads(_NOT_JSON.sub(mend, raw))
        return None

    def schema_of(self, example: Any, name: str = "", depth: int = 0) -> Json:
        """An example shows some properties and their types, not what is required or allowed."""
        if example is None or depth > 8:
            return {}
        if isinstance(example, dict):
            within = name if self.secrets.is_name(name) else None
            properties = {
                key: self.schema_of(value, within or key, depth + 1) for key, value in example.items()
            }
            return {"type": "object", "properties": properties, "additionalProperties": True}
        if isinstance(example, list):
            alike = example and all(type(item) is type(example[0]) for item in example)
            return {"type": "array", "items": self.schema_of(example[0], name, depth + 1) if alike else {}}
        if isinstance(example, str):
            value = self.shown(name, example)
            return {"type": "string"} | ({"examples": [value]} if value else {})
        return {"type": "boolean" if isinstance(example, bool) else "number"}
