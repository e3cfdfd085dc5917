"""Takes a delivery in. Its run, its first event and the memory of it are one transaction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from baize import jsontext
from baize.channels import rates
from baize.channels.inbox import history, loops, repeats
from baize.channels.inbox.channel import Channel, Delivery
from baize.channels.inbox.history import Entry, Outcome, Strangers
from baize.channels.inbox.repeats import Accepted
from baize.channels.inbox.settings import InboxChannel
from baize.channels.schemes import Headers
from baize.errors import Invalid, NotFound, Refusal, Unavailable
from baize.runs.agents import Agents
from baize.runs.lifecycle import NewRun
from baize.runs.run import Source
from baize.runs.service import Runs
from baize.store import events
from baize.store.database import Store, Tx
from baize.store.stamps import new_id


@dataclass(frozen=True, slots=True)
class Receipt:
    outcome: Outcome
    accepted: Accepted | None = None  # For a repeat, the first one's ids.
    reason: str = ""


class Inbox:
    def __init__(
        self, store: Store, runs: Runs, channels: Sequence[InboxChannel], mask_keys: list[str]
    ) -> None:
        self._store = store
        self._runs = runs
        self._channels = {settings.id: Channel(settings, mask_keys) for settings in channels}
        self._strangers = Strangers(store)

    def all(self) -> list[InboxChannel]:
        return [channel.settings for channel in self._channels.values()]

    def get(self, id: str) -> InboxChannel:
        return self._channel(id).settings

    def check(self, agents: Agents) -> None:
        """Raises Invalid for a channel whose every delivery would be refused."""
        for channel in self.all():
            if not agents.find(channel.agent_id):
                known = ", ".join(agent.id for agent in agents.all()) or "none"
                raise Invalid(
                    f"inbox.{channel.id}.agent_id: there is no agent {channel.agent_id!r}. "
                    f"Add it under `agents`, or choose another (there are: {known})."
                )

    def receive(self, id: str, headers: Headers, read_body: Callable[[], bytes]) -> Receipt:
        """Returns once the outcome is on disk. Raises a Refusal."""
        channel, delivery = self._channel(id), None
        try:
            body = channel.verified(headers, read_body())
        except Refusal as refusal:
            self._strangers.count(id, refusal.message)
            raise
        try:
            delivery = channel.read(headers, body)
            with self._store.write() as tx:
                receipt = self._admit(tx, channel.settings, delivery)
                ids = (run.delivery_id, run.run_id) if (run := receipt.accepted) else (None, None)
                entry = Entry(receipt.outcome, delivery.event, delivery.title, receipt.reason, *ids)
                history.record(tx, id, entry)
            return receipt
        except Unavailable:
            raise
        except Refusal as refusal:
            about = (delivery.event, delivery.title) if delivery else ("", "")
            with suppress(Unavailable), self._store.write() as tx:
                history.record(tx, id, Entry(Outcome.REFUSED, *about, refusal.message))
            raise

    def _channel(self, id: str) -> Channel:
        if id not in self._channels:
            raise NotFound("channel", id)
        return self._channels[id]

    def _admit(self, tx: Tx, channel: InboxChannel, delivery: Delivery) -> Receipt:
        if first := repeats.original(tx, channel.id, delivery.identity):
            return Receipt(Outcome.REPEAT, first, "It was accepted before.")
        if delivery.unwanted:
            return Receipt(Outcome.FILTERED, reason=delivery.unwanted)
        rates.spend(tx, f"inbox:{channel.id}", channel.rate_per_minute)
        conversation_id = (
            f"ch_{jsontext.digest(('inbox', channel.id, delivery.key))}" if delivery.key else None
        )
        lineage = loops.trace(tx, channel, conversation_id, delivery.payload)
        new = NewRun(
            channel.agent_id,
            delivery.input,
            Source.FOLLOW_UP if lineage.suspicion else Source.INBOX,  # A follow-up has no exemptions.
            owner=f"channel:{channel.id}",
            conversation_id=conversation_id,
            title=delivery.title,
            depth=lineage.depth,
            wait_in_line=True,
        )
        run = self._runs.enqueue(tx, new)
        accepted = Accepted(new_id("dlv"), run.id, run.conversation_id)
        note = " ".join(filter(None, (lineage.suspicion, *delivery.notes)))
        facts = {
            "channel_id": channel.id,
            "delivery_id": accepted.delivery_id,
            "external_id": delivery.key[:1000],
            "metadata": delivery.metadata,
            "title": delivery.title,
            "note": note,
        }
        events.append(tx, run.id, "inbox.received", {name: fact for name, fact in facts.items() if fact})
        repeats.remember(tx, channel.id, delivery.identity, accepted)
        return Receipt(Outcome.ACCEPTED, accepted, note)
