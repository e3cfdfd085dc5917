"""Load and faults together, then calm until every run has ended."""

import time
from collections import Counter
from concurrent.futures import wait
from contextlib import suppress

from scripts.chaos import check
from scripts.chaos.faults import Faults, database
from scripts.chaos.people import People
from scripts.chaos.world import world
from tests.stub import eventually

STUCK_AFTER_S = 60  # Without any run ending.
BACKLOG = 200
UNFINISHED = "SELECT count(*) + (SELECT count(*) FROM outbox) FROM runs WHERE ended_at IS NULL"


def storm(folder, seed, runs, faults, progress=lambda: None):
    """The records, and how often each fault was injected."""
    with world(folder, seed) as around:
        server, service = around.server, around.service
        havoc, sending = Faults(server, service, seed), []
        with People(server, service, seed) as people:
            for done in range(1, faults + 1):
                earlier = list(sending)
                sending += [people.send(number) for number in range(len(sending), runs * done // faults)]
                while havoc.injected.total() < done:  # A worker may exit just before its turn.
                    havoc.inject()
                progress()
                if server.process.poll() is not None:
                    people.surprises.append("The master exited.")
                    break
                if wait(earlier, STUCK_AFTER_S).not_done or not drain(server, BACKLOG):
                    break
            havoc.finish()
            wait(sending, STUCK_AFTER_S)
            settle(around)
        server.stop()
        return check.gather(around, people, runs), havoc.injected, around.injected


def drain(server, most):
    """Waits until at most so many runs and webhooks are unfinished. False if they stop ending."""
    fewest, since = float("inf"), time.monotonic()
    with database(server) as db:
        while (left := db.execute(UNFINISHED).fetchone()[0]) > most:
            if left < fewest:
                fewest, since = left, time.monotonic()
            elif time.monotonic() - since > STUCK_AFTER_S:
                return False
            time.sleep(0.1)
    return True


def settle(around):
    """Until every run has ended and the receiver has heard so."""
    if drain(around.server, 0):
        with database(around.server) as db, suppress(AssertionError):  # The check names what is missing.
            ended = db.execute("SELECT id, status FROM runs").fetchall()
            eventually(
                lambda: all(status in around.receiver.received[id] for id, status in ended), STUCK_AFTER_S
            )


def tally(records):
    """What the storm went through, to show that the checks had something to find."""
    events = [event for events in records.events.values() for event in events]
    doubts = {
        vote.approval["approval_id"]: str(vote.approval["card"]["notes"])
        for vote in records.votes
        if vote.approval["kind"] == "in_doubt"
    }
    return {
        "runs": Counter(run["status"] for run in records.runs),
        "sources": Counter(run["source"] for run in records.runs),
        "cards": Counter(records.approvals.values()),
        "writes": Counter(
            arrived=sum(map(len, records.arrivals.values())),
            applied=sum(one.applied for arrivals in records.arrivals.values() for one in arrivals),
            in_doubt=sum(event["data"].get("kind") == "in_doubt" for event in events),
            cut_off_by_a_kill=sum("No answer was recorded" in notes for notes in doubts.values()),
        ),
        "decisions": Counter(str(vote.reply.status) for vote in records.votes if vote.reply),
    }
