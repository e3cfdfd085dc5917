from dataclasses import dataclass

from baize.access.roles import May, User
from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import DeliveryFilter, Undelivered
from baize.channels.outbox.service import Backlog
from baize.store.pages import Page
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


class OutboxQuery(DeliveryFilter, Paging):
    pass


@dataclass
class Swept:
    count: int


@routes("GET /v0/outbox/destinations", May.SEE_ALL)
def destinations(parts: Parts) -> Page[Backlog]:
    """List event webhooks and messengers, with how much has not reached each."""
    return Page(parts.outbox.backlogs(), None)


@routes("POST /v0/outbox/destinations/<name>/retry", May.CONFIGURE)
def retry_dead(parts: Parts, user: User, name: str) -> Swept:
    """Queue all of a destination's dead deliveries again, in their order."""
    return Swept(parts.outbox.retry_dead(name, user.name))


@routes("POST /v0/outbox/destinations/<name>/discard", May.CONFIGURE)
def discard_dead(parts: Parts, user: User, name: str) -> Swept:
    """Discard all of a destination's dead deliveries."""
    return Swept(parts.outbox.discard_dead(name, user.name))


@routes("GET /v0/outbox/deliveries", May.SEE_ALL)
def index(parts: Parts, query: OutboxQuery) -> Page[Undelivered]:
    """List dead or waiting deliveries, newest first."""
    return deliveries.search(parts.store, query, query.limit, query.cursor)


@routes("POST /v0/outbox/deliveries/<id>/retry", May.CONFIGURE)
def retry(parts: Parts, user: User, id: str) -> None:
    """Queue a dead delivery again, or try a waiting one now."""
    parts.outbox.retry(id, user.name)


@routes("DELETE /v0/outbox/deliveries/<id>", May.CONFIGURE)
def discard(parts: Parts, user: User, id: str) -> None:
    """Discard a delivery."""
    parts.outbox.discard(id, user.name)
