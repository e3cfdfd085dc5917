from flask import render_template

from baize.access.roles import May
from baize.channels.inbox import history
from baize.channels.inbox.history import Outcome
from baize.console.navigation import Link
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()
links = [Link("Channels", "ui.channels.index", May.SEE_ALL, also=("chat", "outbox", "webhooks"))]


class Wanted(Paging):
    outcome: Outcome | None = None


@routes("GET /ui/channels", May.SEE_ALL)
def index(parts: Parts) -> str:
    channels = [(one, history.recent(parts.store, one.id, None, 1).items) for one in parts.inbox.all()]
    return render_template("channels/index.html", channels=channels)


@routes("GET /ui/channels/inbox/<id>", May.SEE_ALL)
def show(parts: Parts, id: str, query: Wanted) -> str:
    channel = parts.inbox.get(id)
    found = history.recent(parts.store, id, query.outcome, query.limit, query.cursor)
    return render_template(
        "channels/show.html",
        channel=channel,
        url=parts.public_url + channel.path,
        found=found,
        outcome=query.outcome,
        outcomes=list(Outcome),
        kept=history.KEPT,
    )
