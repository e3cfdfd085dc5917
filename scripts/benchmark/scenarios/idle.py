"""Starting, and doing nothing."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmark.lab import Lab, median_ms, settings
from benchmark.load import timed
from benchmark.processes import TOKEN, Process
from benchmark.report import Figure


async def idle(lab: Lab) -> AsyncIterator[Figure]:
    """The time to start, and memory and CPU at rest."""
    world, starts = await lab.world(), []
    for attempt in range(5):
        baize, took = await timed(lab.baize(settings(world), f"baize-{attempt}"))
        starts.append(took / 1000)
        if attempt < 4:
            baize.stop()
    yield Figure("From `baize serve` to its first answer", median(starts), "s", at_most=1.5)
    yield Figure(
        "`baize --help`", await median_ms(partial(baize.command, "--help"), 7) / 1000, "s", at_most=0.2
    )
    yield Figure("Idle memory, master included: after the start", baize.memory_mb(), "MB", at_most=100)
    await baize.close_tickets(world.tickets(100))
    await baize.console.sign_in(TOKEN)
    await baize.console.get("/ui/approvals")
    at_rest = await idle_percent(baize)
    yield Figure("… 11 s after 100 runs and a visit to the console", baize.memory_mb(), "MB", at_most=100)
    yield Figure("Idle CPU", at_rest, "% of a core", at_most=1)


async def idle_percent(process: Process, seconds: float = 5) -> float:
    """By the scheduler's own count, as the usual ticks of 10 ms are too coarse for this."""

    def nanoseconds() -> int:
        files = [file for one in process.tree for file in Path(f"/proc/{one.pid}/task").glob("*/schedstat")]
        return sum(int(file.read_text().split()[0]) for file in files)

    await asyncio.sleep(6)  # Until idle connections have been closed.
    before = nanoseconds()
    await asyncio.sleep(seconds)
    return (nanoseconds() - before) / seconds / 1e7
