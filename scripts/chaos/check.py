"""Compares three records: the service's log, what people did and were told, and Baize's database."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from scripts.chaos.faults import database
from scripts.chaos.jobs import JOB, MARK, job_of, mark_in
from scripts.chaos.world import ANNOUNCED
from tests.harness import ENDED

EXEMPT_PATH = "/refunds"


@dataclass
class Records:
    jobs: int
    arrivals: dict  # By mark.
    announced: dict  # By run.
    model_failures: Counter
    log: str
    receipts: dict
    votes: list
    cancels: list
    surprises: list
    runs: list = field(default_factory=list)
    events: dict = field(default_factory=lambda: defaultdict(list))  # By run.
    approvals: dict = field(default_factory=dict)  # The state of each.
    unsettled: list = field(default_factory=list)
    integrity: str = ""


def gather(world, people, jobs):
    told = (dict(people.receipts), people.votes, people.cancels)
    logs = (dict(world.service.arrivals), dict(world.receiver.received), world.model.failed, world.server.log)
    records = Records(jobs, *logs, *told, people.surprises)
    with database(world.server) as db:
        db.row_factory = sqlite3.Row
        records.runs = [dict(row) for row in db.execute("SELECT * FROM runs")]
        for row in db.execute("SELECT * FROM events ORDER BY id"):
            records.events[row["run_id"]].append(dict(row) | {"data": json.loads(row["data"])})
        records.approvals = dict(map(tuple, db.execute("SELECT id, state FROM approvals")))
        records.unsettled = [row["run_id"] for row in db.execute("SELECT run_id FROM writes")]
        records.integrity = db.execute("PRAGMA integrity_check").fetchone()[0]
    return records


def violations(records):
    """By kind, each as a sentence. Every kind is a key."""
    return {kind: list(check(records)) for kind, check in CHECKS.items()}


def _winners(records, *decisions):
    """By mark: votes that people cast, that were not refused, and that Baize says decided their card."""
    found = defaultdict(list)
    for vote in records.votes:
        state = records.approvals[vote.approval["approval_id"]]
        decided = state == ("edited" if vote.arguments else vote.decision)
        if vote.decision in decisions and vote.may_have_won and decided:
            found[mark_in(vote.approval["arguments"])].append(vote)
    return found


def repeated_writes(records):
    resends = _winners(records, "resend")
    for mark, arrivals in records.arrivals.items():
        for repeats, arrival in enumerate(arrivals):
            allowed = {vote.approval["approval_id"] for vote in resends[mark] if vote.at < arrival.at}
            if repeats > len(allowed):
                yield f"{mark} arrived {repeats + 1} times, after {len(allowed)} resends"
        if sum(arrival.applied for arrival in arrivals) > 1:
            yield f"{mark} was applied more than once"
        if len({arrival.key for arrival in arrivals}) > 1:
            yield f"{mark} came with different idempotency keys"


def unapproved_writes(records):
    approvals, stopped = _winners(records, "approve"), {}
    refusals = [(job_of(mark_in(vote.approval["arguments"])), vote.reply) for vote in records.votes]
    for number, reply in [*records.cancels, *refusals]:
        if reply and reply.body.get("status") in ENDED:
            stopped[number] = min(reply.at, stopped.get(number, reply.at))
    for mark, arrivals in records.arrivals.items():
        for arrival in arrivals:
            approved = any(vote.at < arrival.at for vote in approvals[mark])
            if not approved and not arrival.url.endswith(EXEMPT_PATH):
                yield f"{mark} arrived before anyone had approved it"
            if arrival.at > stopped.get(job_of(mark), arrival.at):
                yield f"{mark} arrived after its run was said to have ended"


def altered_writes(records):
    approvals = _winners(records, "approve")
    for mark, arrivals in records.arrivals.items():
        if len({(arrival.method, arrival.url, arrival.body) for arrival in arrivals}) > 1:
            yield f"{mark} differed between attempts"
        if arrivals and approvals[mark]:
            sent, last = arrivals[0], max(approvals[mark], key=lambda vote: vote.at)
            card, body = last.approval["request"], sent.body
            if last.arguments:
                typed = {name: value for name, value in last.arguments.items() if name != "id"}
                card, body = card | {"body": typed}, json.loads(body)
            if (sent.method, sent.url, body) != (card["method"], card["url"], card["body"]):
                yield f"{mark} was sent as {sent.method} {sent.url} {sent.body}, but approved as {card}"


def double_decisions(records):
    won = Counter(
        vote.approval["approval_id"] for vote in records.votes if vote.reply and vote.reply.status == 200
    )
    yield from (f"{id} was decided {times} times" for id, times in won.items() if times > 1)


def wrong_outcomes(records):
    stopped = {"cancelled": {number for number, _ in records.cancels}}
    stopped["rejected"] = {job_of(mark) for mark in _winners(records, "reject")}
    for run in (run for run in records.runs if run["status"] in ENDED):
        events, number = records.events[run["id"]], int(JOB.search(run["input"])[1])
        asked = [event["data"] for event in events if event["type"] == "llm.tool_call"]
        marks = {call["id"]: mark_in(call["arguments"]) for call in asked}
        results = [event["data"] for event in events if event["type"] == "tool.result"]
        said = Counter(marks[one["tool_call_id"]] for one in results if not one["is_error"])
        said.pop(None, None)
        scripted = [found[0] for found in MARK.finditer(run["input"])]
        done = Counter(mark for mark in scripted for one in records.arrivals.get(mark, ()) if one.applied)
        if said != done or run["writes_applied"] != done.total():
            yield f"{run['id']} records {run['writes_applied']} {[*said]}, the service applied {[*done]}"
        if run["status"] == "succeeded":
            explained = len(results) == len(asked) and set(scripted) <= set(marks.values())
        elif run["status"] == "failed":
            explained = records.model_failures[number] > 2 or "died 5 times" in run["error"]
        else:
            explained = number in stopped[run["status"]]
        if not explained:
            yield f"{run['id']} has no reason to be {run['status']}: {run['error']}"
        in_order = [event["seq"] for event in events] == list(range(len(events)))
        if not in_order or [event["ends"] for event in events] != [None] * (len(events) - 1) + [
            run["status"]
        ]:
            yield f"{run['id']} has a gap in its events, or does not end with its last one"


def lost_deliveries(records):
    runs = defaultdict(list)
    for run in records.runs:
        runs[int(JOB.search(run["input"])[1])].append(run["id"])
    for number in range(records.jobs):
        acknowledged = sorted(set(records.receipts.get(number, ())))
        if len(runs[number]) != 1 or runs[number] != acknowledged:
            yield f"job-{number} was acknowledged as {acknowledged}, and has the runs {runs[number]}"


def lost_webhooks(records):
    """An event may arrive twice, but its first arrival is in order."""
    for run in (run for run in records.runs if run["status"] in ENDED):
        due = [event["seq"] for event in records.events[run["id"]] if event["type"] in ANNOUNCED]
        if (got := list(dict.fromkeys(records.announced.get(run["id"], ())))) != [*due, run["status"]]:
            yield f"{run['id']} was announced as {got}, not {[*due, run['status']]}"


def stuck_runs(records):
    yield from (f"{run['id']} is still {run['status']}" for run in records.runs if run["status"] not in ENDED)
    yield from (f"{id} is still pending" for id, state in records.approvals.items() if state == "pending")
    yield from (f"{id} has an unsettled write" for id in records.unsettled)


def server_errors(records):
    yield from records.surprises
    yield from tracebacks(records.log)
    if records.integrity != "ok":
        yield f"The database is damaged: {records.integrity}"


def tracebacks(log):
    return re.findall(r"Traceback \(most recent call last\):(?:\n .*)*.*\n?.*", log)


CHECKS = {
    "repeated writes": repeated_writes,
    "unapproved writes": unapproved_writes,
    "writes unlike their card": altered_writes,
    "cards decided twice": double_decisions,
    "wrong outcomes": wrong_outcomes,
    "lost or doubled deliveries": lost_deliveries,
    "lost webhooks": lost_webhooks,
    "stuck runs": stuck_runs,
    "server errors": server_errors,
}
