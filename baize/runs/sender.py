"""Sends a write as it was approved, at most once, and never guesses its outcome."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import gevent

from baize import jsontext
from baize.errors import Refusal, Unavailable
from baize.outbound.request import Request
from baize.runs import approvals, doubt, gate, lifecycle, stale, witness, writes
from baize.runs.card import Concern, Note
from baize.runs.journal import Claim, LetGo
from baize.runs.kit import Kit
from baize.runs.run import Source
from baize.runs.sight import failure_of
from baize.runs.writes import Plan, State, Write
from baize.store.database import Reader, Tx
from baize.tools import registry, results
from baize.tools.contract import Outcome, Result
from baize.tools.toolbox import Pick

IDEMPOTENT_ATTEMPTS = 3
INTERRUPTED = "No answer was recorded."
TOOL_CHANGED = Note(
    Concern.TOOL_CHANGED, "The tool or its policy changed after the last decision. Nothing was sent."
)


class Sender:
    def __init__(self, claim: Claim, kit: Callable[[], Kit], ttl_s: float) -> None:
        self._claim = claim
        self._run = claim.run
        self._kit = kit
        self._ttl_s = ttl_s
        self.in_flight = False  # A worker that is stopping waits for this.

    def advance(self, write: Write, later: Sequence[Write]) -> None:
        """Takes the first write in line one step further."""
        if write.state in (State.HELD, State.DOUBT):
            self.queue([])
        elif write.state is State.CLEARED:
            self._first_attempt(write, later)
        else:
            self._another_attempt(write)

    def queue(self, planned: Sequence[Write]) -> None:
        def record(tx: Tx) -> None:
            for write in planned:
                approvals.queue(tx, self._run, write, self._ttl_s)

        self._commit(record)

    def _first_attempt(self, write: Write, later: Sequence[Write]) -> None:
        kit, plan = self._kit(), write.plan
        try:
            pick, request, allowed = self._rebuild(kit, plan)
            if not allowed:
                planned = [self._plan_again(kit, write)]
                for other in later:  # A restore voids them all, and those of one turn are shown together.
                    if not other.plan.fingerprint:
                        with suppress(Refusal):  # It fails when its turn comes.
                            planned.append(self._plan_again(kit, other))
                return self.queue(planned)
        except Refusal as refusal:
            return self._fail(write, refusal.code, f"Nothing was sent. {refusal.message}")
        neighbours = stale.neighbours(kit, self._run, write, later)
        write = stale.check(kit, self._run, write, pick)
        if write.state is State.HELD:
            return self.queue([write])
        return self._send(kit, write, pick, request, neighbours)

    def _plan_again(self, kit: Kit, write: Write) -> Write:
        plan, call = write.plan, self._claim.call(write.call_id)
        pick = kit.toolbox.pick(plan.card.tool, plan.arguments)
        again = gate.plan(self._claim, kit, call, pick, TOOL_CHANGED if plan.voters else None)
        return replace(again, plan=replace(again.plan, edited_by=plan.edited_by))

    def _another_attempt(self, write: Write) -> None:
        """After a person said `resend`, or for a write that left and has no answer."""
        unasked = write.state is State.SENDING
        try:
            kit = self._kit()
            pick, request, allowed = self._rebuild(kit, write.plan)
        except Refusal as refusal:
            return self._doubt(write, INTERRUPTED if unasked else f"It was not sent again. {refusal.message}")
        allowed = allowed and not self._is_ending(self._claim.store)
        if (
            allowed
            and not unasked
            and (write := stale.check(kit, self._run, write, pick)).state is State.DOUBT
        ):
            return self.queue([write])
        if allowed and (not unasked or self._may_retry(pick, write)):
            return self._send(kit, write, pick, request, [])
        return self._doubt(
            write, INTERRUPTED if unasked else "It was not sent again: the run or the tool changed."
        )

    def _rebuild(self, kit: Kit, plan: Plan) -> tuple[Pick, Request, bool]:
        """Also says whether the request is the frozen one, and its approvers satisfy today's policy."""
        pick = kit.toolbox.pick(plan.card.tool, plan.arguments)
        demand, request = pick.demand(), kit.prepare(self._run, pick)
        agreed = self._run.source == Source.EVAL or demand.is_met(plan.voters, self._run.user)
        return pick, request, agreed and gate.fingerprint(pick, request) == plan.fingerprint

    def _may_retry(self, pick: Pick, write: Write) -> bool:
        harmless = not write.plan.is_write or (pick.tool.policy.idempotent and not self._run.restored)
        return harmless and write.attempts < IDEMPOTENT_ATTEMPTS

    def _send(
        self, kit: Kit, due: Write, pick: Pick, request: Request, neighbours: Sequence[stale.OwnChange]
    ) -> None:
        run, plan = self._run, due.plan
        write = replace(due, state=State.SENDING, attempts=due.attempts + 1)
        key = str(uuid.UUID(jsontext.digest((run.id, write.call_id, plan.fingerprint)), version=4))
        self.in_flight = True
        try:
            if not self._mark_sending(kit, write):
                return
            started = time.monotonic()
            result = kit.send(run, pick, request, key, plan.if_match)
            took_s, unknown = time.monotonic() - started, result.outcome is Outcome.UNKNOWN
            # A refusal of a later attempt says nothing about an earlier one.
            if not plan.is_write or not (unknown or (result.is_error and due.attempts)):
                self._settle(kit, write, result, took_s, neighbours)
            elif unknown and self._may_retry(pick, write):
                gevent.sleep(write.attempts / 2)  # The loop finds it `sending`, and checks everything again.
            else:
                self._doubt(write, failure_of(result.content))
        finally:
            self.in_flight = False

    def _mark_sending(self, kit: Kit, write: Write) -> bool:
        """On disk before the first byte leaves. False sends the loop back to check everything again."""

        def mark(tx: Tx) -> bool:
            same_tools = self._run.source == Source.EVAL or registry.version(tx) == kit.toolbox.version
            if go := same_tools and self._kit().agent == kit.agent and not self._is_ending(tx):
                writes.save(tx, self._run, write)
                if self._run.source != Source.EVAL:
                    witness.count(tx, self._claim.store.path)
            return go

        try:
            return self._claim.try_commit(mark)
        except Unavailable:
            gevent.sleep(1)
            return False

    def _settle(
        self, kit: Kit, write: Write, result: Result, took_s: float, neighbours: Sequence[stale.OwnChange]
    ) -> None:
        run, sight = self._run, write.plan.sight
        if result.is_error and sight and not (now := sight.look(kit, run)).is_error:
            result = replace(result, content=result.content | {"_record_now": now.content})
        own = [neighbour.measured(kit, run) for neighbour in neighbours]

        def record(tx: Tx) -> None:
            for change in own:
                change.excuse(tx, run)
            writes.settle(tx, run, write, result, kit.budget, took_s)

        self._commit(record)

    def _doubt(self, write: Write, reason: str) -> None:
        if write.plan.is_write:
            self.queue([doubt.raised(self._kit, self._run, write, reason)])
        else:
            self._fail(write, "interrupted", reason)

    def _fail(self, write: Write, code: str, message: str) -> None:
        self._commit(
            lambda tx: writes.settle(tx, self._run, write, Result.failure(code, message), results.BUDGET)
        )

    def _is_ending(self, db: Reader) -> bool:
        return bool(db.value("SELECT ending FROM runs WHERE n = ?", self._run.n))

    def _commit(self, change: Callable[[Tx], object]) -> None:
        """Parks the run in the same transaction if a person is next, so that status and event agree."""

        def change_and_park(tx: Tx) -> bool:
            change(tx)
            if waits := writes.waits_for_a_person(tx, self._run.id):
                lifecycle.park(tx, self._run)
            return waits

        if self._claim.commit(change_and_park):
            raise LetGo
