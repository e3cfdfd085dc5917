"""What the agent is asked to do. Every write carries a mark of its own, by which all logs name it."""

import random
import re
from dataclasses import dataclass

from tests.harness import call, script

EXEMPT = "refund"
CHANNEL = "alerts"
MARK = re.compile(r"write-(\d+)-\d+")
JOB = re.compile(r"job-(\d+)")


@dataclass(frozen=True)
class Job:
    number: int
    input: str
    by_inbox: bool
    conversation: str | None
    cancel_after_s: float | None


def job(seed, number):
    dice, id = random.Random(f"{seed} job {number}"), number + 1
    marks = (f"write-{number}-{at}" for at in range(9))
    read = call("get_ticket", id=id)

    def update():
        return call("update_ticket", id=id, title=next(marks), status="closed")

    def comment():
        return call("add_comment", id=id, title=next(marks))

    def create():
        return call("create_ticket", title=next(marks))

    def refund():
        return call(EXEMPT, customer=next(marks), amount=5)

    turns = dice.choice(
        [
            lambda: [read],
            lambda: [read, update()],
            lambda: [read, update()],
            lambda: [read, [comment(), update()]],
            lambda: [read, update(), comment()],
            lambda: [[create(), refund(), create()]],
            lambda: [refund()],
            lambda: [[refund(), refund()], create()],
        ]
    )()
    by_inbox = dice.random() < 0.4
    conversation = f"incident-{number // 10}" if by_inbox and dice.random() < 0.5 else None
    cancel_after_s = dice.uniform(0, 0.5) if dice.random() < 0.08 else None
    return Job(number, script(*turns, f"Finished job-{number}."), by_inbox, conversation, cancel_after_s)


def mark_in(value):
    found = MARK.search(str(value))
    return found and found[0]


def job_of(mark):
    return int(MARK.fullmatch(mark)[1])
