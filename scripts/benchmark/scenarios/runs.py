"""The cost of one approval run."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

from benchmark.lab import Lab, cpu_per_run, settings
from benchmark.load import AT_ONCE, timed
from benchmark.report import Figure
from benchmark.supplies import title

FRAMEWORKS = ("langgraph", "agno", "openai_agents", "pydantic_ai")


async def headline(lab: Lab) -> AsyncIterator[Figure]:
    """CPU and storage of an approval run with 3 tools, beside four frameworks."""
    world = await lab.world()
    baize = await lab.baize(settings(world))
    databases = {name: lab.folder / f"{name}.db" for name in FRAMEWORKS}
    peers = {name: lab.peer(name, world.url, databases[name], 3) for name in FRAMEWORKS}
    empty, runs, rounds = _size(baize.database), 64, 5
    cpu = await cpu_per_run(world, {"baize": baize, **peers}, runs, rounds)
    ours = cpu.pop("baize")
    yield Figure("CPU per approval run, 3 tools: Baize", ours, "ms")
    for name, theirs in cpu.items():
        yield Figure(f"… {title(name)}", theirs, "ms")
    yield Figure("… Baize ÷ LangGraph", ours / cpu["langgraph"], "", at_most=1 / 3)
    yield Figure("… Baize ÷ the fastest peer", ours / min(cpu.values()), "", at_most=1 / 2)

    total = 2 * AT_ONCE + runs * rounds
    yield Figure("Storage per run: Baize", (_size(baize.database) - empty) / total / 1000, "kB", at_most=6)
    for name, peer in peers.items():
        peer.stop()
        yield Figure(f"… {title(name)}", _size(databases[name]) / total / 1000, "kB")
    tickets = world.tickets(320)
    _, took = await timed(baize.close_tickets(tickets))
    await world.expect_patches(tickets)
    yield Figure("Approval runs finished by one worker", len(tickets) / took * 1000, "a second")


async def many_tools(lab: Lab) -> AsyncIterator[Figure]:
    """The same with 300 tools. LangGraph sends them all to the model, and Baize searches."""
    world = await lab.world()
    baize = await lab.baize(settings(world, tools=300))
    peer = lab.peer("langgraph", world.url, lab.folder / "peer.db", 300)
    cpu = await cpu_per_run(world, {"baize": baize, "langgraph": peer}, runs=64, rounds=3)
    yield Figure("CPU per approval run, 300 tools: Baize, which searches them", cpu["baize"], "ms")
    yield Figure(f"… {title('langgraph')}, which sends them all", cpu["langgraph"], "ms")
    yield Figure("… Baize ÷ LangGraph", cpu["baize"] / cpu["langgraph"], "", at_most=1 / 8)


def _size(database: Path) -> int:
    """It counts the pages that are still in the write-ahead log, and not that file's slack."""
    with closing(sqlite3.connect(database)) as db:
        return db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]
