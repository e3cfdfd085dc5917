"""The configured messengers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from baize.access.users import Users
from baize.channels.chat.adapter import Adapter
from baize.channels.chat.links import ChatLink, Identity
from baize.channels.chat.reception import Reception
from baize.channels.chat.settings import SLACK, AdapterSettings, SlackSettings
from baize.channels.outbox.destination import Destination
from baize.errors import Invalid, NotFound
from baize.runs.agents import Agents
from baize.runs.decisions import Decisions

if TYPE_CHECKING:
    from baize.channels.slack.app import SlackApp


class NewLink(BaseModel, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True):
    channel: str = Field(description="`slack`, or an adapter's id.")
    account: str = Field("", max_length=256, description="The adapter's `account`. None for Slack.")
    peer: str = Field(min_length=1, max_length=256, description="The Slack member ID, or `peer.id`.")
    user: str


@dataclass(frozen=True, slots=True)
class Messenger:
    id: str
    agent_id: str
    url: str  # Where it sends messages.


class Chat:
    def __init__(
        self,
        reception: Reception,
        decisions: Decisions,
        users: Users,
        adapters: Sequence[AdapterSettings],
        slack: SlackSettings | None,
    ) -> None:
        self.links = reception.links
        self._users = users
        self._adapters = {settings.id: Adapter(settings, reception) for settings in adapters}
        self._slack = _slack_app(slack, reception, decisions) if slack else None
        self.destinations: list[Destination] = [*self._adapters.values()]
        api = f"{reception.public_url}/v0"
        self.messengers = [
            Messenger(one.id, one.agent_id, f"{api}/channels/{one.id}/inbound") for one in adapters
        ]
        if self._slack:
            self.destinations.append(self._slack.voice)
            self.messengers.insert(0, Messenger(SLACK, self._slack.settings.agent_id, f"{api}/slack/events"))

    def check(self, agents: Agents) -> None:
        """Raises Invalid for a messenger whose every message would be refused."""
        for one in self.messengers:
            if not agents.find(one.agent_id):
                key = SLACK if one.id == SLACK else f"chat.{one.id}"
                raise Invalid(f"{key}.agent_id: there is no agent {one.agent_id!r}. Add it under `agents`.")

    def adapter(self, id: str) -> Adapter:
        if id not in self._adapters:
            raise NotFound("channel", id)
        return self._adapters[id]

    def slack(self) -> "SlackApp":
        if not self._slack:
            raise NotFound("channel", SLACK)
        return self._slack

    def link(self, new: NewLink, actor: str) -> ChatLink:
        if new.channel not in [one.id for one in self.messengers]:
            raise NotFound("channel", new.channel)
        if new.channel == SLACK and new.account:
            raise Invalid("account: leave it empty for Slack.", field="account")
        if new.channel == SLACK and not re.fullmatch(r"[UW][A-Z0-9]+", new.peer):
            raise Invalid("peer: give the member ID from the Slack profile, such as U0123ABCD.", field="peer")
        return self.links.add(Identity(new.channel, new.account, new.peer), self._users.get(new.user), actor)


def _slack_app(settings: SlackSettings, reception: Reception, decisions: Decisions) -> "SlackApp":
    if not find_spec("slack_sdk"):
        raise Invalid(
            'slack: this needs the Slack SDK. Install it with `pip install "baize-runtime[slack]"`.'
        )
    from baize.channels.slack.app import SlackApp

    return SlackApp(settings, reception, decisions)
