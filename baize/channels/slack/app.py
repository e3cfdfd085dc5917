"""What Slack sends. It waits 3 s for the answer, so nothing here calls Slack or a model."""

from typing import TypeVar
from urllib.parse import parse_qs

from pydantic import BaseModel, ValidationError

from baize import jsontext
from baize.channels.chat import links
from baize.channels.chat.links import Identity, Invitation
from baize.channels.chat.reception import Heard, Reception
from baize.channels.chat.settings import SLACK, SlackSettings
from baize.channels.schemes import Headers, Scheme
from baize.channels.slack import text
from baize.channels.slack.voice import Place, Voice
from baize.errors import Conflict, Forbidden, Invalid, NotFound
from baize.runs import approvals
from baize.runs.decisions import Choice, Decision, Decisions
from baize.store.database import Tx

SCHEME = Scheme(
    "X-Slack-Signature", "v0=", signed="v0:{timestamp}:{body}", timestamp_header="X-Slack-Request-Timestamp"
)
SPOKEN = (None, "file_share", "thread_broadcast", "me_message")  # Other subtypes are edits, joins and bots.

M = TypeVar("M", bound=BaseModel)


class Member(BaseModel):
    user_id: str | None = None


class Envelope(BaseModel):
    type: str
    challenge: str | None = None
    event: dict[str, object] = {}
    authorizations: list[Member] = []


class Said(BaseModel):
    type: str
    subtype: str | None = None
    channel: str
    channel_type: str | None = None
    user: str | None = None
    bot_id: str | None = None
    text: str = ""
    ts: str
    thread_ts: str | None = None
    files: list[object] = []
    edited: object = None  # An edit of a mention comes as a mention again, with no subtype.


class Clicker(BaseModel):
    id: str
    username: str = ""


class Container(BaseModel):
    channel_id: str = ""
    message_ts: str = ""
    thread_ts: str | None = None


class Action(BaseModel):
    action_id: str = ""
    value: str = ""


class Interaction(BaseModel):
    type: str
    user: Clicker
    container: Container = Container()
    actions: list[Action] = []


class SlackApp:
    def __init__(self, settings: SlackSettings, reception: Reception, decisions: Decisions) -> None:
        self.settings = settings
        self.voice = Voice(settings, reception.store, reception.public_url)
        self._reception = reception
        self._store = reception.store
        self._decisions = decisions

    def event(self, headers: Headers, body: bytes) -> str | None:
        """Returns the challenge, when Slack verifies the URL."""
        SCHEME.verify([self.settings.signing_secret], headers, body)
        envelope = _parsed(Envelope, body)
        if envelope.type == "url_verification":
            return envelope.challenge
        if envelope.type == "event_callback" and envelope.event.get("type") in ("app_mention", "message"):
            bot = next((one.user_id for one in envelope.authorizations), None)
            self._hear(_parsed(Said, envelope.event), bot)
        return None

    def interaction(self, headers: Headers, body: bytes) -> None:
        SCHEME.verify([self.settings.signing_secret], headers, body)
        form = parse_qs(body.decode(errors="replace"))
        if "ssl_check" in form:
            return
        click = _parsed(Interaction, form.get("payload", [""])[0].encode())
        for action in click.actions if click.type == "block_actions" else ():
            if action.action_id in (Choice.APPROVE, Choice.REJECT):
                self._decide(click, Decision(decision=Choice(action.action_id), approval_id=action.value))

    def _hear(self, said: Said, bot: str | None) -> None:
        direct = said.channel_type == "im"
        if not (direct or said.type == "app_mention") or said.subtype not in SPOKEN:
            return
        if said.edited or said.bot_id or not said.user or said.user in (bot, "USLACKBOT"):
            return
        thread, words = said.thread_ts or said.ts, text.heard(said.text, bot)
        if words and said.files:
            words += "\n\n[The message has files attached, which you cannot see.]"
        # Slack shows a private message in a thread only once that thread exists.
        private = Place(said.channel, said.thread_ts, None if direct else said.user)
        heard = Heard(
            Identity(SLACK, "", said.user),
            "",
            words,
            (said.channel, thread),
            f"{said.channel}:{said.ts}",  # Not the event's id: one message can come as several events.
            {"channel": said.channel, "thread": thread},
        )
        self._reception.receive(self.settings, heard, lambda tx, notice: self.voice.tell(tx, private, notice))

    def _decide(self, click: Interaction, decision: Decision) -> None:
        identity, where = Identity(SLACK, "", click.user.id), click.container

        def tell(tx: Tx, notice: str) -> None:
            self.voice.tell(tx, Place(where.channel_id, where.thread_ts, click.user.id), notice)

        if not (user := links.user_of(self._store, identity)):
            with self._store.write() as tx:
                self._reception.invite(tx, Invitation(identity, click.user.username[:80]), tell)
            return
        try:
            approval = approvals.get(self._store, str(decision.approval_id))
            with self._store.write() as tx:
                self.voice.adopt(tx, approval, where.channel_id, where.message_ts)
            self._decisions.decide(approval.run_id, decision, user)
        except (Conflict, Forbidden, Invalid, NotFound) as refusal:
            with self._store.write() as tx:
                tell(tx, refusal.message)


def _parsed(model: type[M], given: bytes | dict[str, object]) -> M:
    try:
        return model.model_validate(jsontext.receive(given) if isinstance(given, bytes) else given)
    except ValidationError as error:
        raise Invalid.of(error, "Slack's payload") from None
    except ValueError as error:
        raise Invalid(f"Slack's payload is not JSON: {error}.") from None
