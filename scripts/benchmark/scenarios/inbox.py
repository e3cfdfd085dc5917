"""Signed deliveries, each acknowledged once its run is on disk."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from baize.channels.schemes import SCHEMES
from benchmark.lab import Lab, settings
from benchmark.load import each, expect, timed
from benchmark.processes import Baize
from benchmark.report import Figure, percentile

CHANNEL = {"id": "alerts", "agent_id": "agent", "secret": "benchmark-inbox-secret", "rate_per_minute": 10**6}


async def inbox(lab: Lab) -> AsyncIterator[Figure]:
    """Deliveries at full speed and at 200 a second, with their runs held back."""
    baize = await lab.baize(settings(await lab.world(), inbox=[CHANNEL], max_background_runs=0))
    bursts = [range(first, first + 2000) for first in (0, 2000, 4000)]
    took = median([(await timed(each(partial(deliver, baize), burst)))[1] for burst in bursts])
    yield Figure("Inbox deliveries acknowledged, 32 at a time", 2000 / took * 1000, "a second", at_least=1000)

    async def due(number: int, at: float) -> float:
        """Counted from when it was due, so that a slow answer cannot put off the next request."""
        await asyncio.sleep(at - time.perf_counter())
        await deliver(baize, number)
        return (time.perf_counter() - at) * 1000

    start = time.perf_counter() + 0.2
    waits = await asyncio.gather(*(due(6000 + at, start + at / 200) for at in range(2000)))
    expect(baize.value("SELECT count(*) FROM runs WHERE status = 'queued'"), 8000, "Runs queued")
    yield Figure("… at 200 a second, p99", percentile(waits, 99), "ms", at_most=100)


async def deliver(baize: Baize, number: int) -> None:
    body = json.dumps(
        {"input": f"Printer {number} is offline.", "idempotency_key": f"alert-{number}"}
    ).encode()
    signature = SCHEMES["baize"].sign(CHANNEL["secret"], body)
    answer = await baize.api.send("POST", f"/v0/inbox/{CHANNEL['id']}", body, signature)
    expect(json.loads(answer)["status"], "accepted", "The delivery")
