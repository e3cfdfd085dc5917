"""One turn of the model: what it is shown, and the record of what it said."""

import time
from contextlib import suppress
from dataclasses import asdict

from baize import jsontext
from baize.errors import Refusal, Unavailable
from baize.jsontext import Json
from baize.model.client import AskedCall, ContextOverflow, Reply
from baize.runs import compaction, lifecycle, setup, transcript
from baize.runs.builtins import BUILT_IN
from baize.runs.journal import Claim, LetGo, Turn, call_id, report
from baize.runs.kit import Kit
from baize.runs.run import Status
from baize.runs.setup import Setup
from baize.runs.transcript import Past
from baize.store import events
from baize.store.database import Tx
from baize.tools.contract import Effect, Result

MOST_CALLS = 100  # In one turn.
DRAFT_EVERY_S = 0.4
SQUEEZES = 3


class Thinker:
    def __init__(self, claim: Claim, past: Past | None) -> None:
        self._claim = claim
        self._past = past
        self._opening: tuple[Kit, list[str]] | None = None
        self._drafted_at = 0.0

    def think(self, kit: Kit) -> None:
        """Logs all the turn's calls, or ends the run with its reply. Raises ModelError."""
        claim, run = self._claim, self._claim.run
        given, reply = self._ask(kit)
        turn = len(claim.turns) + 1
        calls = reply.calls if turn <= kit.agent.max_steps else ()
        message = reply.message if calls else {k: v for k, v in reply.message.items() if k != "tool_calls"}
        logged = [_describe(kit, call_id(run.n, turn, at), turn, call) for at, call in enumerate(calls)]

        def record(tx: Tx) -> Turn:
            stored = Turn(setup.save(tx, given), message)
            tx.execute(
                "INSERT INTO turns VALUES (?, ?, ?, ?)", run.n, turn, stored.setup, jsontext.dumps(message)
            )
            tokens = reply.usage.total_tokens if reply.usage else 0
            tx.execute("UPDATE runs SET crashes = 0, tokens = tokens + ? WHERE n = ?", tokens, run.n)
            if reply.thinking:
                events.append(tx, run.id, "llm.thinking", {"turn": turn, "text": reply.thinking})
            if reply.usage:
                events.append(tx, run.id, "llm.usage", {"turn": turn, **asdict(reply.usage)})
            if not calls:
                lifecycle.end(tx, run, *_ending(reply))
                return stored
            if reply.text:
                events.append(tx, run.id, "llm.note", {"turn": turn, "text": reply.text})
                tx.execute("DELETE FROM drafts WHERE run = ?", run.n)
            for data in logged:
                events.append(tx, run.id, "llm.tool_call", data)
            for at, (data, call) in enumerate(zip(logged, calls, strict=True)):
                if problem := call.problem or (
                    at >= MOST_CALLS and f"Make at most {MOST_CALLS} calls a turn."
                ):
                    report(
                        tx,
                        run,
                        data["id"],
                        call.name,
                        Result.failure("invalid_arguments", problem),
                        kit.budget,
                    )
            return stored

        claim.turns.append(claim.commit(record))
        if not calls:
            raise LetGo

    def _ask(self, kit: Kit) -> tuple[Setup, Reply]:
        claim, current = self._claim, transcript.current(self._claim)
        past = self._past or transcript.past(claim.store, claim.run)
        blocks = past.then(current)
        if not self._opening or self._opening[0] is not kit:
            self._opening = kit, setup.opening_tools(kit, blocks)
        given = setup.assemble(claim, kit, self._opening[1], blocks)
        system = [{"role": "system", "content": given.system}] if given.system else []
        capacity = compaction.capacity(kit.model)
        room = max(capacity - compaction.size(system) - sum(map(len, given.definitions)), capacity // 8)
        squeezes = 0
        while True:
            if compaction.size(messages := past.messages(blocks)) > room:
                past = compaction.compact(claim, kit.model, past, blocks, room)
                messages = past.messages(blocks := past.then(current))
            self._past, self._drafted_at = past, time.monotonic()
            try:
                return given, kit.model.complete([*system, *messages], given.definitions, self._draft)
            except ContextOverflow:
                if (squeezes := squeezes + 1) > SQUEEZES:
                    raise
                room = compaction.size(messages) * 2 // 3

    def _draft(self, text: str) -> None:
        """One row that is overwritten a few times a second, for the console to show."""
        if time.monotonic() - self._drafted_at > DRAFT_EVERY_S:
            n = self._claim.run.n
            with suppress(Unavailable):
                self._claim.try_commit(
                    lambda tx: tx.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?)", n, text)
                )
            self._drafted_at = time.monotonic()


def _describe(kit: Kit, id: str, turn: int, call: AskedCall) -> Json:
    data = {"id": id, "name": call.name, "arguments": kit.masker.mask(call.arguments), "turn": turn}
    if call.name in BUILT_IN:
        return data | {"effect": Effect.READ}
    if tool := kit.toolbox.tools.get(call.name):
        data["effect"] = tool.policy.effect
    try:
        pick = kit.toolbox.pick(call.name, call.arguments)
    except Refusal:
        return data
    if pick.resource:
        data |= {"resource": pick.resource, "resource_kind": pick.resource_kind}
    if pick.tool.writes and (target := pick.target):
        data |= {"target": target, "method": pick.tool.contract.method}
    return data


def _ending(reply: Reply) -> tuple[Status, str]:
    if reply.calls and not reply.text:
        return Status.FAILED, "The model used all its steps and still asked for tools. Raise `max_steps`."
    if reply.cut and not reply.text:
        return Status.FAILED, "The model reached its output limit before it said anything."
    return Status.SUCCEEDED, reply.text + ("\n\n[Cut off at the model's output limit.]" if reply.cut else "")
