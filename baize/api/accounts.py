from dataclasses import dataclass

from baize.access.roles import May, User
from baize.connectors import login, overview
from baize.connectors.login import Proof
from baize.connectors.overview import Account
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


@dataclass
class AccountList:
    accounts: list[Account]


@routes("GET /v0/accounts", May.RUN)
def index(parts: Parts, user: User) -> AccountList:
    """List the services where you have, or need, an account of your own."""
    return AccountList(overview.accounts(parts.connectors, parts.registry.catalog(), user.name))


@routes("PUT /v0/accounts/<connector_id>", May.RUN)
def connect(parts: Parts, user: User, connector_id: str, body: Proof) -> AccountList:
    """Connect your own account.

    Tools with `require_login` use it in the runs that you start, and in no others.
    """
    login.connect(parts.connectors, connector_id, user.name, body)
    return index(parts, user)


@routes("DELETE /v0/accounts/<connector_id>", May.RUN)
def disconnect(parts: Parts, user: User, connector_id: str) -> None:
    """Disconnect your own account."""
    parts.connectors.accounts.remove(connector_id, user.name)
