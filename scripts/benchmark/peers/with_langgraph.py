"""LangGraph in its leanest form: a hand-built graph, interrupt, and a SQLite checkpoint each step."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from benchmark.peers import harness  # isort: split

from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from benchmark.load import SYSTEM, WRITE_TOOL, CloseTicket

APPROVE = {"decisions": [{"type": "approve"}]}


def build(setup: harness.Setup, saver: AsyncSqliteSaver) -> Any:
    model = ChatOpenAI(
        model="scripted",
        base_url=f"{setup.world}/v1",
        api_key="unused",
        http_async_client=setup.model_http,
    )
    functions = {function.__name__: function for function in setup.tools()}
    write = functions.pop(WRITE_TOOL)

    async def update_ticket_status(id: int, status: str) -> str:
        """Set a ticket's status."""
        approved = interrupt({"id": id, "status": status}) == APPROVE
        return await write(id, status) if approved else "Rejected."

    tools = [tool(f) for f in (*functions.values(), update_ticket_status)]
    bound = model.bind_tools(tools)

    async def think(state: MessagesState) -> dict[str, Any]:
        return {"messages": [await bound.ainvoke([SystemMessage(SYSTEM), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", think).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile(checkpointer=saver)


@asynccontextmanager
async def langgraph(setup: harness.Setup) -> AsyncIterator[CloseTicket]:
    async with AsyncSqliteSaver.from_conn_string(str(setup.db)) as saver:
        await saver.setup()
        graph = build(setup, saver)

        async def close(ticket: int) -> str:
            config: RunnableConfig = {"configurable": {"thread_id": str(ticket)}}
            request = {"messages": [("user", f"close ticket {ticket}")]}
            paused = await graph.ainvoke(request, config, durability="sync")
            assert paused["__interrupt__"]
            done = await graph.ainvoke(Command(resume=APPROVE), config, durability="sync")
            return str(done["messages"][-1].content)

        yield close


if __name__ == "__main__":
    harness.main(langgraph)
