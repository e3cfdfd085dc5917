"""Senders and approvers. They keep their own record of what they asked for and what they were told."""

import http.client
import json
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from scripts.chaos.jobs import CHANNEL, job, job_of, mark_in
from tests.inbox.sending import signed

PATIENCE_S = 10
LOOK_AFTER_S = 1  # A dead worker's last request may not have reached the service's log yet.
ANSWERS = {"approve": 66, "edit": 8, "reject": 4, "revise": 4, "cancel": 3, "race": 11, "outdate": 4}


@dataclass
class Reply:
    status: int
    body: dict
    certain: bool  # False if an earlier attempt got no answer, and so may have taken effect.
    at: float


@dataclass
class Vote:
    at: float
    approval: dict
    decision: str
    arguments: dict | None
    reply: Reply | None = None

    @property
    def may_have_won(self):
        return not self.reply or self.reply.status == 200 or not self.reply.certain


class Closed(Exception):
    pass


class People:
    def __init__(self, server, service, seed):
        self.server, self.service, self.seed = server, service, seed
        self.receipts = defaultdict(list)  # By job: the id of its run, each time that it was acknowledged.
        self.votes = []
        self.cancels = []  # Of a job, with the reply.
        self.surprises = []
        self.on_receipt = lambda run_id: None
        self.closed = threading.Event()
        self._senders, self._deciders, self._rivals = (ThreadPoolExecutor(size) for size in (8, 24, 24))
        self._taken = set()
        self._watcher = threading.Thread(target=self.guarded, args=(self._watch,))

    def __enter__(self):
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._watcher.join()
        for pool in (self._senders, self._deciders, self._rivals):
            pool.shutdown()

    def send(self, number):
        return self._senders.submit(self.guarded, self._send, job(self.seed, number))

    def ask(self, method, path, body=None, headers=None, expect=(200,)):
        """Repeats the request until it has an answer other than 503, as any careful client does."""
        headers = {"Authorization": f"Bearer {self.server.token}"} | (headers or {})
        headers["Content-Type"], certain = "application/json", True
        while not self.closed.is_set():
            try:
                with closing(self.connect()) as connection:
                    connection.request(method, path, body and json.dumps(body), headers)
                    response = connection.getresponse()
                    text = response.read()
                if response.status != 503:
                    if response.status not in expect:
                        self.surprises.append(f"{method} {path} got {response.status} {text[:300]}")
                    return Reply(response.status, json.loads(text), certain, time.monotonic())
            except ConnectionRefusedError:
                pass
            except (OSError, http.client.HTTPException):
                certain = False
            time.sleep(0.1)
        raise Closed

    def connect(self, timeout_s=PATIENCE_S):
        return http.client.HTTPConnection(self.server.config["listen"], timeout=timeout_s)

    def guarded(self, task, *arguments):
        try:
            task(*arguments)
        except Closed:
            pass
        except Exception as error:
            self.surprises.append(f"{task.__name__} raised {error!r}")

    def _send(self, job):
        key = f"key-{job.number}"
        for _ in range(2 if job.number % 10 == 0 else 1):
            if job.by_inbox:
                body = {"input": job.input, "idempotency_key": key, "external_id": job.conversation}
                reply = self.ask("POST", f"/v0/inbox/{CHANNEL}", body, signed(body), (200, 202))
            else:
                body = {"agent_id": "agent", "input": job.input}
                reply = self.ask("POST", "/v0/runs", body, {"Idempotency-Key": key})
            self.receipts[job.number].append(run_id := reply.body["run_id"])
        self.on_receipt(run_id)
        if job.cancel_after_s is not None:
            self._rivals.submit(self.guarded, self._cancel, job.number, run_id, job.cancel_after_s)

    def _cancel(self, number, run_id, after_s=0):
        time.sleep(after_s)
        self.cancels.append((number, self.ask("POST", f"/v0/runs/{run_id}/cancel", expect=(200, 409))))

    def _watch(self):
        while not self.closed.wait(0.2):
            for approval in self.ask("GET", "/v0/hitl/pending").body["pending"]:
                if approval["approval_id"] not in self._taken:
                    self._taken.add(approval["approval_id"])
                    answer = self._decide if approval["kind"] == "approval" else self._settle
                    self._deciders.submit(self.guarded, answer, approval)

    def _dice(self, approval):
        card = approval["card"]
        sent = len(self.service.arrivals.get(mark_in(card["arguments"]), ()))
        return random.Random(f"{self.seed} {card['arguments']} {card['notes']} {card['drift']} {sent}")

    def _decide(self, approval):
        dice, arguments = self._dice(approval), approval["arguments"]
        (answer,) = dice.choices(list(ANSWERS), list(ANSWERS.values()))
        if answer == "outdate" and "id" in arguments:
            self.service.change(arguments["id"])
        if answer == "race":
            self._race(approval, ["approve", *dice.sample(["approve", "edit", "reject", "cancel"], 2)])
        else:
            self._answer(approval, "approve" if answer == "outdate" else answer)

    def _settle(self, doubt):
        """Truthfully, from the service's log."""
        time.sleep(LOOK_AFTER_S)
        if self.service.has_applied(mark_in(doubt["arguments"])):
            self._race(doubt, ["applied", "applied"])
        else:
            answers = [["not_applied"], ["resend"], ["resend", "resend"], ["resend", "not_applied"]]
            self._race(doubt, self._dice(doubt).choice(answers))
            self._answer(doubt, "not_applied")  # A run that is ending refuses a resend.

    def _race(self, approval, answers):
        for rival in [self._rivals.submit(self._answer, approval, answer) for answer in answers]:
            rival.result()

    def _answer(self, approval, answer):
        run_id, shown, edited = approval["run_id"], approval["arguments"], None
        if answer == "cancel":
            return self._cancel(job_of(mark_in(shown)), run_id)
        if answer == "edit":
            field = "title" if "title" in shown else "customer"
            answer, edited = "approve", shown | {field: f"{shown[field]} edited"}
        self.votes.append(vote := Vote(time.monotonic(), approval, answer, edited))
        body = {"decision": answer, "approval_id": approval["approval_id"], "arguments": edited}
        vote.reply = self.ask("POST", f"/v0/runs/{run_id}/resume", body, expect=(200, 409))
        return None
