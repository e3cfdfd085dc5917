"""A steady, modest load, with the workers' memory, descriptors and WAL measured over time."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from statistics import median

import psutil
import requests

from scripts.chaos import check
from scripts.chaos.people import People
from scripts.chaos.storm import settle
from scripts.chaos.world import world

SAMPLES = 40
MB = 1024 * 1024
# How far the last quarter's median may lie above the second quarter's. The first quarter fills caches.
ALLOWED = {"memory_mb": 4, "descriptors": 10, "wal_mb": 2}
PAGES = ("runs", "approvals", "conversations", "audit", "runs/{run}", "runs/{run}/live", "approvals/count")


@dataclass(frozen=True)
class Sample:
    seconds: float
    runs: int
    memory_mb: float
    descriptors: int
    wal_mb: float


def soak(folder, seed, seconds, rate, show=lambda sample: None):
    """The samples and the records. Connections fail and stall as in a storm; processes are left alone."""
    with world(folder, seed) as around:
        server, service = around.server, around.service
        samples, sent, started = [], 0, time.monotonic()
        with ThreadPoolExecutor(32) as pool, People(server, service, seed) as people:
            onlooker = Onlooker(server, people, seed, pool)
            while len(samples) < SAMPLES:
                people.send(sent)
                sent += 1
                time.sleep(1 / rate)
                if (now := time.monotonic() - started) >= seconds * (len(samples) + 1) / SAMPLES:
                    samples.append(measure(server, now, sent))
                    show(samples[-1])
            while len(people.receipts) < sent and time.monotonic() < started + seconds + 60:
                time.sleep(0.1)
            settle(around)
        onlooker.poller.join()
        server.stop()
        return samples, check.gather(around, people, sent)


def measure(server, seconds, runs):
    """Of the master and its workers together. Memory is resident and not backed by a file."""
    processes = [psutil.Process(server.process.pid), *server.workers()]
    memory = sum(info.rss - getattr(info, "shared", 0) for info in (one.memory_info() for one in processes))
    wal = (server.folder / "data" / "baize.db-wal").stat().st_size
    return Sample(seconds, runs, memory / MB, sum(one.num_fds() for one in processes), wal / MB)


def growth(samples):
    """Each measure that grew, as a sentence."""
    quarter = len(samples) // 4
    for name, allowed in ALLOWED.items():
        values = [getattr(sample, name) for sample in samples]
        early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
        if late - early > allowed:
            yield f"{name} grew from {early:.1f} to {late:.1f}"


class Onlooker:
    """Follows runs over SSE, leaving half of the streams early, and keeps console pages polling."""

    def __init__(self, server, people, seed, pool):
        self.server, self.people, self.pool = server, people, pool
        self.dice, self.latest = random.Random(f"{seed} onlooker"), None
        people.on_receipt = self.notice
        self.poller = threading.Thread(target=people.guarded, args=(self.poll,))
        self.poller.start()

    def notice(self, run_id):
        self.latest = run_id
        if self.dice.random() < 0.5:
            self.pool.submit(self.people.guarded, self.follow, run_id, self.dice.random() < 0.5)

    def follow(self, run_id, to_the_end):
        with closing(self.people.connect(timeout_s=60)) as connection:
            headers = {"Authorization": f"Bearer {self.server.token}"}
            connection.request("GET", f"/v0/runs/{run_id}/stream", headers=headers)
            with connection.getresponse() as stream:
                assert stream.status == 200, stream.status
                assert b"event: run.ended" in stream.read() if to_the_end else stream.readline()

    def poll(self):
        with requests.Session() as browser:
            browser.post(f"{self.server.url}/ui/sign-in", {"token": self.server.token}, timeout=60)
            while not self.people.closed.wait(0.5):
                if self.latest:
                    url = f"{self.server.url}/ui/{self.dice.choice(PAGES).format(run=self.latest)}"
                    headers = self.dice.choice([{}, {"HX-Request": "true"}])
                    page = browser.get(url, headers=headers, allow_redirects=False, timeout=60)
                    assert page.status_code in (200, 204), f"{url} got {page.status_code}"
