"""A stand-in for Slack: the Web API methods that Baize calls, and the events and clicks that Slack sends.

It follows docs.slack.dev and the models of slack_sdk. It has never been compared with a real workspace.
"""

import json
import re
import threading
import time
from itertools import count
from urllib.parse import urlencode

import requests
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from tests.harness import Server
from tests.stub import Answer, eventually

TOKEN, SECRET, BOT = "xoxb-stand-in", "slack-signing-secret", "UBOT"
PARTS = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
SERIAL = count(1)


def new_ts():
    return f"1700000000.{next(SERIAL):06d}"


def elements(message):
    rich = [block for block in message["blocks"] if block["type"] == "rich_text"]
    return [element for block in rich for part in block["elements"] for element in part["elements"]]


def shown(message):
    """What a reader sees, with an address in place of each link."""
    parts = message["blocks"][0]["elements"]
    return "\n".join("".join(one.get("url") or one["text"] for one in part["elements"]) for part in parts)


def buttons(message):
    rows = [block for block in message["blocks"] if block["type"] == "actions"]
    return {button["text"]["text"]: button for row in rows for button in row["elements"]}


def fault(body):
    """The error with which Slack refuses this message, if any."""
    blocks = body["blocks"]
    if len(body["text"]) > 4000:
        return "msg_too_long"
    if len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) > 12_000:
        return "msg_blocks_too_long"
    for block in Block.parse_all(blocks):
        block.validate_json()
    parts = [part for block in blocks if block["type"] == "rich_text" for part in block["elements"]]
    hollow = not parts or any(part["type"] not in PARTS or not part["elements"] for part in parts)
    if hollow or len(blocks) > 50 or not all(one.get("text") or one.get("url") for one in elements(body)):
        return "invalid_blocks"


def pings(body):
    """Whether anyone would be notified, by an element or by parsed text."""
    parsed = re.search("<[!@#]", body["text"]) or body.get("parse") != "none" or body.get("link_names")
    other = any(block["type"] not in ("rich_text", "actions") for block in body["blocks"])
    return bool(parsed or other or any(one["type"] not in ("text", "link") for one in elements(body)))


class Slack(Server):
    def __init__(self):
        self.messages, self.mistakes, self.lock = [], [], threading.Lock()
        super().__init__()

    def settings(self, **more):
        return {"agent_id": "agent", "bot_token": TOKEN, "signing_secret": SECRET, "api_url": self.url} | more

    def usual(self, seen):
        body, method = seen.json, seen.path.strip("/")
        if seen.headers["Authorization"] != f"Bearer {TOKEN}":
            return {"ok": False, "error": "invalid_auth"}
        unfurls = method == "chat.postMessage" and (body.get("unfurl_links"), body.get("unfurl_media")) != (
            False,
            False,
        )
        if (error := fault(body)) or pings(body) or unfurls:
            self.mistakes.append((error, body))
            return {"ok": False, "error": error or "would_ping_or_unfurl"}
        with self.lock:
            if method == "chat.update":
                for message in self.messages:
                    if (message["channel"], message["ts"]) == (body["channel"], body["ts"]):
                        message.update(text=body["text"], blocks=body["blocks"])
                        return {"ok": True, "channel": body["channel"], "ts": body["ts"]}
                return {"ok": False, "error": "message_not_found"}
            self.messages.append(message := body | {"ts": new_ts()})
        if method == "chat.postEphemeral":
            return {"ok": True, "message_ts": message["ts"]}
        return {"ok": True, "channel": body["channel"], "ts": message["ts"]}

    @staticmethod
    def rate_limited(seconds):
        return Answer({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": seconds})

    def within(self, channel):
        return [message for message in self.messages if message["channel"] == channel]

    def await_message(self, channel, text):
        return eventually(lambda: next((one for one in self.within(channel) if text in shown(one)), None))


class Workspace:
    """Slack's side of one server. Each request fails unless it is answered within 3 s."""

    def __init__(self, baize):
        self.baize = baize

    def send(self, path, body, headers, secret=SECRET, age_s=0):
        now = str(int(time.time() - age_s))
        signature = SignatureVerifier(secret).generate_signature(timestamp=now, body=body)
        signed = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
        return requests.post(
            f"{self.baize.url}/v0/slack/{path}", body.encode(), headers=headers | signed, timeout=3
        )

    def event(self, event, headers=None):
        envelope = {
            "type": "event_callback",
            "team_id": "T1",
            "event_id": f"Ev{event['type']}{event.get('ts')}",
            "event": event,
            "authorizations": [{"team_id": "T1", "user_id": BOT, "is_bot": True}],
        }
        return self.send(
            "events", json.dumps(envelope), {"Content-Type": "application/json"} | (headers or {})
        )

    def deliver(self, event):
        """As Slack does, with up to three retries, though without its minutes between them."""
        retry = {}
        for attempt in range(1, 5):
            try:
                if self.event(event, retry).ok:
                    return event
                why = "http_error"
            except requests.Timeout:
                why = "http_timeout"
            retry = {"X-Slack-Retry-Num": str(attempt), "X-Slack-Retry-Reason": why}
        raise AssertionError(f"Slack gave up: {retry}")

    def mention(self, user, channel, text, **more):
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        event = {"type": "app_mention", "user": user, "channel": channel, "text": f"<@{BOT}> {text}"}
        return self.deliver(event | {"ts": new_ts()} | more)

    def direct(self, user, channel, text, **more):
        event = {"type": "message", "channel_type": "im", "user": user, "channel": channel, "text": text}
        return self.deliver(event | {"ts": new_ts()} | more)

    def click(self, user, message, button):
        container = {"type": "message", "channel_id": message["channel"], "message_ts": message["ts"]}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": user.lower(), "team_id": "T1"},
            "container": container | {key: message[key] for key in ("thread_ts",) if key in message},
            "actions": [button | {"block_id": "b", "action_ts": new_ts()}],
        }
        form = urlencode({"payload": json.dumps(payload)})
        answer = self.send("interactions", form, {"Content-Type": "application/x-www-form-urlencoded"})
        assert (answer.status_code, answer.text) == (200, "")
