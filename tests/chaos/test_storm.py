"""A short storm breaks nothing, and the checker notices each kind of violation when one is planted."""

from copy import deepcopy
from dataclasses import replace

import pytest

from scripts.chaos import check, faults, soak, storm
from scripts.chaos.jobs import job_of, mark_in
from scripts.chaos.people import Reply


@pytest.fixture(scope="module")
def weathered(tmp_path_factory):
    return storm.storm(tmp_path_factory.mktemp("storm"), seed=1, runs=150, faults=len(faults.KINDS))


def violated(records):
    return {kind: cases for kind, cases in check.violations(records).items() if cases}


def test_a_storm_breaks_no_guarantee(weathered):
    records, signals, misbehaviour = weathered
    assert violated(records) == {}
    assert {"kill a worker", "kill everything", "reload", "stall"} <= set(signals)
    assert {"dropped before applying", "dropped after applying", "5xx after applying"} <= set(misbehaviour)
    assert {"approve", "edited", "reject", "revise", "applied", "resend"} <= set(records.approvals.values())


class Victim:
    """A write that was approved as it stood and applied once, in a run that succeeded."""

    def __init__(self, records):
        self.records = records
        for self.vote in records.votes:
            self.card, self.mark = self.vote.approval["approval_id"], mark_in(self.vote.approval["arguments"])
            self.run = next(run for run in records.runs if run["id"] == self.vote.approval["run_id"])
            self.arrivals = records.arrivals.get(self.mark, [])
            alone = sum(mark_in(vote.approval["arguments"]) == self.mark for vote in records.votes) == 1
            plain = alone and self.vote.reply.status == 200 and records.approvals[self.card] == "approve"
            if (
                plain
                and self.run["status"] == "succeeded"
                and [one.applied for one in self.arrivals] == [True]
            ):
                self.arrival, self.job = self.arrivals[0], job_of(self.mark)
                return
        pytest.fail("The storm had no plain write.")


def change(thing, **fields):
    vars(thing).update(fields)


PLANTS = [
    ("repeated writes", lambda v: v.arrivals.append(replace(v.arrival, applied=False))),
    ("unapproved writes", lambda v: v.records.votes.remove(v.vote)),
    ("unapproved writes", lambda v: change(v.arrival, at=v.vote.at - 1)),
    ("unapproved writes", lambda v: change(v.vote, reply=Reply(409, {}, True, v.vote.at))),
    (
        "unapproved writes",
        lambda v: v.records.cancels.append((v.job, Reply(200, {"status": "cancelled"}, True, 0))),
    ),
    ("writes unlike their card", lambda v: change(v.arrival, body=v.arrival.body + " ")),
    ("writes unlike their card", lambda v: change(v.arrival, url=v.arrival.url + "0")),
    ("cards decided twice", lambda v: v.records.votes.append(v.vote)),
    ("wrong outcomes", lambda v: change(v.arrival, applied=False)),
    ("wrong outcomes", lambda v: v.run.update(writes_applied=0)),
    ("wrong outcomes", lambda v: v.records.events[v.run["id"]].pop(0)),
    ("lost or doubled deliveries", lambda v: v.records.runs.remove(v.run)),
    ("lost or doubled deliveries", lambda v: v.records.receipts[v.job].append("run_other")),
    ("lost webhooks", lambda v: v.records.announced.update({v.run["id"]: ["succeeded"]})),
    ("stuck runs", lambda v: v.run.update(status="running")),
    ("server errors", lambda v: change(v.records, log="Traceback (most recent call last):\n  x\nKeyError")),
]


@pytest.mark.parametrize(("kind", "plant"), PLANTS)
def test_a_planted_violation_is_found(weathered, kind, plant):
    records = deepcopy(weathered[0])
    plant(Victim(records))
    assert list(violated(records)) == [kind]


def test_every_check_has_a_planted_violation():
    assert {kind for kind, _ in PLANTS} == set(check.CHECKS)


def test_a_short_soak_takes_its_samples_and_breaks_no_guarantee(tmp_path):
    samples, records = soak.soak(tmp_path, seed=1, seconds=4, rate=10)
    assert violated(records) == {}
    assert all(sample.memory_mb and sample.descriptors and sample.wal_mb for sample in samples)


@pytest.mark.parametrize("measure", soak.ALLOWED)
def test_steady_growth_fails_a_soak_and_warming_up_does_not(measure):
    def samples(value):
        return [
            replace(soak.Sample(at, at, 100, 40, 4), **{measure: value(at)}) for at in range(soak.SAMPLES)
        ]

    assert list(soak.growth(samples(lambda at: min(at, 8) * 10))) == []
    (finding,) = soak.growth(samples(lambda at: 100 + at))
    assert measure in finding
