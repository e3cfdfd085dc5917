"""Runs, pages and lists over a large database."""

import re
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from types import ModuleType
from urllib.parse import urlencode

from benchmark import cloning
from benchmark.client import Client
from benchmark.lab import Lab, cpu_per_run, settings, waits_during
from benchmark.load import WRITE_TOOL, each, expect, timed
from benchmark.processes import Baize
from benchmark.report import Figure, percentile
from benchmark.scenarios import evaluation, inbox

FINISHED, WAITING = 100_000, 10_000
PAGE_MS = 50
VARIABLE = re.compile(r"([^/]+)/<[^>]+>")
# Downloads and streams, and pages that need a link, a failed replay or a connector from outside the file.
NOT_TIMED = re.compile(r"/(export|report|stream|link)$|/replays/.*draft$|^/ui/connectors/<id>/edit$")
SKILL = b"---\nname: tickets\ndescription: How to close a ticket.\n---\nRead it, then close it.\n"


async def history(lab: Lab) -> AsyncIterator[Figure]:
    """A run's CPU, and every page and list, with 100,000 finished runs and 10,000 waiting."""
    world = await lab.world()
    configured = settings(world, inbox=[inbox.CHANNEL])
    await lab.fill(world, "full", FINISHED, WAITING)
    full, empty = await lab.signed_in(configured, "full"), await lab.baize(configured, "empty")
    expect(full.value("SELECT count(*) FROM runs"), FINISHED + WAITING, "Runs stored")
    stored = f"{FINISHED + WAITING:,} runs and {full.value('SELECT count(*) FROM events'):,} events"

    await full.settle()
    cpu = await cpu_per_run(world, {"empty": empty, "full": full}, runs=128, rounds=7)
    yield Figure(f"CPU per run with {stored} ÷ with none", cpu["full"] / cpu["empty"], "", at_most=1.1)
    empty.stop()

    from baize import api, console

    samples = await _samples(full)
    for name, door, client in (("console pages", console, full.console), ("API reads", api, full.api)):
        paths = dict(_paths(door, samples))
        times = {label: await _p95(client, path) for label, path in paths.items()}
        slowest = sorted(times, key=times.get, reverse=True)
        for label in [label for label in slowest[1:] if times[label] > PAGE_MS]:
            yield Figure(f"`{label}`, p95", times[label], "ms", at_most=PAGE_MS)
        work = f"The slowest of {len(paths)} {name} on that database, p95: `{slowest[0]}`"
        yield Figure(work, times[slowest[0]], "ms", at_most=PAGE_MS)

    page = (await full.console.get(f"/ui/runs/{samples['waiting']}")).decode()
    address, form = re.search(r'hx-get="([^"]+/live)"(.*?)</form>', page, re.DOTALL).groups()
    poll = address + "?" + urlencode(re.findall(r'name="(\w+)" value="([^"]*)"', form))
    for work, path in (("a run's page", poll), ("the count of approvals", "/ui/approvals/count")):
        yield Figure(f"CPU of an empty poll: {work}", await _cpu(full, path), "ms", at_most=1)

    export = timed(full.api.get("/v0/audit/export"))
    (lines, took), waits = await waits_during(export, partial(full.api.get, "/healthz"))
    yield Figure(f"Export {len(lines.splitlines()):,} audit entries", took, "ms")
    yield Figure("… the longest wait of another request meanwhile", max(waits), "ms")


async def _samples(baize: Baize) -> dict[str, str]:
    """For each variable of a route, by the path segment before it."""
    await inbox.deliver(baize, 0)
    await baize.api.upload("/v0/skills", "file", "SKILL.md", SKILL)
    cases = await evaluation.confirm_cases(baize, 200)
    run = baize.value(f"SELECT id FROM runs WHERE n = {FINISHED // 2}")
    waiting = baize.value(f"SELECT id FROM runs WHERE n = {FINISHED + WAITING // 2}")
    call = "SELECT call_id FROM approvals WHERE run_id = '{}'"
    return {
        "runs": run,
        "waiting": waiting,
        "approvals": baize.value(f"SELECT id FROM approvals WHERE run_id = '{waiting}'"),
        "calls": baize.value(call.format(run)),
        "conversations": baize.value(f"SELECT conversation_id FROM runs WHERE id = '{run}'"),
        "cases": cases[0],
        "replays": await evaluation.replay_by_api(baize, len(cases)),
        "results": "0",
        "agents": "agent",
        "connectors": "tickets",
        "tools": WRITE_TOOL,
        "users": "admin",
        "inbox": inbox.CHANNEL["id"],
        "skills": "tickets",
    }


def _paths(door: ModuleType, samples: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Every GET of the route table, so that a new page is timed without a change here. Then hard filters."""
    from baize.web.routes import routes_in

    paths = [route.path for route in routes_in(door) if route.method == "GET"]
    for path in paths:
        if not NOT_TIMED.search(path):
            values = samples | {"runs": samples["waiting"]} if "approvals/<" in path else samples
            yield path, VARIABLE.sub(lambda found, values=values: f"{found[1]}/{values[found[1]]}", path)
    long_ago = f"{datetime.now(UTC) - timedelta(days=cloning.DAYS - 1):%Y-%m-%dT%H:%M:%SZ}"
    runs = ("status=failed", "status=succeeded&agent_id=nobody", "status=waiting_human&agent_id=agent")
    sampling = ("event_type=context.compacted", "min_duration_ms=999999", "status=failed", f"to={long_ago}")
    filters = {
        r"/(ui|v0)/runs": (*runs, f"to={long_ago}", f"status=waiting_human&to={long_ago}"),
        r"/(ui|v0)/audit": ("actor=nobody", "tool=nothing", "resource=nothing", f"to={long_ago}"),
        r"/ui/evaluation/sample|/v0/settings/eval/runs": sampling,
    }
    for pattern, queries in filters.items():
        for path in filter(partial(re.fullmatch, pattern), paths):
            yield from ((f"{path}?{query.replace(long_ago, '…')}", f"{path}?{query}") for query in queries)


async def _p95(client: Client, path: str) -> float:
    await client.get(path)  # The first request compiles the template.
    return percentile([(await timed(client.get(path)))[1] for _ in range(20)], 95)


async def _cpu(baize: Baize, path: str, count: int = 1000) -> float:
    before = baize.cpu_ms()
    answers = await each(baize.console.get, [path] * count, at_once=1)
    expect(max(map(len, answers)) < 20, True, f"{path} had nothing to say")
    return (baize.cpu_ms() - before) / count
