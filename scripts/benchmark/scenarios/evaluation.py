"""Sampling, export, import and replay of cases."""

import asyncio
import json
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmark.lab import Lab, settings
from benchmark.load import WRITE_TOOL, each, expect, timed
from benchmark.processes import Baize, World
from benchmark.report import Figure

EVAL = "/v0/settings/eval"
EXPECTED = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": [WRITE_TOOL]}


async def corpus(lab: Lab) -> AsyncIterator[Figure]:
    """Sampling, export, import and the gate through each door, with 200 and 2,000 cases."""
    world = await lab.world()
    for size in (200, 2000):
        baize = await _with_runs(lab, world, size)
        for door in ("API", "console"):
            took = median([await _sample(baize, door, size) for _ in range(3)])
            yield Figure(f"Sample 20 of {size:,} runs: {door}", took, "ms")
        await confirm_cases(baize, size)
        yield Figure(f"Score {size:,} cases: command", (await timed(baize.command("eval", "gate")))[1], "ms")
        exports = {
            "API": partial(baize.api.get, f"{EVAL}/export"),
            "console": partial(baize.console.get, "/ui/evaluation/export"),
            "command": partial(baize.command, "eval", "export"),
        }
        for door, export in exports.items():
            lines, took = await timed(export())
            expect(len(lines.splitlines()), size, "Cases exported")
            yield Figure(f"Export {size:,} cases: {door}", took, "ms")
        baize.stop()
        for door in exports:
            fresh = await lab.signed_in(settings(world), f"{door}-{size}")
            _, took = await timed(_import(fresh, door, lines))
            expect(fresh.value("SELECT count(*) FROM cases"), size, "Cases imported")
            fresh.stop()
            yield Figure(f"Import {size:,} cases: {door}", took, "ms")


async def replay(lab: Lab) -> AsyncIterator[Figure]:
    """200 cases on a model that takes 1 s a turn through each door, and 2,000 on an instant one."""
    quick, slow = await lab.world(), await lab.world(model_delay_s=1)
    await lab.fill(quick, "slow", finished=200)
    baize = await lab.signed_in(settings(quick, model=settings(slow)["model"]), "slow")
    await confirm_cases(baize, 200)
    patches = (await quick.seen())["patches"]
    doors = {"API": replay_by_api, "console": _replay_by_console, "command": _replay_by_command}
    for door, play in doors.items():
        before = (await slow.seen())["counts"].get("model_calls", 0)
        _, took = await timed(play(baize, 200))
        expect((await slow.seen())["counts"]["model_calls"] - before, 800, "Turns of the model")
        yield Figure(f"Replay 200 cases of 4 turns on a 1 s model: {door}", took / 1000, "s", at_most=30)
    expect((await quick.seen())["patches"], patches, "PATCH requests after the replays")
    baize.stop()

    baize = await _with_runs(lab, quick, 2000)
    await confirm_cases(baize, 2000)
    yield Figure("… 2,000 on an instant model: API", (await timed(replay_by_api(baize, 2000)))[1] / 1000, "s")


async def confirm_cases(baize: Baize, size: int) -> list[str]:
    """Freezes the newest runs that closed a ticket."""
    query = f"status=succeeded&event_type=hitl.resumed&fetch_limit={size}&limit={size}"
    runs = (await baize.api.call("GET", f"{EVAL}/runs?{query}"))["items"]
    freeze = partial(baize.api.call, "POST", f"{EVAL}/cases")
    cases = await each(freeze, [{"run_id": run["id"], **EXPECTED} for run in runs])
    expect([case["outcome"] for case in cases], ["pass"] * size, "The cases' outcomes")
    return [case["id"] for case in cases]


async def replay_by_api(baize: Baize, size: int) -> str:
    return await _finished(baize, (await baize.api.call("POST", f"{EVAL}/replays", {}))["id"], size)


async def _replay_by_console(baize: Baize, size: int) -> None:
    await baize.console.submit("/ui/replays")
    await _finished(baize, baize.value("SELECT id FROM replays ORDER BY n DESC"), size)


async def _replay_by_command(baize: Baize, size: int) -> None:
    report = json.loads(await baize.command("eval", "replay", "--format", "json"))
    expect(report["passed"], size, "Cases passed")


async def _finished(baize: Baize, id: str, size: int) -> str:
    async with asyncio.timeout(180):
        while (job := await baize.api.call("GET", f"{EVAL}/replays/{id}?wait=30"))["state"] == "running":
            pass
    expect({change: n for change, n in job["changes"].items() if n}, {"unchanged": size}, "The replay")
    return id


async def _with_runs(lab: Lab, world: World, size: int) -> Baize:
    await lab.fill(world, f"runs-{size}", finished=size)
    return await lab.signed_in(settings(world), f"runs-{size}")


async def _sample(baize: Baize, door: str, size: int) -> float:
    """Milliseconds. The corpus is emptied again, since a run that is a case already would be skipped."""
    asked = {"max_n": 20, "fetch_limit": size, "limit": size}
    if door == "API":
        _, took = await timed(baize.api.call("POST", f"{EVAL}/sample", asked))
    else:
        _, took = await timed(baize.console.submit("/ui/evaluation/sample", **asked))
    cases = (await baize.api.call("GET", f"{EVAL}/cases"))["items"]
    expect(len(cases), 20, "Cases sampled")
    await each(partial(baize.api.call, "DELETE"), [f"{EVAL}/cases/{case['id']}" for case in cases])
    return took


async def _import(baize: Baize, door: str, lines: bytes) -> None:
    if door == "API":
        await baize.api.send("POST", f"{EVAL}/import", lines, {"Content-Type": "application/jsonl"})
    elif door == "console":
        await baize.console.upload("/ui/evaluation/import", "files", "cases.jsonl", lines)
    else:
        (baize.folder / "cases.jsonl").write_bytes(lines)
        await baize.command("eval", "import", "cases.jsonl")
