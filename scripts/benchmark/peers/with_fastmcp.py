"""FastMCP: for each path on its input, turns that description into tools, lists them and says how many."""

import asyncio
import json
import sys
from pathlib import Path

import httpx2
from fastmcp import Client, FastMCP


async def count_tools(file: Path) -> int:
    nowhere = httpx2.AsyncClient(base_url="http://127.0.0.1")
    async with Client(FastMCP.from_openapi(json.loads(file.read_bytes()), client=nowhere)) as client:
        return len(await client.list_tools())


if __name__ == "__main__":
    for line in sys.stdin:
        print(asyncio.run(count_tools(Path(line.strip()))), flush=True)
