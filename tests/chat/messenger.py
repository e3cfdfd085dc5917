"""A chat adapter, written from the protocol alone."""

import hmac
import json
import time
import uuid

import requests

from tests.harness import Server
from tests.stub import eventually

SECRET = "adapter-secret"


def signature(timestamp, body, secret=SECRET):
    return "v1=" + hmac.new(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()


def link(baize, channel, peer, user, **more):
    return baize.post("/v0/chat/links", {"channel": channel, "peer": peer, "user": user, **more}, 201)


class Messenger(Server):
    def settings(self, **more):
        return {"id": "bridge", "agent_id": "agent", "secret": SECRET, "outbound_url": self.url} | more

    def usual(self, seen):
        return {}

    def send(self, baize, body, secret=SECRET, timestamp=None, channel="bridge"):
        data, at = (
            body if isinstance(body, bytes) else json.dumps(body).encode(),
            timestamp or int(time.time()),
        )
        headers = {
            "X-Baize-Channel-Timestamp": str(at),
            "X-Baize-Channel-Signature": signature(at, data, secret),
        }
        return requests.post(f"{baize.url}/v0/channels/{channel}/inbound", data, headers=headers, timeout=60)

    def say(self, baize, peer, text, **more):
        message = {"event": "message", "account": "bot", "peer": {"id": peer, "name": "Ann"}, "text": text}
        return self.send(baize, message | {"idempotency_key": uuid.uuid4().hex} | more)

    def to(self, peer, count):
        """The messages for this person, once there are that many. Each must be signed."""

        def arrived():
            found = [seen for seen in self.seen if seen.json["peer"]["id"] == peer]
            return found if len(found) >= count else None

        for seen in (found := eventually(arrived)):
            at = seen.headers["X-Baize-Channel-Timestamp"]
            assert seen.headers["X-Baize-Channel-Signature"] == signature(at, seen.body)
        return [seen.json for seen in found]
