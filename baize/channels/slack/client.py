"""Slack's Web API, with its errors told apart into those that pass and those that stay."""

import ssl
from functools import cached_property
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from baize.channels.chat.settings import SlackSettings
from baize.channels.outbox.destination import Failure
from baize.channels.slack.text import Message
from baize.outbound.failures import reason

PASSING = (
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)
ADVICE = {
    "not_in_channel": "Invite the app to the channel.",
    "channel_not_found": "Check the channel's ID, and invite the app to it.",
    "invalid_auth": "Check slack.bot_token.",
    "token_revoked": "Install the app again, and set slack.bot_token.",
    "missing_scope": "Give the app the scopes of the manifest, and install it again.",
}


class Client:
    def __init__(self, settings: SlackSettings) -> None:
        self._settings = settings

    def post(self, message: Message, channel: str, thread: str | None) -> tuple[str, str]:
        """The channel and `ts` that name the new message."""
        answer = self._call(
            "chat.postMessage", message, channel, thread_ts=thread, unfurl_links=False, unfurl_media=False
        )
        return answer["channel"], answer["ts"]

    def whisper(self, message: Message, channel: str, thread: str | None, user: str) -> None:
        self._call("chat.postEphemeral", message, channel, thread_ts=thread, user=user)

    def update(self, message: Message, channel: str, ts: str) -> None:
        """A message that someone has deleted needs no update."""
        self._call("chat.update", message, channel, harmless="message_not_found", ts=ts)

    @cached_property
    def _web(self) -> WebClient:
        settings = self._settings
        # The outbox does the retrying. Without a context, each call would load the authorities again.
        return WebClient(
            settings.bot_token,
            settings.api_url,
            max(round(settings.timeout_s), 1),
            ssl.create_default_context(),
            retry_handlers=[],
        )

    def _call(self, method: str, message: Message, channel: str, harmless: str = "", **more: object) -> Any:
        body = {"channel": channel, "text": message.text, "blocks": message.blocks, "parse": "none"}
        try:
            return self._web.api_call(method, json=body | {k: v for k, v in more.items() if v is not None})
        except SlackApiError as error:
            answer = error.response
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", None)
            why = reason(cause if isinstance(cause, OSError) else error)
            raise Failure(f"Slack did not answer: {why}.") from None
        if answer.status_code != 200:
            raise Failure.of_status(answer.status_code, answer.headers.get("Retry-After"))
        code = str(answer.get("error"))
        if code == harmless:
            return None
        if not code.isidentifier():
            raise Failure("The answer is not Slack's. Check slack.api_url and any proxy.")
        raise Failure(f"Slack says {code}. {ADVICE.get(code, '')}".strip(), permanent=code not in PASSING)
