"""Agno with requires_confirmation and SqliteDb. By default it saves at the pause and at the end."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmark.peers import harness  # isort: split

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.tools import tool

from benchmark.load import SYSTEM, WRITE_TOOL, CloseTicket


@asynccontextmanager
async def agno(setup: harness.Setup) -> AsyncIterator[CloseTicket]:
    agent = Agent(
        id="tickets",
        model=OpenAIChat(id="scripted", api_key="unused", async_client=setup.openai_client()),
        instructions=SYSTEM,
        tools=[tool(requires_confirmation=f.__name__ == WRITE_TOOL)(f) for f in setup.tools()],
        db=SqliteDb(db_file=str(setup.db)),
        telemetry=False,
    )

    async def close(ticket: int) -> str:
        session = str(ticket)
        paused = await agent.arun(f"close ticket {ticket}", session_id=session)
        (requirement,) = paused.active_requirements
        requirement.confirm()
        done = await agent.acontinue_run(
            run_id=paused.run_id, session_id=session, requirements=paused.requirements
        )
        return str(done.content)

    yield close


if __name__ == "__main__":
    harness.main(agno)
