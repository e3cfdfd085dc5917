"""A write's arguments as form fields, and back. What was left alone keeps its exact value."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from baize import jsontext
from baize.errors import Invalid
from baize.jsontext import Json

MOST_UNSET = 60  # Fields that the agent left out and a person may add.
LINE = 80


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    value: Any
    schema: Json
    given: bool  # By the agent.
    required: bool

    @property
    def input(self) -> str:
        return f"argument:{self.name}"

    @property
    def is_text(self) -> bool:
        """Other values are typed as JSON, which is also how people write numbers."""
        return isinstance(self.value, str) if self.given else "string" in self._types

    @property
    def text(self) -> str:
        return self._spelt(self.value) if self.given else ""

    @property
    def is_long(self) -> bool:
        return "\n" in self.text or len(self.text) > LINE

    @property
    def options(self) -> list[str] | None:
        choices = self.schema.get("enum") or ([True, False] if "boolean" in self._types else None)
        fitting = [one for one in choices or () if isinstance(one, str) == self.is_text]
        return list(dict.fromkeys((self.text, *map(self._spelt, fitting)))) if fitting else None

    def read(self, typed: str) -> Any:
        if self.given and typed == self.text:
            return self.value
        try:
            return typed if self.is_text else jsontext.loads(typed)
        except ValueError:
            raise Invalid(
                'Write a number, true, false, null, or JSON such as ["a", "b"].', field=self.input
            ) from None

    @property
    def _types(self) -> list[str]:
        declared = self.schema.get("type", [])
        return [declared] if isinstance(declared, str) else list(declared)

    def _spelt(self, value: Any) -> str:
        """As a browser sends it back."""
        text = value if self.is_text else jsontext.dumps(value, indent=2)
        return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def editable(arguments: Json, schema: Json) -> list[Argument]:
    properties = {name: one for name, one in schema.get("properties", {}).items() if isinstance(one, dict)}
    unset = [name for name in properties if name not in arguments][:MOST_UNSET]
    required = schema.get("required", ())
    return [
        Argument(name, arguments.get(name), properties.get(name, {}), name in arguments, name in required)
        for name in (*arguments, *unset)
    ]


def edited(fields: list[Argument], form: Mapping[str, str], left_out: Collection[str]) -> Json:
    arguments = {}
    for field in fields:
        typed = form.get(field.input, field.text).replace("\r\n", "\n")
        if field.name not in left_out and (typed or field.given):
            arguments[field.name] = field.read(typed)
    return arguments
