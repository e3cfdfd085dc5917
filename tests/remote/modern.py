"""A server on the `mcp` package, over HTTP if PORT is set. Calling `unlock` adds a tool."""

import os

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from pydantic import BaseModel

server, READ = MCPServer("modern"), ToolAnnotations(read_only_hint=True)


class Place(BaseModel):
    city: str


def unlocked(place: Place) -> str:
    return place.city


@server.tool(annotations=READ)
def protocol(context: Context) -> str:
    return context.protocol_version


@server.tool()
async def unlock(context: Context) -> None:
    server.add_tool(unlocked, annotations=READ)
    await context.notify_tools_changed()


if __name__ == "__main__":
    if port := os.getenv("PORT"):
        server.run("streamable-http", host="127.0.0.1", port=int(port))
    else:
        server.run()
