"""What the configuration file says about messengers."""

import re
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from baize.channels.outbox.settings import Retrying, Url
from baize.outbound.tls import Tls
from baize.runs.settings import Id

SLACK = "slack"

Secret = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class MessengerSettings(Retrying):
    agent_id: Id = Field(description="The agent that people talk to.")
    rate_per_minute: int = Field(60, ge=1, description="Runs that one person may start.")


class AdapterSettings(MessengerSettings):
    id: Id = Field(description="Part of its URL, /v0/channels/ID/inbound.")
    secret: Secret = Field(repr=False, description="Signs both directions.")
    previous_secret: str | None = Field(None, repr=False, description="Also accepted, during a rotation.")
    outbound_url: Url = Field(repr=False, description="Gets a POST for each reply and notice.")
    tls: Tls | None = Field(None, description="A private authority, or a client certificate.")

    @field_validator("id")
    @classmethod
    def _is_free(cls, value: str) -> str:
        if value.lower() == SLACK:
            raise ValueError("that name is kept for the Slack app, which the key `slack` configures")
        return value


class SlackSettings(MessengerSettings):
    bot_token: Secret = Field(repr=False, description="The Bot User OAuth Token.")
    signing_secret: Secret = Field(repr=False, description="From the app's Basic Information.")
    approvals_channel: str | None = Field(None, description="Gets the approvals of runs from elsewhere.")
    remind_before_s: float = Field(3600, ge=0, description="Before an approval expires. 0: no reminder.")
    api_url: Url = Field("https://slack.com/api/", description="Where the Web API is.")

    @field_validator("bot_token")
    @classmethod
    def _is_a_bots(cls, value: str) -> str:
        if not re.fullmatch(r"xoxb-[!-~]+", value):
            raise ValueError("use the Bot User OAuth Token, which starts with xoxb-")
        return value

    @field_validator("approvals_channel")
    @classmethod
    def _is_an_id(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(r"[CG][A-Z0-9]+", value):
            raise ValueError("write the channel's ID, such as C0123ABCD. It is in the channel's details")
        return value or None
