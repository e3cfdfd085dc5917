from flask import render_template
from pydantic import Field

from baize.access.roles import May, User
from baize.console.navigation import Link
from baize.console.runs import start_page
from baize.console.timeline import timeline
from baize.runs import conversations
from baize.runs.service import RunFilter
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()
links = [Link("Conversations", "ui.conversations.index", May.ENTER)]


class Whose(Paging):
    everyone: bool = False


class Earlier(Paging):
    limit: int = Field(20, ge=1, le=50)


@routes("GET /ui/conversations", May.ENTER)
def index(parts: Parts, user: User, query: Whose) -> str:
    everyone = query.everyone or not user.may(May.RUN)
    found = conversations.search(parts.store, user, query.limit, query.cursor, own=not everyone)
    return render_template("conversations/index.html", found=found, everyone=everyone)


@routes("GET /ui/new-conversation", May.RUN)
def new(parts: Parts) -> str:
    return start_page(parts, "conversation")


@routes("GET /ui/conversations/<path:id>", May.ENTER)
def show(parts: Parts, user: User, id: str, query: Earlier) -> str:
    conversation = conversations.get(parts.store, id, user)
    found = parts.runs.search(RunFilter(conversation_id=id), user, query.limit, query.cursor)
    lines = [timeline(parts, run) for run in reversed(found.items)]
    return render_template(
        "conversations/show.html", conversation=conversation, lines=lines, earlier=found.next_cursor
    )
