"""What is done to the server's processes. Only the master that we started and its workers are signalled."""

import random
import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

from tests.harness import is_running
from tests.stub import eventually

# One round of faults, shuffled anew each time, so that even a short storm has every kind.
KINDS = ("kill a worker", "kill everything", "reload", "stall", "stall with the write lock")
ROUND = (*KINDS, "kill a worker", "kill a worker", "kill a worker", "stall", "stall")
PAST_LOCK_WAIT_S = 6


def database(server, timeout_s=30):
    path = server.folder / "data" / "baize.db"
    return closing(sqlite3.connect(path, timeout=timeout_s, isolation_level=None))


class Faults:
    def __init__(self, server, service, seed):
        self.server, self.service = server, service
        self.dice = random.Random(f"{seed} faults")
        self.injected = Counter()
        self._due, self._stalls = [], []

    def inject(self):
        """One fault. A stall goes on while the next ones happen."""
        if not self._due:
            self._due = self.dice.sample(KINDS, len(KINDS))
            self._due += self.dice.sample(ROUND[len(KINDS) :], len(ROUND) - len(KINDS))
        kind = self._due.pop(0)
        pause_s, aimed, which = self.dice.uniform(0, 0.5), self.dice.random() < 0.6, self.dice.randrange(2)
        stall_s, fatal = self.dice.uniform(1, PAST_LOCK_WAIT_S), self.dice.random() < 0.25
        if kind != "stall with the write lock":
            time.sleep(pause_s)
            if aimed:
                self.service.holding_a_write.clear()
                self.service.holding_a_write.wait(1)
        workers = eventually(self._serving, 120)
        worker = workers[which % len(workers)]
        with suppress(psutil.NoSuchProcess):
            if kind == "kill a worker":
                worker.kill()
            elif kind == "kill everything":
                self.server.restart()
            elif kind == "reload":
                self.server.process.send_signal(signal.SIGHUP)
            elif kind == "stall" or not (holder := self._catch_with_the_lock(workers)):
                kind = "stall"
                worker.suspend()
                self._end_stall(worker, stall_s, fatal)
            else:
                self._end_stall(holder, PAST_LOCK_WAIT_S, fatal)
            self.injected[kind] += 1

    def finish(self):
        for stall in self._stalls:
            stall.join()

    def _serving(self):
        """Workers that are past their start and not stalled."""
        found = []
        for worker in self.server.workers():
            with suppress(psutil.NoSuchProcess):
                awake = is_running(worker) and worker.status() != psutil.STATUS_STOPPED
                if awake and any(file.path.endswith("baize.db") for file in worker.open_files()):
                    found.append(worker)
        return found

    def _catch_with_the_lock(self, workers):
        """Stops a worker again and again, until nobody else can write."""
        with database(self.server, timeout_s=0.25) as db:
            for attempt in range(300):
                (worker := workers[attempt % len(workers)]).suspend()
                try:
                    db.execute("BEGIN IMMEDIATE")
                    db.execute("ROLLBACK")
                except sqlite3.OperationalError:
                    return worker
                worker.resume()
                time.sleep(0.005)
        return None

    def _end_stall(self, worker, after_s, fatal):
        def end():
            with suppress(psutil.NoSuchProcess):
                worker.kill() if fatal else worker.resume()

        self._stalls.append(timer := threading.Timer(after_s, end))
        timer.start()
