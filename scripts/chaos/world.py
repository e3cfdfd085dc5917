"""Baize between a ticket service, a model and a webhook receiver that misbehave and keep their own logs."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from scripts.chaos.jobs import CHANNEL, EXEMPT, JOB, mark_in
from tests.harness import Baize, Model, Tickets, usual_config
from tests.inbox.sending import channel
from tests.stub import DROP, Answer, Stub

ANNOUNCED = ("hitl.waiting", "run.ended")
PAST_DEADLINE_S = 2.5
FAILED = Answer({"message": "upstream failed"}, 502)
REFUSED = Answer({"message": "not allowed"}, 422)
USUAL = object()
# Weight, seconds before it acts, whether it applies the write, seconds until it answers, and the answer.
FATES = {
    "usual": (70, 0, True, 0, USUAL),
    "slow reply": (14, 0, True, 0.4, USUAL),
    "reply past the deadline": (1, 0, True, PAST_DEADLINE_S, USUAL),
    "applied past the deadline": (1, PAST_DEADLINE_S, True, 0, USUAL),
    "dropped before applying": (3, 0, False, 0, DROP),
    "dropped after applying": (3, 0, True, 0, DROP),
    "5xx before applying": (2, 0, False, 0, FAILED),
    "5xx after applying": (2, 0, True, 0, FAILED),
    "4xx": (4, 0, False, 0, REFUSED),
}


@dataclass
class Arrival:
    at: float
    method: str
    url: str
    body: str
    key: str
    applied: bool


def is_cut(seen):
    """Its sender died halfway."""
    return len(seen.body) < int(seen.headers["Content-Length"])


class Service(Tickets):
    """It ignores `Idempotency-Key`, so a write that arrives twice is applied twice."""

    def __init__(self, seed):
        super().__init__()
        self.seed, self.dice = seed, random.Random(f"{seed} reads")
        self.arrivals = defaultdict(list)
        self.injected = Counter()
        self.holding_a_write = threading.Event()
        self.before = self.misbehave

    def misbehave(self, seen):
        self.seen.clear()
        if seen.method != "GET":
            return self.write(seen)
        if self.dice.random() < 0.02:
            self.injected["failed read"] += 1
            return self.dice.choice([DROP, FAILED])
        return None

    def write(self, seen):
        if is_cut(seen):
            return DROP
        mark = mark_in(seen.body)
        dice = random.Random(f"{self.seed} {mark} {len(self.arrivals[mark])}")
        (fate,) = dice.choices(list(FATES), [row[0] for row in FATES.values()])
        _, before_s, applies, after_s, answer = FATES[fate]
        request = (seen.method, self.url + seen.target, seen.body.decode(), seen.headers["Idempotency-Key"])
        self.arrivals[mark].append(Arrival(time.monotonic(), *request, applies))
        if fate != "usual":
            self.injected[fate] += 1
        if after_s:
            self.holding_a_write.set()
        time.sleep(before_s)
        usual = self.usual(seen) if applies else None
        time.sleep(after_s)
        return usual if answer is USUAL else answer

    def has_applied(self, mark):
        return any(arrival.applied for arrival in self.arrivals.get(mark, ()))

    def change(self, id):
        """Someone else edits the ticket."""
        with self.lock:
            self.ticket(id)["priority"] += 1


class FlakyModel(Model):
    def __init__(self, seed):
        super().__init__()
        self.dice = random.Random(f"{seed} model")
        self.injected = Counter()
        self.failed = Counter()  # By job.
        self.before = self.misbehave

    def misbehave(self, seen):
        self.seen.clear()
        if is_cut(seen):
            return DROP
        roll = self.dice.random()
        if roll < 0.02:
            self.injected["failed model call"] += 1
            self.failed[int(JOB.findall(seen.body.decode())[-1])] += 1
            return self.dice.choice([DROP, FAILED])
        if roll < 0.15:
            self.injected["slow model"] += 1
            time.sleep(0.3)
        return None

    def say(self, turn):
        """Half of the replies are streamed."""
        whole = super().say(turn)
        if self.dice.random() < 0.5:
            return whole
        choices = [{"delta": whole["choices"][0]["message"]}, {"delta": {}, "finish_reason": "stop"}]
        chunks = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        return Answer(f"data: {chunk}\n\n".encode() for chunk in chunks)


class Receiver(Stub):
    def __init__(self, seed):
        super().__init__(self.receive)
        self.dice = random.Random(f"{seed} receiver")
        self.injected = Counter()
        self.received = defaultdict(list)  # By run: each event's index, and at the end the status.

    def receive(self, seen):
        self.seen.clear()
        if self.dice.random() < 0.03:
            self.injected["failed webhook"] += 1
            return self.dice.choice([DROP, FAILED])
        if not is_cut(seen):
            self.received[seen.json["run_id"]].append(seen.json.get("status") or seen.json["index"])
        return {}


@dataclass(frozen=True)
class World:
    server: Baize
    service: Service
    model: FlakyModel
    receiver: Receiver

    @property
    def injected(self):
        return self.service.injected + self.model.injected + self.receiver.injected


@contextmanager
def world(folder, seed):
    with Service(seed) as service, FlakyModel(seed) as model, Receiver(seed) as receiver:
        hook = {"id": "hook", "url": receiver.url, "secret": "whsec_" + "A" * 32, "events": list(ANNOUNCED)}
        config = usual_config(
            model,
            service,
            {"auto_approve": [EXEMPT], "timeout_s": 2},
            workers=2,
            inbox=[channel(CHANNEL, rate_per_minute=1_000_000)],
            webhooks=[hook],
        )
        with Baize(folder, config) as server:
            yield World(server, service, model, receiver)
