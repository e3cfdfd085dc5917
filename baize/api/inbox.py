from dataclasses import dataclass
from typing import Literal

from flask import Response, request

from baize import jsontext
from baize.access.roles import May
from baize.api.tools import Slice
from baize.channels.inbox import history
from baize.channels.inbox.history import Outcome, RecentDelivery
from baize.store.pages import Page
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes, raw_body

MAX_DELIVERY_BYTES = 2 * 1024 * 1024
routes = Routes()


class DeliveryQuery(Paging):
    outcome: Outcome | None = None


@dataclass
class Delivered:
    delivery_id: str
    run_id: str
    conversation_id: str
    status: Literal["accepted"] = "accepted"


@dataclass
class InboxChannelView:
    id: str
    agent_id: str
    scheme: str
    url: str
    rate_per_minute: int


@routes("POST /v0/inbox/<channel>", None, status=202, max_bytes=MAX_DELIVERY_BYTES)
def deliver(parts: Parts, channel: str) -> Delivered | Response:
    """Deliver a signed webhook.

    In the scheme `baize` the body is `{input, idempotency_key?, external_id?, metadata?}`, sent with
    `X-Baize-Inbox-Timestamp` and `X-Baize-Inbox-Signature`. A repeat gets 200 and the first answer again.
    A ping or a filtered delivery gets 200 `{status: "ignored", reason}`.
    """
    receipt = parts.inbox.receive(channel, request.headers, raw_body)
    ids = receipt.accepted
    answer = (
        Delivered(ids.delivery_id, ids.run_id, ids.conversation_id)
        if ids
        else {"status": "ignored", "reason": receipt.reason}
    )
    status = 202 if receipt.outcome is Outcome.ACCEPTED else 200
    return Response(jsontext.encode(answer), status, content_type="application/json")


@routes("GET /v0/inbox", May.SEE_ALL)
def index(parts: Parts, query: Slice) -> Page[InboxChannelView]:
    """List the inbox's channels."""
    views = [
        InboxChannelView(one.id, one.agent_id, one.scheme, parts.public_url + one.path, one.rate_per_minute)
        for one in parts.inbox.all()
    ]
    return Page(*query.of(views))


@routes("GET /v0/inbox/<channel>/deliveries", May.SEE_ALL)
def deliveries(parts: Parts, channel: str, query: DeliveryQuery) -> Page[RecentDelivery]:
    """List a channel's recent deliveries, newest first, with the reason for each that started nothing."""
    return history.recent(parts.store, parts.inbox.get(channel).id, query.outcome, query.limit, query.cursor)
