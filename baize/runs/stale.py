"""Whether a record is still what its approvers saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from baize import jsontext
from baize.runs import card, writes
from baize.runs.card import Concern, Note
from baize.runs.kit import Kit
from baize.runs.run import Run
from baize.runs.sight import Change, Sight
from baize.runs.writes import Plan, State, Write
from baize.store.database import Tx
from baize.tools.toolbox import Pick

CHANGED = Note(Concern.STALE, "The record changed after the last decision, so nothing was sent.")
NOT_RESENT = Note(Concern.STALE, "The record changed after the last decision, so this was not sent again.")


def check(kit: Kit, run: Run, write: Write, pick: Pick) -> Write:
    """Reads the record again. If it is stale, the write comes back waiting, with the difference."""
    plan, seen = write.plan, write.plan.sight
    if not seen or not plan.voters:
        return write
    fresh = seen.look(kit, run)
    now = seen.after(fresh.content, fresh.is_error)
    if not _is_stale(pick, plan, seen, now):
        if write.attempts:  # It goes again as it first went.
            return write
        return replace(write, plan=replace(plan, if_match=_if_match(kit, pick, seen, fresh.etag)))
    notes = [note for note in plan.card.notes if note.concern not in (Concern.STALE, Concern.UNREADABLE)]
    if not now.failure:
        notes.insert(0, NOT_RESENT if write.attempts else CHANGED)
        plan = replace(plan, repeats=plan.repeats + 1, record_now=fresh.content if write.attempts else None)
    shown = card.refreshed(replace(plan.card, notes=notes), pick, seen, now)
    again = replace(plan, card=shown, sight=now, voters=())
    return replace(write, state=State.DOUBT if write.attempts else State.HELD, plan=again)


@dataclass(frozen=True, slots=True)
class OwnChange:
    """What one write of a run does to the record of later ones, which therefore is not stale."""

    call_ids: list[str]
    before: Sight
    changes: Sequence[Change] = ()

    def measured(self, kit: Kit, run: Run) -> "OwnChange":
        fresh = self.before.look(kit, run)
        return replace(self, changes=self.before.drift(self.before.after(fresh.content, fresh.is_error)))

    def excuse(self, tx: Tx, run: Run) -> None:
        for other in writes.of_run(tx, run.id):
            sight = other.plan.sight
            # An edit may have pointed it at another record meanwhile.
            if other.call_id in self.call_ids and sight and sight.arguments == self.before.arguments:
                writes.save(
                    tx, run, replace(other, plan=replace(other.plan, sight=sight.absorbing(self.changes)))
                )


def neighbours(kit: Kit, run: Run, write: Write, later: Sequence[Write]) -> list[OwnChange]:
    """The records of later writes that this one may touch, as they are before it."""
    found: dict[str, OwnChange] = {}
    for other in later:
        sight = other.plan.sight
        if (
            sight
            and sight.fields is not None
            and _overlap(write.plan.card.resource, other.plan.card.resource)
        ):
            if (read := jsontext.dumps((sight.tool, sight.arguments))) not in found:
                fresh = sight.look(kit, run)
                found[read] = OwnChange([], sight.after(fresh.content, fresh.is_error))
            found[read].call_ids.append(other.call_id)
    return [change for change in found.values() if not change.before.failure]


def _is_stale(pick: Pick, plan: Plan, seen: Sight, now: Sight) -> bool:
    if now.failure:
        return not seen.failure  # The approver knew, or did not.
    if seen.fields is None:
        return True  # Someone has created what was not there.
    drift = seen.drift(now, pick.tool.policy.volatile)
    if not plan.repeats and not all(seen.is_traffic(change.field) for change in drift):
        return True
    paths = [path for _, path, _ in card.written(pick, plan.arguments, now) if path]
    return any(_within(change.field, path, ".") for change in drift for path in paths)


def _if_match(kit: Kit, pick: Pick, sight: Sight, etag: str | None) -> str | None:
    """An ETag belongs to one URL, so that of a parent or of a filtered view would never match."""
    if not (etag and etag.startswith('"') and pick.link and pick.resource == pick.target):
        return None
    return etag if kit.toolbox.unpinned(sight.arguments).keys() <= pick.link.arguments.keys() else None


def _overlap(one: str | None, other: str | None) -> bool:
    return bool(one and other and _within(one, other, "/"))


def _within(one: str, other: str, step: str) -> bool:
    return (one + step).startswith(other + step) or (other + step).startswith(one + step)
