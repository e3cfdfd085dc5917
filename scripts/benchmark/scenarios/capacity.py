"""Many runs at once."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from benchmark.lab import Lab, settings, waits_during
from benchmark.load import each, expect, timed
from benchmark.report import Figure, percentile
from benchmark.scenarios.idle import idle_percent


async def flight(lab: Lab) -> AsyncIterator[Figure]:
    """1,000 runs in flight, each with an open stream, on a model that takes 2 s a turn."""
    world = await lab.world(model_delay_s=2)
    baize = await lab.signed_in(settings(world))
    tickets, memory = world.tickets(1000), []

    async def watch_memory() -> None:
        while True:
            memory.append(await asyncio.to_thread(baize.memory_mb))
            await asyncio.sleep(0.5)

    watcher = asyncio.create_task(watch_memory())
    runs, starting = await timed(each(baize.api.start, [f"close ticket {n}" for n in tickets], at_once=1000))
    expect(baize.value("SELECT count(*) FROM runs WHERE ended_at IS NULL"), 1000, "Runs in flight")
    following = timed(each(baize.api.follow, runs, at_once=1000))
    (replies, took), waits = await waits_during(following, partial(baize.console.get, "/ui/runs"))
    watcher.cancel()
    expect(sorted(replies), [f"Ticket {ticket} closed." for ticket in tickets], "The replies")
    await world.expect_patches(tickets)
    yield Figure("1,000 runs in flight on a 2 s model: all finish in", (starting + took) / 1000, "s")
    yield Figure("… peak memory", max(memory), "MB", at_most=200)
    yield Figure("… the console's list of runs meanwhile, p95", percentile(waits, 95), "ms", at_most=250)
    yield Figure("… and at its slowest", max(waits), "ms")


async def waiting(lab: Lab) -> AsyncIterator[Figure]:
    """Memory and idle CPU as real runs that wait for approval grow from 2,000 to 10,000."""
    world = await lab.world()
    baize = await lab.baize(settings(world))
    tickets = world.tickets(10_000)
    await each(baize.api.pause, tickets[:2000])  # Enough to fill SQLite's page caches.
    memory, cpu = baize.memory_mb(), await idle_percent(baize)
    await each(baize.api.pause, tickets[2000:])
    await world.expect_patches(tickets, times=0)
    work = "From 2,000 runs waiting for approval to 10,000: growth in memory"
    yield Figure(work, baize.memory_mb() - memory, "MB", at_most=2)
    yield Figure("… growth in idle CPU", await idle_percent(baize) - cpu, "% of a core", at_most=0.2)
