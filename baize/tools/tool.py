"""A registered tool, and the catalog of all of them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

from baize import jsontext
from baize.errors import NotFound
from baize.tools.contract import Contract, Effect
from baize.tools.policy import Policy
from baize.tools.validation import Validator


@dataclass(frozen=True)
class Tool:
    connector_id: str
    source: str
    contract: Contract
    policy: Policy

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def description(self) -> str:
        return self.policy.description or self.contract.description

    @property
    def enabled(self) -> bool:
        return self.policy.enabled and self.policy.connector_enabled

    @property
    def writes(self) -> bool:
        return self.policy.effect is Effect.WRITE

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.contract.input_schema)

    def to_json(self) -> str:
        return jsontext.dumps({field.name: getattr(self, field.name) for field in fields(self)})

    @cached_property
    def digest(self) -> str:
        return jsontext.digest(self.to_json())


@dataclass(frozen=True, eq=False)
class Catalog:
    """Every tool at one version, disabled ones included."""

    version: int
    tools: Mapping[str, Tool]

    def get(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotFound("tool", name)
        return self.tools[name]
