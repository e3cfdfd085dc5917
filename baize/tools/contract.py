"""What a tool is, and what a connector must do for it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from baize.jsontext import Json
from baize.outbound.request import Request


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"


@dataclass(frozen=True, slots=True)
class Contract:
    """A tool as its connector describes it. Every field is JSON, so it can be stored and exported."""

    name: str
    description: str
    input_schema: Json  # Self-contained JSON Schema 2020-12 of an object.
    effect: Effect = Effect.WRITE
    method: str | None = None
    path: str | None = None  # Each {placeholder} is the name of an argument.
    operation_id: str | None = None
    tags: tuple[str, ...] = ()
    security_schemes: tuple[str, ...] = ()
    binding: Json = field(default_factory=dict)  # Whatever else its invoker needs to build a request.


@dataclass(frozen=True, slots=True)
class Skipped:
    """An operation that could not become a tool."""

    operation: str
    reason: str


class Outcome(StrEnum):
    OK = "ok"
    ERROR = "error"  # Provably never left, or the service refused it.
    UNKNOWN = "unknown"  # May have taken effect: an error for a read, in doubt for a write.


@dataclass(frozen=True, slots=True)
class Result:
    content: Json
    outcome: Outcome = Outcome.OK
    etag: str | None = None

    @classmethod
    def failure(cls, code: str, message: str, outcome: Outcome = Outcome.ERROR) -> "Result":
        return cls({"error": {"code": code, "message": message}}, outcome)

    @property
    def is_error(self) -> bool:
        return self.outcome is not Outcome.OK


@dataclass(frozen=True, slots=True)
class Context:
    """What is added to a frozen request at the send."""

    run_id: str
    agent_id: str
    idempotency_key: str
    effect: Effect
    require_login: bool = False
    user: str | None = None  # Whose connected account a `require_login` tool uses.
    if_match: str | None = None


class Invoker(Protocol):
    """One per connector."""

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        """The same arguments always give the same request, without credentials. Raises Invalid."""

    def lacks_login(self, user: str | None) -> bool:
        """Whether this person has yet to connect an account of their own."""

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        """Sends once, within the connector's deadline. A failure is a result, never an exception."""

    def close(self) -> None: ...
