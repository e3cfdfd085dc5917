"""An MCP server with one read. It speaks stdio, or streamable HTTP when given a port."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

from benchmark.world import filler

server = MCPServer("echo", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
async def echo(size: int) -> str:
    """Get some text."""
    return filler(size)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
