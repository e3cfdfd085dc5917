"""Importing descriptions, and searching their tools."""

import json
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmark import supplies
from benchmark.lab import Lab, median_ms, settings, waits_during
from benchmark.load import WRITE_TOOL, expect, timed
from benchmark.processes import Baize
from benchmark.report import Figure

GITHUB_OPERATIONS = 1234


async def github(lab: Lab) -> AsyncIterator[Figure]:
    """GitHub's description imported, stored and listed, beside FastMCP. Needs npm once."""
    file, world = supplies.github_description(lab.cache), await lab.world()
    fields = json.dumps({"type": "openapi", "base_url": world.url, "spec_content": file.read_text()}).encode()
    peer = lab.peer("fastmcp")
    (small := lab.folder / "small.json").write_bytes(await world.client.get("/openapi.json"))
    expect(await peer.ask(str(small)), "3", "FastMCP's tools")  # Its imports are not counted.

    async def import_and_list(baize: Baize) -> bytes:
        await baize.api.send("PUT", "/v0/connectors/github", fields)
        return await baize.api.get("/v0/tools?connector_id=github")

    ours, theirs, longest = [], [], []
    for attempt in range(3):
        baize = await lab.baize(settings(world), f"baize-{attempt}")
        before = baize.cpu_ms()
        listed, waits = await waits_during(import_and_list(baize), partial(baize.api.get, "/healthz"))
        ours.append(baize.cpu_ms() - before)
        longest.append(max(waits))
        expect(len(json.loads(listed)["tools"]), GITHUB_OPERATIONS, "Tools listed")
        before = peer.cpu_ms()
        expect(await peer.ask(str(file)), str(GITHUB_OPERATIONS), "FastMCP's tools")
        theirs.append(peer.cpu_ms() - before)
    work = "CPU to import, store and list GitHub's 1,234 operations"
    yield Figure(work, median(ours) / 1000, "s", at_most=1.5)
    yield Figure(f"… {supplies.title('fastmcp')}, which stores nothing", median(theirs) / 1000, "s")
    yield Figure("… the longest wait of another request meanwhile", median(longest), "ms")
    search = partial(baize.api.get, "/v0/tools?q=merge+a+pull+request&limit=10")
    yield Figure("Search them: the first time, which builds the index", (await timed(search()))[1], "ms")
    yield Figure("… after that", await median_ms(search, 9), "ms")


async def catalog(lab: Lab) -> AsyncIterator[Figure]:
    """Import and search through each door, with 300 and 3,000 operations."""
    world = await lab.world()
    for size in (300, 3000):
        configured = settings(world, tools=size)
        (connector,) = configured["connectors"]
        baize = await lab.signed_in(configured | {"connectors": []}, f"baize-{size}")
        fields = {name: value for name, value in connector.items() if name != "id"}
        imports = {
            "API": partial(baize.api.call, "PUT", "/v0/connectors/tickets", fields),
            "console": partial(baize.console.submit, "/ui/connectors", is_new=True, **connector),
        }
        for door, work in imports.items():
            times = []
            for _ in range(3):
                if baize.value("SELECT count(*) FROM connectors"):
                    await baize.api.call("DELETE", "/v0/connectors/tickets")
                times.append((await timed(work()))[1])
                expect(baize.value("SELECT count(*) FROM tools WHERE present"), size, "Tools stored")
            yield Figure(f"Import {size:,} operations: {door}", median(times), "ms")
        (file := lab.folder / "checked.json").write_text(json.dumps(configured))
        yield Figure(
            "… `baize check`", await median_ms(partial(baize.command, "check", "--config", file), 1), "ms"
        )
        for door, client, path in (("API", baize.api, "/v0/tools"), ("console", baize.console, "/ui/tools")):
            search = partial(client.get, f"{path}?q=change+the+status+of+a+ticket&limit=50")
            expect(WRITE_TOOL.encode() in await search(), True, "The search found the tool")
            yield Figure(f"Search {size:,} tools: {door}", await median_ms(search, 9), "ms")
