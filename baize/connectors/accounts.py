"""People's own accounts at the services, for the tools that run as the person who asked."""

import time
from dataclasses import dataclass

from baize import jsontext
from baize.access import audit
from baize.access.vault import Vault
from baize.connectors.credentials import Credential
from baize.errors import Conflict, NotFound
from baize.store.database import Store
from baize.store.stamps import Time, moment


@dataclass(frozen=True, slots=True)
class Accounts:
    store: Store
    vault: Vault

    def has(self, connector_id: str, user: str | None) -> bool:
        return self._sealed(connector_id, user, None) is not None

    def credential(self, connector_id: str, user: str | None, audience: str) -> Credential | None:
        """`audience` is where it is about to go. An account serves only where it was connected."""
        sealed = self._sealed(connector_id, user, audience)
        return Credential(**jsontext.loads(self.vault.unseal(sealed))) if sealed else None

    def connected(self, user: str) -> dict[str, Time]:
        """Since when, by connector."""
        rows = self.store.all("SELECT connector_id, connected_at FROM accounts WHERE user = ?", user)
        return {connector_id: moment(at) for connector_id, at in rows}

    def save(self, connector_id: str, user: str, audience: str, credential: Credential) -> None:
        sealed = self.vault.seal(jsontext.dumps(credential))
        with self.store.write() as tx:
            if not tx.execute(
                "INSERT OR REPLACE INTO accounts SELECT users.name, id, audience, ?, ? FROM users, connectors"
                " WHERE users.name = ? AND id = ? AND audience = ?",
                *(sealed, time.time(), user, connector_id, audience),
            ):
                raise Conflict("The connector changed just now. Look at it again, then connect.")
            audit.record(tx, user, "account.connected", connector_id)

    def remove(self, connector_id: str, user: str) -> None:
        with self.store.write() as tx:
            if not tx.execute("DELETE FROM accounts WHERE user = ? AND connector_id = ?", user, connector_id):
                raise NotFound("account", connector_id)
            audit.record(tx, user, "account.disconnected", connector_id)

    def _sealed(self, connector_id: str, user: str | None, audience: str | None) -> str | None:
        sealed: str | None = self.store.value(
            "SELECT credential FROM accounts WHERE user = ? AND connector_id = ?"
            " AND audience = coalesce(?, audience)",
            *(user, connector_id, audience),
        )
        return sealed
