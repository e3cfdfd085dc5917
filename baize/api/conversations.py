from baize.access.roles import May, User
from baize.runs import conversations
from baize.runs.conversations import Conversation, Message
from baize.store.pages import Page
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


@routes("GET /v0/conversations", May.ENTER)
def index(parts: Parts, user: User, query: Paging) -> Page[Conversation]:
    """List conversations, the most recently active first."""
    return conversations.search(parts.store, user, query.limit, query.cursor)


@routes("GET /v0/conversations/<id>/messages", May.ENTER)
def messages(parts: Parts, user: User, id: str, query: Paging) -> Page[Message]:
    """List the inputs and replies of a conversation's latest runs, oldest first.

    `limit` counts runs, and `next_cursor` leads to earlier ones.
    """
    return conversations.messages(
        parts.store, conversations.get(parts.store, id, user), query.limit, query.cursor
    )
