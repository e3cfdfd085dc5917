"""Think, pick, check, ask, send, report. Fresh, resumed and recovered runs all come through here."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from gevent import joinall
from gevent.pool import Pool

from baize.errors import Refusal
from baize.evidence.timeline import Call
from baize.model.client import ModelError
from baize.outbound.request import Request
from baize.runs import gate, lifecycle, recovery, writes
from baize.runs.builtins import BUILT_IN
from baize.runs.journal import Claim, LetGo, report
from baize.runs.kit import Kit
from baize.runs.run import Status
from baize.runs.sender import Sender
from baize.runs.thinking import Thinker
from baize.runs.transcript import Past
from baize.runs.writes import Write
from baize.store.database import Tx
from baize.tools.contract import Result
from baize.tools.toolbox import Pick

CONCURRENT_READS = 16


class Loop:
    def __init__(self, claim: Claim, kit: Callable[[], Kit], ttl_s: float, past: Past | None = None) -> None:
        self.claim = claim
        self.sender = Sender(claim, kit, ttl_s)
        self.stopping = False
        self._kit = kit
        self._thinker = Thinker(claim, past)

    def drive(self) -> None:
        """Until the run waits or ends."""
        try:
            while not self.stopping:
                self._step()
        except LetGo:
            pass
        except (ModelError, Refusal) as error:
            self.fail(str(error))

    def fail(self, reason: str) -> None:
        """If a write is on its way, the run goes back to the queue, to be put in doubt."""
        claim = self.claim

        def end(tx: Tx) -> None:
            lifecycle.end(tx, claim.run, Status.FAILED, reason)
            recovery.hand_back(tx, claim.run, claim.worker, crashed=False)

        with suppress(LetGo):
            claim.commit(end)

    def _step(self) -> None:
        claim = self.claim
        claim.check(claim.store)
        in_line = writes.of_run(claim.store, claim.run.id)
        claim.catch_up()  # Second, or a write that a person settles just now would look like a new call.
        if in_line:
            self.sender.advance(in_line[0], in_line[1:])
        elif asked := [call for call in claim.calls if not call.closed]:
            self._act(self._kit(), asked)
        else:
            self._thinker.think(self._kit())

    def _act(self, kit: Kit, calls: Sequence[Call]) -> None:
        """Reads go now and together. The rest are put to people together."""
        reads: list[Callable[[], None]] = []
        gated: list[tuple[Call, Pick]] = []
        for call in calls:
            try:
                if call.name in BUILT_IN:
                    self._report(
                        kit, call, Result(BUILT_IN[call.name](self.claim, kit, self.claim.arguments(call)))
                    )
                    continue
                pick = kit.toolbox.pick(call.name, self.claim.arguments(call))
                if pick.tool.writes or pick.demand().approvals:
                    gated.append((call, pick))
                else:
                    reads.append(partial(self._read, kit, call, pick, kit.prepare(self.claim.run, pick)))
            except Refusal as refusal:
                self._refuse(kit, call, refusal)
        _together(reads)
        if planned := [write for call, pick in gated if (write := self._plan(kit, call, pick))]:
            self.sender.queue(planned)

    def _read(self, kit: Kit, call: Call, pick: Pick, request: Request) -> None:
        started = time.monotonic()
        result = kit.send(self.claim.run, pick, request, f"{self.claim.run.id}.{call.id}")
        self._report(kit, call, result, time.monotonic() - started)

    def _plan(self, kit: Kit, call: Call, pick: Pick) -> Write | None:
        try:
            return gate.plan(self.claim, kit, call, pick)
        except Refusal as refusal:
            self._refuse(kit, call, refusal)
            return None

    def _refuse(self, kit: Kit, call: Call, refusal: Refusal) -> None:
        code = "invalid_arguments" if refusal.code == Refusal.code else refusal.code
        self._report(kit, call, Result.failure(code, refusal.message))

    def _report(self, kit: Kit, call: Call, result: Result, took_s: float = 0) -> None:
        self.claim.commit(
            lambda tx: report(tx, self.claim.run, call.id, call.name, result, kit.budget, took_s)
        )


def _together(tasks: Sequence[Callable[[], None]]) -> None:
    if len(tasks) < 2:
        for task in tasks:
            task()
        return

    def attempt(task: Callable[[], None]) -> None:
        with suppress(LetGo):  # The loop notices at its next step.
            task()

    pool = Pool(CONCURRENT_READS)
    try:
        joinall([pool.spawn(attempt, task) for task in tasks], raise_error=True)
    finally:
        pool.kill()
