"""The signed, expiring URLs through which a service reports on a call that it was given."""

import re
import time
from urllib.parse import quote

from baize.access.vault import Vault
from baize.errors import Unauthorized

VALID_S = 3600
PURPOSE = "plugin callback"
TOKEN = re.compile(r"(.{1,200})\.([0-9]{1,12})\.([0-9a-f]{64})")


class CallbackUrls:
    def __init__(self, vault: Vault, public_url: str) -> None:
        self._vault = vault
        self._public_url = public_url.rstrip("/")

    def issue(self, run_id: str, connector_id: str, now: float | None = None) -> dict[str, str]:
        claim = f"{connector_id}.{int(now or time.time()) + VALID_S}"
        token = quote(f"{claim}.{self._vault.sign(PURPOSE, f'{run_id}/{claim}')}", safe="")
        return {"event": f"{self._public_url}/v0/runs/{run_id}/plugin-callbacks?token={token}"}

    def connector_of(self, run_id: str, token: str) -> str:
        """The connector that was given this token for this run. Raises Unauthorized."""
        if match := TOKEN.fullmatch(token):
            connector_id, expires, signature = match.groups()
            if self._vault.verify(PURPOSE, f"{run_id}/{connector_id}.{expires}", signature):
                if time.time() < int(expires):
                    return connector_id
                raise Unauthorized("This callback URL has expired. It is valid for an hour after its call.")
        raise Unauthorized(
            "This callback URL is not valid. Use `callback_urls.event` exactly as it was given."
        )
