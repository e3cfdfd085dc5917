"""Work at a given concurrency, and checks on it. Peers import this, so it needs only the standard library."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
CloseTicket = Callable[[int], Awaitable[str]]  # One whole run, approval included. It gives the reply.

AT_ONCE = 32
SYSTEM = "You are a ticket assistant. Use the tools."
WRITE_TOOL = "update_ticket_status"


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: expected {wanted!r:.300}, found {found!r:.300}")


async def each(work: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int = AT_ONCE) -> list[R]:
    """The results in the order that they came."""
    pending, results = iter(items), []

    async def take() -> None:
        for item in pending:
            results.append(await asyncio.wait_for(work(item), 120))

    async with asyncio.TaskGroup() as group:
        for _ in range(at_once):
            group.create_task(take())
    return results


async def close_all(close: CloseTicket, tickets: range, at_once: int = AT_ONCE) -> None:
    async def checked(ticket: int) -> None:
        expect(await close(ticket), f"Ticket {ticket} closed.", "The reply")

    await each(checked, tickets, at_once)


async def timed(work: Awaitable[T]) -> tuple[T, float]:
    """With the milliseconds that it took."""
    started = time.perf_counter()
    return await work, (time.perf_counter() - started) * 1000
