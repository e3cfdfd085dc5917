"""MCP servers, over stdio and streamable HTTP."""
