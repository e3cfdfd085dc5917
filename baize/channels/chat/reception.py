"""Takes a person's message in. Its run, any notice and the memory of it are one transaction."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from baize import jsontext
from baize.access.roles import May, User
from baize.channels import rates
from baize.channels.chat import links, origins
from baize.channels.chat.links import Identity, Invitation, Links
from baize.channels.chat.settings import MessengerSettings
from baize.errors import Forbidden, NotFound, RateLimited, TooLarge
from baize.jsontext import Json
from baize.runs.lifecycle import NewRun
from baize.runs.run import Source, Status
from baize.runs.service import Runs
from baize.store.database import Store, Tx

REMEMBER_S = 30 * 86400
NOTICES_PER_MINUTE = 60  # To all who are not linked, who thus cannot use up anyone's allowance.

Tell = Callable[[Tx, str], None]


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    IGNORED = "ignored"


@dataclass(frozen=True, slots=True)
class Heard:
    identity: Identity
    name: str
    text: str
    thread: tuple[str, ...]  # With the channel, it names the place.
    key: str  # The same for a repeat of this message.
    address: Json


@dataclass(frozen=True, slots=True)
class Receipt:
    status: Outcome
    reason: str | None = None
    run_id: str | None = None
    conversation_id: str | None = None


@dataclass(frozen=True, slots=True)
class Reception:
    store: Store
    runs: Runs
    links: Links
    public_url: str

    def receive(self, settings: MessengerSettings, heard: Heard, tell: Tell) -> Receipt:
        """`tell` queues a notice for the speaker. Raises RateLimited, and then nothing is remembered."""
        with self.store.write() as tx:
            if not _is_new(tx, jsontext.digest((heard.identity, heard.key))):
                return Receipt(Outcome.DUPLICATE)
            if not (user := links.user_of(tx, heard.identity)):
                return self._meet(tx, heard, tell)
            rates.spend(tx, f"chat:{heard.identity.channel}:{user.name}", settings.rate_per_minute)
            try:
                user.require(May.RUN)
                if not heard.text.strip():
                    tell(tx, "Say what the agent should do, in words. I cannot read files.")
                    return Receipt(Outcome.IGNORED, "The message has no text.")
                return self._start(tx, settings.agent_id, heard, user, tell)
            except (Forbidden, NotFound, TooLarge) as refusal:
                tell(tx, refusal.message)
                return Receipt(Outcome.IGNORED, refusal.message)

    def invite(self, tx: Tx, invitation: Invitation, tell: Tell) -> None:
        try:
            rates.spend(tx, f"strangers:{invitation.identity.channel}", NOTICES_PER_MINUTE)
        except RateLimited:
            return
        tell(tx, self.links.invite(invitation))

    def _meet(self, tx: Tx, heard: Heard, tell: Tell) -> Receipt:
        if link := self.links.redeem(tx, heard.identity, heard.text):
            tell(tx, f"You are now linked to {link.user}. Send your request again.")
            return Receipt(Outcome.IGNORED, "The message linked its sender.")
        self.invite(tx, Invitation(heard.identity, heard.name), tell)
        return Receipt(Outcome.IGNORED, "The sender is not linked to a user.")

    def _start(self, tx: Tx, agent_id: str, heard: Heard, user: User, tell: Tell) -> Receipt:
        # Each speaker has a conversation of their own. A shared history would show one person's run
        # what another's account has read, and let one person's words command another's account.
        thread = jsontext.digest((heard.identity.channel, heard.thread))
        new = NewRun(
            agent_id,
            "\n\n".join(filter(None, (origins.overheard(tx, thread, user.name), heard.text))),
            Source.CHAT,
            user.owner,
            user.name,
            conversation_id=f"ch_{jsontext.digest((thread, links.id_of(tx, heard.identity)))}",
            title=heard.text,
            wait_in_line=True,
        )
        run = self.runs.enqueue(tx, new)
        origins.record(tx, run, heard.identity, thread, heard.address, heard.text)
        first = (
            "SELECT id, status FROM runs WHERE conversation_id = ? AND ended_at IS NULL ORDER BY n LIMIT 1"
        )
        ahead, status = tx.all(first, run.conversation_id)[0]
        if status == Status.WAITING_HUMAN:
            url = f"{self.public_url}/ui/runs/{ahead}"
            tell(tx, f"I will get to this once your earlier request is decided or stopped: {url}")
        return Receipt(Outcome.ACCEPTED, None, run.id, run.conversation_id)


def _is_new(tx: Tx, mark: str) -> bool:
    now = time.time()
    old = "SELECT mark FROM chat_marks WHERE at < ? LIMIT 10"
    tx.execute(f"DELETE FROM chat_marks WHERE mark IN ({old})", now - REMEMBER_S)
    return bool(tx.execute("INSERT OR IGNORE INTO chat_marks VALUES (?, ?)", mark, now))
