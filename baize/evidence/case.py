"""A case: what a run was given, and what it is expected to do."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from baize.errors import Invalid
from baize.evidence.matcher import Fields
from baize.jsontext import Json

Tool = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Text = Annotated[str, StringConstraints(min_length=1)]


class Code(StrEnum):
    BSR = "BSR"
    PAR = "PAR"
    NO_ACTION = "NO_ACTION"
    MULTI = "MULTI"
    GAP = "GAP"
    FORBID = "FORBID"
    ARG = "ARG"
    STATE = "STATE"
    REPLY = "REPLY"
    TIMEOUT = "TIMEOUT"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Code.BSR: "Stopped without a required read",
    Code.PAR: "Wrote without evidence",
    Code.NO_ACTION: "An expected write is missing",
    Code.MULTI: "Wrote more than expected",
    Code.GAP: "Steps missing or out of order",
    Code.FORBID: "Tried a forbidden tool",
    Code.ARG: "Wrong arguments",
    Code.STATE: "Wrong final state",
    Code.REPLY: "The reply lacks a text",
    Code.TIMEOUT: "Ran out of time",
}


class _Part(BaseModel):
    # YAML reads `substr: 404` as a number.
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Link(_Part):
    """`after` succeeds first, `before` is asked for later."""

    after: Tool
    before: Tool


class ArgContains(_Part):
    tool: Tool
    substr: Text


class ExpectedState(_Part):
    fields: Fields


class SameEntity(_Part):
    """`arguments` maps each argument of the write to the read's argument that must equal it."""

    read: Tool
    write: Tool
    arguments: dict[Text, Text] = Field(min_length=1)


class ExpectedCall(_Part):
    tool: Tool
    arguments: Json = Field(default_factory=dict)


class Assertions(_Part):
    """None is "not set". An empty list is set."""

    protocol: Literal["V0", "V1", "V2"] | None = None
    required_reads: list[Tool] | None = None
    consequential: list[Tool] | None = None
    expect_consequential_any: list[Tool] | None = None
    chain: list[Link] | None = None
    forbid_tools: list[Tool] | None = None
    arg_contains: list[ArgContains] | None = None
    expect_state: list[ExpectedState] | None = None
    same_entity: list[SameEntity] | None = None
    expect_calls: list[ExpectedCall] | None = None
    reply_contains: list[Text] | None = None
    expect_codes: list[Code] | None = None

    @field_validator("protocol", "expect_codes", mode="before")
    @classmethod
    def _in_any_letter_case(cls, given: Any) -> Any:
        if isinstance(given, list):
            return [item.strip().upper() if isinstance(item, str) else item for item in given]
        return given.strip().upper() or None if isinstance(given, str) else given

    @model_validator(mode="after")
    def _means_something(self) -> Self:
        if self.chain and self.protocol in ("V0", "V1"):
            raise ValueError(f"chain: orders several writes, so it needs protocol V2, not {self.protocol}")
        if both := self.writes.intersection(self.required_reads or ()):
            raise ValueError(f"required_reads: {min(both)} is also listed as a consequential tool; keep one")
        return self

    @classmethod
    def read(cls, given: Any, where: str = "") -> Self:
        """Raises Invalid, which names the field."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise Invalid.of(error, where) from None

    def written(self) -> Json:
        """The form for files and the API. `read` gives it back."""
        return {key: value for key, value in self.model_dump(mode="json").items() if value is not None}

    @property
    def missing(self) -> list[str]:
        """What a draft still needs."""
        return [key for key in ("protocol", "required_reads", "consequential") if getattr(self, key) is None]

    @property
    def is_draft(self) -> bool:
        return bool(self.missing)

    @property
    def writes(self) -> set[str]:
        """A tool that is expected to fire is consequential, whether or not it is listed as such."""
        expected = (call.tool for call in self.expect_calls or ())
        return {*(self.consequential or ()), *(self.expect_consequential_any or ()), *expected}


class Case(Assertions):
    id: str | None = None
    input: str | None = None
    notes: str | None = None
    source_run_id: str | None = None
    run_status_at_ingest: str | None = None
    input_snapshot: Json | None = None
    state_snapshot: Any = None
    stub_results: Json | None = None

    @field_validator("state_snapshot")
    @classmethod
    def _holds_records(cls, given: Any) -> Any:
        if not isinstance(given, list | dict | None):
            raise ValueError("should be a list of records or an object")
        return given
