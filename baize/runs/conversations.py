"""Conversations: the runs that share a history."""

from dataclasses import dataclass

from baize.access.roles import May, User
from baize.errors import NotFound
from baize.store.database import Reader, Row
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment

SELECT = (
    "SELECT conversations.*, agent_id, status, created_at, user"
    " FROM conversations CROSS JOIN runs ON n = last_run"
)


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    owner: str
    title: str
    agent_id: str  # This and what follows are of its latest run.
    status: str
    updated_at: Time


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
    run_id: str
    created_at: Time


def search(
    db: Reader, user: User, limit: int, cursor: str | None = None, own: bool = False
) -> Page[Conversation]:
    owner = user.owner if own or not user.may(May.SEE_ALL) else None
    filters = {"conversations.owner != ?": "eval", "conversations.owner = ?": owner}
    return page(db, SELECT, "last_run", filters, _conversation, limit, cursor)


def get(db: Reader, id: str, user: User) -> Conversation:
    row = db.one(f"{SELECT} WHERE conversations.id = ?", id)
    if not row or not (row["owner"] == user.owner or user.may(May.SEE_ALL)):
        raise NotFound("conversation", id)
    return _conversation(row)


def messages(db: Reader, conversation: Conversation, limit: int, cursor: str | None = None) -> Page[Message]:
    """The inputs and replies of its latest `limit` runs, oldest first. The cursor leads to earlier ones."""
    select = "SELECT n, id, input, output, created_at, ended_at FROM runs"
    found = page(db, select, "n", {"conversation_id = ?": conversation.id}, _exchange, limit, cursor)
    return Page([message for exchange in reversed(found.items) for message in exchange], found.next_cursor)


def _conversation(row: Row) -> Conversation:
    return Conversation(
        row["id"], row["owner"], row["title"], row["agent_id"], row["status"], moment(row["created_at"])
    )


def _exchange(row: Row) -> list[Message]:
    asked = Message("user", row["input"], row["id"], moment(row["created_at"]))
    if row["output"] is None:
        return [asked]
    return [asked, Message("assistant", row["output"], row["id"], moment(row["ended_at"]))]
