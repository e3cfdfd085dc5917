"""What Baize says in Slack: replies, notices, and approvals that it keeps up to date."""

from collections.abc import Iterator
from dataclasses import dataclass

from baize import jsontext
from baize.channels.chat import origins
from baize.channels.chat.settings import SLACK, SlackSettings
from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import Delivery, Parcel
from baize.channels.outbox.destination import Failure
from baize.channels.slack import card, text
from baize.channels.slack.client import Client
from baize.channels.slack.text import Message
from baize.runs import approvals
from baize.runs.approvals import Approval
from baize.runs.run import Run, Status, load
from baize.store.database import Store, Tx
from baize.store.events import Event


@dataclass(frozen=True, slots=True)
class Place:
    channel: str
    thread: str | None = None
    only_for: str | None = None  # The one member who sees it.


class Voice:
    name = SLACK

    def __init__(self, settings: SlackSettings, store: Store, public_url: str) -> None:
        self.settings = settings
        self._store = store
        self._console = f"{public_url}/ui"
        self._client = Client(settings)

    def tell(self, tx: Tx, place: Place, notice: str) -> None:
        line = f"notice:{place.channel}:{place.only_for}"
        deliveries.add(tx, SLACK, _parcel(line, "notice", None, place, message=text.notice(notice)))

    def adopt(self, tx: Tx, approval: Approval, channel: str, ts: str) -> None:
        """Keeps a message that was clicked up to date, even if a crash lost the record of posting it."""
        unknown = tx.execute(
            "INSERT OR IGNORE INTO slack_cards VALUES (?, ?, ?, '')", approval.id, channel, ts
        )
        if unknown or not approval.pending:
            run = load(tx, approval.run_id)
            deliveries.add(tx, SLACK, _parcel(run.conversation_id, "approvals", run.id, None))

    def wants(self, event: Event) -> bool:
        return bool(event.ends) or event.type.startswith("hitl.")

    def parcels(self, run: Run, event: Event) -> Iterator[Parcel]:
        address, elsewhere = origins.address_of(self._store, run, SLACK), self.settings.approvals_channel
        place = Place(**address) if address else Place(elsewhere) if elsewhere else None
        # With no place to post, the messages that are out there are still kept up to date.
        shown = "approvals" if place else "approvals JOIN slack_cards ON approval_id = id"
        if self._store.one(f"SELECT 1 FROM {shown} WHERE run_id = ? LIMIT 1", run.id):
            yield _parcel(run.conversation_id, "approvals", run.id, place)
        if address and event.ends:
            said, url = origins.ending(run), f"{self._console}/runs/{run.id}"
            for message in text.reply(said, url) if event.ends == Status.SUCCEEDED else [text.notice(said)]:
                yield _parcel(run.conversation_id, "reply", run.id, place, message=message)

    def send(self, delivery: Delivery) -> None:
        job = jsontext.loads(delivery.body)
        place = job["place"] and Place(**job["place"])
        if delivery.kind == "approvals":
            self._show_all(load(self._store, str(delivery.run_id)), place)
        elif delivery.kind == "reminder":
            if (approval := approvals.get(self._store, job["approval_id"])).pending:
                reminder = text.notice(card.reminder(approval, self._url(approval)))
                self._client.post(reminder, place.channel, place.thread)
        elif place.only_for:
            self._client.whisper(Message(**job["message"]), place.channel, place.thread, place.only_for)
        else:
            self._client.post(Message(**job["message"]), place.channel, place.thread)

    def _show_all(self, run: Run, place: Place | None) -> None:
        """A message that Slack will never take or change does not keep the others back."""
        refused = None
        for approval in approvals.of_run(self._store, run.id):
            try:
                self._show(approval, run, place)
            except Failure as failure:
                if not failure.permanent:
                    raise
                refused = failure
        if refused:
            raise refused

    def _show(self, approval: Approval, run: Run, place: Place | None) -> None:
        """Works from the approval as it is now, so that a late or repeated delivery shows nothing old."""
        state = jsontext.dumps((approval.state, approval.votes))
        posted = self._store.all(
            "SELECT channel, ts, shown FROM slack_cards WHERE approval_id = ?", approval.id
        )
        if place and approval.pending and not posted:
            message = card.message(approval, run, self._url(approval))
            channel, ts = self._client.post(message, place.channel, place.thread)
            with self._store.write() as tx:
                _record(tx, approval, channel, ts, state)
                self._plan_reminder(tx, approval, Place(channel, place.thread or ts))
        for channel, ts, shown in posted:
            if shown != state:
                self._client.update(card.message(approval, run, self._url(approval)), channel, ts)
                with self._store.write() as tx:
                    _record(tx, approval, channel, ts, state)
                    if not approval.pending:
                        deliveries.withdraw(tx, SLACK, approval.id)

    def _plan_reminder(self, tx: Tx, approval: Approval, place: Place) -> None:
        if approval.expires_at and self.settings.remind_before_s:
            lead_s = min(self.settings.remind_before_s, (approval.expires_at - approval.created_at) / 2)
            parcel = _parcel(approval.id, "reminder", approval.run_id, place, approval_id=approval.id)
            deliveries.add(tx, SLACK, parcel, not_before=approval.expires_at - lead_s)

    def _url(self, approval: Approval) -> str:
        return f"{self._console}/approvals/{approval.id}"


def _record(tx: Tx, approval: Approval, channel: str, ts: str, shown: str) -> None:
    tx.execute("INSERT OR REPLACE INTO slack_cards VALUES (?, ?, ?, ?)", approval.id, channel, ts, shown)


def _parcel(line: str, kind: str, run_id: str | None, place: Place | None, **job: object) -> Parcel:
    return Parcel(line, kind, run_id, jsontext.dumps({"place": place, **job}))
