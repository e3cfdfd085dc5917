"""What the two MCP transports have in common."""

from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from baize.errors import Refusal


@dataclass(slots=True)
class Attempt:
    """What a transport saw of one request, which the `mcp` package does not pass on."""

    key: str | None = None  # The idempotency key of a write.
    failure: str | None = None  # Safe to show.
    status: int | None = None  # Of an HTTP answer other than 2xx.
    refusal: Refusal | None = None  # The person's account was refused, or no credential could be had.
    unsent: bool = False  # Set only on proof.


ATTEMPT: ContextVar[Attempt] = ContextVar("attempt")


class Transport(Protocol):
    name: str  # Safe to show.
    lost: bool  # The server has exited, or has forgotten this session.
    failure: str | None  # Why, if it is known. Safe to show.
    silent_loss: bool  # Only a request reveals `lost`.

    def streams(self) -> AbstractAsyncContextManager[Any]:
        """The pair that an `mcp.Client` reads and writes."""
