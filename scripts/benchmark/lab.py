"""Starts the processes of one scenario, and stops them after it."""

import asyncio
import resource
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Self, TypeVar

from benchmark import cloning, supplies
from benchmark.load import AT_ONCE, SYSTEM, each, timed
from benchmark.processes import TOKEN, Baize, Peer, Process, World

P = TypeVar("P", bound=Process)
T = TypeVar("T")


class Lab(AsyncExitStack):
    def __init__(
        self,
        folder: Path,
        cache: Path,
    ) -> None:
        super().__init__()
        self.folder, self.cache = folder, cache

    async def __aenter__(self) -> Self:
        _limit_open_files(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        return self

    async def world(self, model_delay_s: float = 0) -> World:
        world = self._kept(World(model_delay_s))
        await world.answers(world.client, "/healthz")
        return world

    async def baize(self, settings: dict[str, Any], name: str = "baize") -> Baize:
        """The same name gives the same data folder. It starts under the usual limit on open files."""
        baize = self._kept(Baize(self.folder / name, settings, preexec_fn=partial(_limit_open_files, 1024)))
        await baize.answers(baize.api, "/healthz")
        return baize

    async def signed_in(self, settings: dict[str, Any], name: str = "baize") -> Baize:
        baize = await self.baize(settings, name)
        await baize.console.sign_in(TOKEN)
        return baize

    async def fill(self, world: World, name: str, finished: int, waiting: int = 0) -> None:
        """Leaves a data folder with this many runs."""
        seed = await self.baize(settings(world), name)
        await seed.close_tickets(world.tickets(20))
        await each(seed.api.pause, world.tickets(10))
        seed.stop()
        cloning.multiply(seed.database, finished, waiting)

    def peer(self, name: str, *arguments: object) -> Peer:
        return self._kept(Peer(supplies.python_of(name, self.cache), f"with_{name}", *arguments))

    def _kept(self, process: P) -> P:
        self.callback(process.stop)
        return process


def _limit_open_files(soft: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def settings(world: World, tools: int = 3, **more: object) -> dict[str, Any]:
    spec = f"{world.url}/openapi.json?tools={tools}"
    return {
        "model": {"base_url": f"{world.url}/v1", "name": "scripted"},
        "agents": [{"id": "agent", "system": SYSTEM}],
        "connectors": [{"id": "tickets", "type": "openapi", "spec": spec, "base_url": world.url}],
    } | more


async def cpu_per_run(
    world: World, subjects: Mapping[str, Baize | Peer], runs: int, rounds: int
) -> dict[str, float]:
    """Median milliseconds. The subjects take turns, so that a slow spell of the machine meets them all."""

    async def turn(subject: Baize | Peer, count: int) -> float:
        tickets, before = world.tickets(count), subject.cpu_ms()
        await subject.close_tickets(tickets)
        await subject.settle()
        spent = subject.cpu_ms() - before
        await world.expect_patches(tickets)
        return spent / count

    for subject in subjects.values():
        await turn(subject, 2 * AT_ONCE)
    table = [[await turn(subject, runs) for subject in subjects.values()] for _ in range(rounds)]
    return dict(zip(subjects, map(median, zip(*table, strict=True)), strict=True))


async def median_ms(work: Callable[[], Awaitable[object]], repeats: int = 3) -> float:
    return median([(await timed(work()))[1] for _ in range(repeats)])


async def waits_during(work: Awaitable[T], probe: Callable[[], Awaitable[object]]) -> tuple[T, list[float]]:
    """The result of `work`, and the milliseconds that `probe` took each time meanwhile."""
    task, waits = asyncio.ensure_future(work), []
    while not (waits and task.done()):
        waits.append((await timed(probe()))[1])
        await asyncio.wait([task], timeout=0.05)
    return await task, waits
