"""OpenAI Agents SDK: needs_approval, with RunState stored in SQLite at the pause.

Durable at the pause and at the end only: a crash anywhere else loses the steps since.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmark.peers import harness  # isort: split

from agents import Agent, OpenAIChatCompletionsModel, Runner, RunState, function_tool, set_tracing_disabled

from benchmark.load import SYSTEM, WRITE_TOOL, CloseTicket


@asynccontextmanager
async def openai_agents(setup: harness.Setup) -> AsyncIterator[CloseTicket]:
    set_tracing_disabled(True)
    store = harness.StateStore(setup.db)
    agent = Agent(
        name="tickets",
        instructions=SYSTEM,
        model=OpenAIChatCompletionsModel("scripted", setup.openai_client()),
        tools=[function_tool(f, needs_approval=f.__name__ == WRITE_TOOL) for f in setup.tools()],
    )

    async def close(ticket: int) -> str:
        paused = await Runner.run(agent, f"close ticket {ticket}")
        store.save(ticket, paused.to_state().to_string().encode())

        state = await RunState.from_string(agent, store.load(ticket).decode())
        (approval,) = state.get_interruptions()
        state.approve(approval)
        done = await Runner.run(agent, state)
        store.save(ticket, json.dumps(done.to_input_list()).encode())
        return str(done.final_output)

    yield close


if __name__ == "__main__":
    harness.main(openai_agents)
