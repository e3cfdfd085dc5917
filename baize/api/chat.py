from dataclasses import asdict

from flask import Response, request

from baize import jsontext
from baize.access.roles import May, User
from baize.channels.chat.links import ChatLink
from baize.channels.chat.reception import Outcome, Receipt
from baize.channels.chat.service import Messenger, NewLink
from baize.store.pages import Page
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes, raw_body

routes = Routes()


@routes("POST /v0/channels/<name>/inbound", None, status=202)
def inbound(parts: Parts, name: str) -> Receipt | Response:
    """Pass on a person's message from a chat adapter.

    The body is `{event: "message", account, peer: {id, name}, text, idempotency_key?, context_token?}`, sent
    with `X-Baize-Channel-Timestamp` and `X-Baize-Channel-Signature`. What starts no run gets 200.
    """
    receipt = parts.chat.adapter(name).receive(request.headers, raw_body())
    answer = {key: value for key, value in asdict(receipt).items() if value}
    status = 202 if receipt.status is Outcome.ACCEPTED else 200
    return Response(jsontext.encode(answer), status, content_type="application/json")


@routes("POST /v0/slack/events", None)
def slack_event(parts: Parts) -> Response:
    """The request URL of the Slack app's event subscriptions."""
    return Response(parts.chat.slack().event(request.headers, raw_body()), content_type="text/plain")


@routes("POST /v0/slack/interactions", None)
def slack_interaction(parts: Parts) -> Response:
    """The request URL of the Slack app's buttons."""
    parts.chat.slack().interaction(request.headers, raw_body())
    return Response(content_type="text/plain")


@routes("GET /v0/chat/channels", May.SEE_ALL)
def channels(parts: Parts) -> Page[Messenger]:
    """List Slack and the chat adapters."""
    return Page(parts.chat.messengers, None)


@routes("GET /v0/chat/links", May.ENTER)
def links(parts: Parts, user: User, query: Paging) -> Page[ChatLink]:
    """List the chat identities that are linked to you, or for an admin to anyone."""
    return parts.chat.links.search(user, query.limit, query.cursor)


@routes("POST /v0/chat/links", May.CONFIGURE, status=201)
def link(parts: Parts, user: User, body: NewLink) -> ChatLink:
    """Link a chat identity to a user, whose role it then has."""
    return parts.chat.link(body, user.name)


@routes("DELETE /v0/chat/links/<id>", May.ENTER)
def unlink(parts: Parts, user: User, id: str) -> None:
    """Remove a link of yours, or as an admin anyone's."""
    parts.chat.links.remove(id, user)
