"""What the in-process peer drivers share. Import it first: it turns telemetry off."""

import asyncio
import os
import sqlite3
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import openai

from benchmark.load import CloseTicket, close_all

os.environ.update(
    AGNO_TELEMETRY="false",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)

ToolFunction = Callable[..., Awaitable[str]]


@dataclass(frozen=True)
class Setup:
    world: str
    db: Path
    tool_count: int
    session: aiohttp.ClientSession
    model_http: Any  # The HTTP client handed to the OpenAI SDK.

    def openai_client(self) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(base_url=f"{self.world}/v1", api_key="unused", http_client=self.model_http)

    def tools(self) -> list[ToolFunction]:
        """Plain typed functions, which every peer turns into tools its own way."""

        async def call(method: str, path: str, body: object = None) -> str:
            async with self.session.request(method, self.world + path, json=body) as response:
                response.raise_for_status()
                return await response.text()

        async def list_tickets() -> str:
            """List tickets."""
            return await call("GET", "/tickets")

        async def get_ticket(id: int) -> str:
            """Get one ticket."""
            return await call("GET", f"/tickets/{id}")

        async def update_ticket_status(id: int, status: str) -> str:
            """Set a ticket's status."""
            return await call("PATCH", f"/tickets/{id}", {"status": status})

        def filler(n: int) -> ToolFunction:
            async def search(id: int, query: str, limit: int) -> str:
                return await call("POST", f"/archives/{n}/{id}", {"query": query, "limit": limit})

            search.__name__ = search.__qualname__ = f"search_archive_{n}"
            search.__doc__ = f"Search the records of archive {n} that belong to one account."
            return search

        return [list_tickets, get_ticket, update_ticket_status, *map(filler, range(self.tool_count - 3))]


class StateStore:
    """For peers that leave storage to the application: one row per run, WAL, synchronous=FULL."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            "CREATE TABLE runs (id INTEGER PRIMARY KEY, state BLOB)"
        )

    def save(self, run: int, state: bytes) -> None:
        self.db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (run, state))

    def load(self, run: int) -> bytes:
        return bytes(self.db.execute("SELECT state FROM runs WHERE id = ?", (run,)).fetchone()[0])


def main(peer: Callable[[Setup], AbstractAsyncContextManager[CloseTicket]]) -> None:
    """Takes `WORLD_URL DATABASE TOOLS`, and closes the tickets of each `FIRST END` on its input."""
    world, db, tools = sys.argv[1:]

    async def serve() -> None:
        async with (
            aiohttp.ClientSession() as session,
            openai.DefaultAioHttpClient() as client,
            peer(Setup(world, Path(db), int(tools), session, client)) as close,
        ):
            while line := await asyncio.to_thread(sys.stdin.readline):
                await close_all(close, range(*map(int, line.split())))
                print("done", flush=True)

    asyncio.run(serve())
