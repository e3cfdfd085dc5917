from flask import Response, render_template, url_for

from baize.access.roles import May, User
from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import DeliveryFilter
from baize.console.answers import go
from baize.console.filters import counted
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


class OutboxQuery(DeliveryFilter, Paging):
    pass


@routes("GET /ui/outbox", May.SEE_ALL)
def index(parts: Parts, query: OutboxQuery) -> str:
    found = deliveries.search(parts.store, query, query.limit, query.cursor)
    return render_template("outbox/index.html", backlogs=parts.outbox.backlogs(), found=found, query=query)


@routes("POST /ui/outbox/deliveries/<id>/retry", May.CONFIGURE)
def retry(parts: Parts, user: User, id: str) -> Response:
    parts.outbox.retry(id, user.name)
    return go(url_for(".index"), "The delivery is queued.")


@routes("POST /ui/outbox/deliveries/<id>/discard", May.CONFIGURE)
def discard(parts: Parts, user: User, id: str) -> Response:
    parts.outbox.discard(id, user.name)
    return go(url_for(".index"), "The delivery is discarded.")


@routes("POST /ui/outbox/destinations/<name>/retry", May.CONFIGURE)
def retry_dead(parts: Parts, user: User, name: str) -> Response:
    count = parts.outbox.retry_dead(name, user.name)
    return go(url_for(".index"), f"Queued {counted(count, 'delivery', 'deliveries')} again.")


@routes("POST /ui/outbox/destinations/<name>/discard", May.CONFIGURE)
def discard_dead(parts: Parts, user: User, name: str) -> Response:
    count = parts.outbox.discard_dead(name, user.name)
    return go(url_for(".index"), f"Discarded {counted(count, 'delivery', 'deliveries')}.")
