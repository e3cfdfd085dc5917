"""Pydantic AI with deferred tool approval. The history is stored in SQLite at the pause and at the end."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from benchmark.peers import harness  # isort: split

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmark.load import SYSTEM, WRITE_TOOL, CloseTicket

TicketAgent = Agent[None, str | DeferredToolRequests]


def build(setup: harness.Setup) -> TicketAgent:
    return Agent(
        OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=setup.openai_client())),
        name="tickets",
        instructions=SYSTEM,
        output_type=[str, DeferredToolRequests],
        tools=[Tool(f, requires_approval=f.__name__ == WRITE_TOOL) for f in setup.tools()],
    )


async def until_pause(agent: TicketAgent, ticket: int) -> tuple[bytes, str]:
    paused = await agent.run(f"close ticket {ticket}")
    assert isinstance(paused.output, DeferredToolRequests)
    (approval,) = paused.output.approvals
    return paused.all_messages_json(), approval.tool_call_id


async def approve(agent: TicketAgent, history: bytes, call_id: str) -> Any:
    return await agent.run(
        message_history=ModelMessagesTypeAdapter.validate_json(history),
        deferred_tool_results=DeferredToolResults(approvals={call_id: True}),
    )


@asynccontextmanager
async def pydantic_ai(setup: harness.Setup) -> AsyncIterator[CloseTicket]:
    agent, store = build(setup), harness.StateStore(setup.db)

    async def close(ticket: int) -> str:
        history, call_id = await until_pause(agent, ticket)
        store.save(ticket, history)
        done = await approve(agent, store.load(ticket), call_id)
        store.save(ticket, done.all_messages_json())
        return str(done.output)

    yield close


if __name__ == "__main__":
    harness.main(pydantic_ai)
