"""The connector's own credentials for a description's security schemes."""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from time import monotonic
from urllib.parse import quote_plus, urlencode

from gevent.lock import Semaphore

from baize.connectors import replies
from baize.connectors.credentials import Credential
from baize.connectors.operations.model import FORM, JSON
from baize.connectors.settings import SchemeSecret
from baize.errors import Invalid
from baize.jsontext import Json
from baize.outbound.http import Http, Request, Unreachable

Security = Sequence[Mapping[str, Json]]  # Alternatives, each of schemes that apply together.

RENEW_EARLY_S = 60
NEEDS = {"api_key": "token", "bearer": "token", "basic": "username", "oauth2": "token"}


def check(secrets: Mapping[str, SchemeSecret], declared: Mapping[str, Json]) -> None:
    """Raises Invalid where a secret would never be sent."""
    for name, secret in secrets.items():
        where = f"auth.schemes.{name}"
        if name not in declared:
            known = ", ".join(get_close_matches(name, declared, 20, 0))
            hint = f"It has {known}." if known else "Use auth.static.headers."
            raise Invalid(f"{where}: the description has no such security scheme. {hint}", field=where)
        if secret.client_id:
            if not secret.client_secret or not token_url(secret, declared[name]):
                raise Invalid(f"{where}: `client_id` needs `client_secret` and `token_url`.", field=where)
        elif not getattr(secret, needed := NEEDS[declared[name]["type"]]):
            raise Invalid(f"{where}: this scheme needs `{needed}`.", field=where)


def token_url(secret: SchemeSecret, scheme: Json) -> str | None:
    return (secret.token_url or scheme.get("token_url")) if secret.client_id else None


class Schemes:
    def __init__(self, secrets: Mapping[str, SchemeSecret], declared: Mapping[str, Json], http: Http) -> None:
        self._secrets = {name: secret for name, secret in secrets.items() if name in declared}
        self._declared = declared
        self._http = http
        self._tokens: dict[str, tuple[Credential, float]] = {}
        self._renewing = Semaphore()

    def credential(self, security: Security, deadline: float) -> Credential:
        """For the first alternative that is configured. Raises Invalid if no token is issued."""
        found = Credential()
        if not self._secrets:
            return found
        # Descriptions often leave out `security`, or list less than the service takes.
        met = (names for names in security if names and all(name in self._secrets for name in names))
        for name in next(met, self._secrets):
            secret, scheme = self._secrets[name], self._declared[name]
            if secret.client_id:
                found |= self._token(name, deadline)
            elif scheme["type"] == "basic":
                found |= Credential.basic(secret.username or "", secret.password or "")
            elif scheme["type"] == "api_key":
                found |= Credential.api_key(scheme, secret.token or "")
            else:
                found |= Credential.bearer(secret.token or "")
        return found

    def forget(self, refused: Credential) -> bool:
        """Drops the OAuth tokens in it. False if it has none, so that asking again is of no use."""
        for name, (token, _) in list(self._tokens.items()):
            if token.secrets <= refused.secrets:
                del self._tokens[name]
        return any(secret.client_id for secret in self._secrets.values())

    def _token(self, name: str, deadline: float) -> Credential:
        if not self._renewing.acquire(timeout=max(deadline - monotonic(), 0)):
            raise _no_token("It timed out.")
        try:
            if name not in self._tokens or self._tokens[name][1] <= monotonic():
                self._tokens[name] = self._issue(self._secrets[name], self._declared[name], deadline)
            return self._tokens[name][0]
        finally:
            self._renewing.release()

    def _issue(self, secret: SchemeSecret, scheme: Json, deadline: float) -> tuple[Credential, float]:
        """The client credentials grant of RFC 6749, section 4.4."""
        scopes = scheme.get("scopes", ()) if secret.scopes is None else secret.scopes
        form = {"grant_type": "client_credentials", "scope": " ".join(scopes), "audience": secret.audience}
        client = Credential.basic(quote_plus(secret.client_id or ""), quote_plus(secret.client_secret or ""))
        if secret.client_auth == "body":
            form |= {"client_id": secret.client_id, "client_secret": secret.client_secret}
            client = Credential()
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        request = Request(
            "POST", token_url(secret, scheme) or "", {"Content-Type": FORM, "Accept": JSON}, body
        )
        started = monotonic()
        try:
            response = self._http.send(client.on(request), timeout_s=deadline - started)
        except Unreachable as error:
            raise _no_token(str(error)) from None
        reply = replies.content_of(response)
        if response.status != 200 or not isinstance(token := reply.get("access_token"), str):
            code = f" ({code})" if str(code := reply.get("error")).isidentifier() and code else ""
            raise _no_token(f"The token URL answered {response.status}{code}. Check auth.schemes.")
        lasts = str(reply.get("expires_in")).partition(".")[0]
        lasts_s = float(lasts) if lasts.isdecimal() else math.inf
        return Credential.bearer(token), started + max(lasts_s - RENEW_EARLY_S, lasts_s / 2)


def _no_token(reason: str) -> Invalid:
    return Invalid(f"Nothing was sent, as no OAuth token was issued. {reason}", "auth_failed")
