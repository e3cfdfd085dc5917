"""The other kinds of connector, and long conversations."""

import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from statistics import median
from urllib.parse import urlsplit

from benchmark.client import Client, Refused
from benchmark.lab import Lab, settings
from benchmark.load import each, expect, timed
from benchmark.processes import ROOT, Baize, Process, free_port
from benchmark.report import Figure
from benchmark.world import filler

KINDS = {
    "stdio_echo": "MCP over stdio",
    "http_echo": "MCP over HTTP",
    "plugin_echo": "a plugin",
    "callback_echo": "an execution callback",
}
RUNS = 160


async def calls(lab: Lab) -> AsyncIterator[Figure]:
    """A run with one call to MCP, a plugin or a callback, for results of 1 kB and 10 kB."""
    world, port, server = await lab.world(), free_port(), ["-m", "benchmark.mcp_server"]
    over_http = Process([sys.executable, *server, port])
    lab.callback(over_http.stop)
    with suppress(Refused):  # It has no such page, but it is up.
        await over_http.answers(Client(port), "/")
    stdio = {"command": sys.executable, "args": server, "cwd": str(ROOT / "scripts")}
    described = {"spec": f"{world.url}/echo.json", "execution_callback_url": f"{world.url}/execute"}
    connectors = [
        {"id": "stdio", "type": "mcp", "prefix": "stdio", "mcp": stdio},
        {"id": "http", "type": "mcp", "prefix": "http", "mcp": {"url": f"http://127.0.0.1:{port}/mcp"}},
        {"id": "plugin", "type": "http", "base_url": world.url},
        {"id": "callback", "type": "openapi", "base_url": world.url, **described},
    ]
    baize = await lab.baize(settings(world, connectors=connectors))
    own = [baize.process, *baize.process.children()]  # Without the MCP server, which is a worker's child.

    async def run(input: str) -> None:
        expect(await baize.api.follow(await baize.api.start(input)), "Echoed.", "The reply")

    for tool, kind in KINDS.items():
        await each(run, [f"echo with {tool} 1000"] * 32)
        for size, work in (
            (1000, f"CPU per run with one call to {kind}: a 1 kB result"),
            (10_000, "… 10 kB"),
        ):
            before = baize.cpu_ms(own)
            await each(run, [f"echo with {tool} {size}"] * RUNS)
            yield Figure(work, (baize.cpu_ms(own) - before) / RUNS, "ms")

    for size, work in ((1000, "A service's report to its callback URL: 1 kB"), (10_000, "… 10 kB")):
        await run("echo with plugin_echo 10")
        url = urlsplit((await world.seen())["callback_url"])
        body = {"name": "progress", "payload": {"text": filler(size)}}
        report = partial(baize.api.call, "POST", f"{url.path}?{url.query}", body)
        yield Figure(work, median([(await timed(report()))[1] for _ in range(100)]), "ms")
    expect(baize.value("SELECT count(*) FROM events WHERE type = 'plugin.callback'"), 200, "Reports stored")


async def compaction(lab: Lab) -> AsyncIterator[Figure]:
    """Conversations of 50 and 500 runs, with inputs of 8 kB that fill the context every 25 or so."""
    baize = await lab.signed_in(settings(await lab.world()))
    await _say(baize, "warm-up")
    for length in (50, 500):
        conversation, before = f"long-{length}", baize.cpu_ms()
        times = [(await timed(_say(baize, conversation)))[1] for _ in range(length)]
        spent = baize.cpu_ms() - before
        summaries = baize.value(f"SELECT count(*) FROM summaries WHERE conversation_id = '{conversation}'")
        expect(summaries > 0, True, "The conversation was compacted")
        yield Figure(
            f"CPU per run in a conversation of {length} (compactions: {summaries})", spent / length, "ms"
        )
        yield Figure("… the slowest run", max(times), "ms")
        pages = {
            "API": (baize.api, "/v0/conversations/{}/messages"),
            "console": (baize.console, "/ui/conversations/{}"),
        }
        for door, (client, path) in pages.items():
            reads = [(await timed(client.get(path.format(conversation))))[1] for _ in range(5)]
            yield Figure(f"… read it: {door}", median(reads), "ms")


async def _say(baize: Baize, conversation: str) -> None:
    run = await baize.api.settled(await baize.api.start(filler(8000), conversation_id=conversation))
    expect(run.get("output"), "Noted.", "The reply")
