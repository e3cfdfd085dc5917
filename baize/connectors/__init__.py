"""Where tools come from: API descriptions, HTTP plugins and MCP servers."""
