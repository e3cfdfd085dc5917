"""The way to one connector's service: it adds credentials, sends once, and says what came of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from time import monotonic

from baize.access.vault import Vault
from baize.connectors import replies, schemes, settings_secrets
from baize.connectors.accounts import Accounts
from baize.connectors.credentials import Credential
from baize.connectors.discovery import Discovery, Down, Facts
from baize.connectors.operations.server import origin
from baize.connectors.schemes import Schemes, Security
from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid, Refusal
from baize.outbound.http import Http, Lost, NotSent, Request, Response, Unreachable
from baize.store.database import Store
from baize.tools.contract import Context, Effect, Outcome, Result
from baize.tools.masking import MASK, Masker

LOGIN_REQUIRED = "login_required"
RECONNECT = "They can connect one in the console. Never ask them for a secret."


@dataclass(frozen=True, slots=True)
class Host:
    """What Baize lends to every connector."""

    store: Store
    vault: Vault
    public_url: str
    folder: Path  # Of the configuration file.
    environment: Mapping[str, str]


class Line:
    def __init__(
        self,
        id: str,
        settings: ConnectorSettings,
        host: Host,
        facts: Facts | None = None,
        *,
        upload: bytes | None = None,
        tools_changed: Callable[[Discovery], object] = lambda found: None,
    ) -> None:
        self.id = id
        self.settings = settings
        self.host = host
        self.facts = facts or Facts()
        self.upload = upload
        self.tools_changed = tools_changed  # Has a server's new list stored, in the background.
        self.http = Http(settings.tls)
        self.accounts = Accounts(host.store, host.vault)
        own = (
            settings.base_url or self.facts.base_url,
            settings.execution_callback_url,
            settings.mcp and settings.mcp.url,
        )
        self._origins = {found for url in own if url and (found := origin(url))}
        self._static = Credential(
            settings.auth.static.headers | (settings.mcp.headers if settings.mcp else {})
        )
        self._schemes = Schemes(settings.auth.schemes, self.facts.security_schemes, self.http)
        self._literals = settings_secrets.literals(settings)
        self._public = {*self._static.secrets, *settings.auth.personal.headers.values()} - self._literals
        self._masker = lru_cache(maxsize=64)(self._new_masker)

    @property
    def audience(self) -> str:
        """The origins that credentials go to."""
        return " ".join(sorted(self._origins))

    @property
    def recipients(self) -> set[str]:
        """Everyone who is told a secret of the connector's."""
        declared, secrets = self.facts.security_schemes, self.settings.auth.schemes
        urls = (schemes.token_url(secret, declared.get(name, {})) for name, secret in secrets.items())
        return self._origins | {f"a token URL at {origin(url)}" for url in urls if url}

    def lacks_login(self, user: str | None) -> bool:
        return not self.accounts.has(self.id, user)

    def account_refused(self) -> Invalid:
        message = f"{self.id} no longer accepts the account of the person who asked. {RECONNECT}"
        return Invalid(message, LOGIN_REQUIRED)

    def credential(
        self, url: str, context: Context | None = None, security: Security = (), deadline: float | None = None
    ) -> Credential:
        """The person's where the tool needs a login, else the connector's. Raises a Refusal."""
        own = origin(url) in self._origins
        if context and context.require_login:
            if not (personal := self.accounts.credential(self.id, context.user, self.audience)):
                message = f"The person who asked has no account connected to {self.id}. {RECONNECT}"
                raise Invalid(message, LOGIN_REQUIRED)
            if not own:
                raise Invalid(f"Nothing was sent: the account is not for {origin(url)}.", "not_sent")
            return Credential(self.settings.auth.personal.headers) | personal
        if not own:
            return Credential()
        return self._static | self._schemes.credential(
            security, deadline or monotonic() + self.settings.timeout_s
        )

    def send(
        self,
        request: Request,
        context: Context,
        security: Security = (),
        read: Callable[[Response], Result] = replies.result,
    ) -> Result:
        """Never raises. Whatever `read` makes of a reply that is not 2xx, its status decides the outcome."""
        write, deadline = context.effect is Effect.WRITE, monotonic() + self.settings.timeout_s
        if write:
            headers = {**request.headers, "Idempotency-Key": context.idempotency_key}
            # A condition that the approver saw is not replaced.
            if context.if_match and "if-match" not in map(str.lower, headers):
                headers["If-Match"] = context.if_match
            request = replace(request, headers=headers)
        try:
            credential = self.credential(request.url, context, security, deadline)
            response = self._exchange(credential.on(request), deadline, write)
            refused = response.status == 401 and not context.require_login
            # A revoked OAuth token is dropped either way, but only a read goes again.
            if refused and self._schemes.forget(credential) and not write:
                credential = self.credential(request.url, context, security, deadline)
                response = self._exchange(credential.on(request), deadline, write)
        except Refusal as refusal:
            return self.blanked(Result.failure(refusal.code, refusal.message))
        except NotSent as error:
            return Result.failure("not_sent", str(error))
        except Lost as error:
            return Result.failure("no_answer", str(error), Outcome.UNKNOWN)
        result = read(response)
        if response.status == 401 and context.require_login:
            result = Result.failure(LOGIN_REQUIRED, self.account_refused().message)
        if (outcome := replies.outcome_of(response.status)) is not Outcome.OK:
            result = Result(result.content | {"http_status": response.status}, outcome)
        return self.blanked(result, credential)

    def fetch(self, request: Request, max_bytes: int = replies.MAX_BYTES) -> Response:
        """A read as the connector itself, to learn its tools. Raises Down unless a whole 2xx reply came."""
        shown = settings_secrets.hidden_url(request.url)
        try:
            request = self.credential(request.url).on(request)
            response = self.http.send(request, timeout_s=self.settings.timeout_s, max_bytes=max_bytes)
        except (Unreachable, Refusal) as error:
            raise Down(str(error)) from None
        if response.status in (401, 403):
            hint = "Check `auth`; credentials go only to the origin of `base_url`."
            raise Down(f"{shown} answered {response.status}. {hint}")
        if replies.outcome_of(response.status) is not Outcome.OK:
            moved = settings_secrets.hidden_url(response.headers.get("Location", ""))[:200]
            raise Down(
                f"{shown} answered {response.status}{moved and f', pointing to {moved}'}. Check the URL."
            )
        if response.truncated:
            raise Down(f"{shown} is larger than {max_bytes:,} bytes.")
        return response

    def blanked(self, result: Result, credential: Credential | None = None) -> Result:
        """Without the connector's secrets and this credential, should the service echo them."""
        secrets = credential.secrets - self._public if credential else frozenset()
        if not secrets and not self._literals:
            return result
        return replace(result, content=self._masker(secrets).mask(result.content))

    def close(self) -> None:
        self.http.close()

    def _new_masker(self, secrets: frozenset[str]) -> Masker:
        whole = {*secrets, *self._literals} - {MASK}
        # A service echoes the token without its `Bearer`, and a cookie without its name.
        parts = {part for secret in whole for part in secret.replace(";", " ").split()[1:]}
        values = {part.partition("=")[2] for secret in whole for part in secret.split("; ")}
        return Masker((), whole | parts | {value for value in values if len(value) >= 12})

    def _exchange(self, request: Request, deadline: float, write: bool) -> Response:
        return self.http.send(
            request, timeout_s=deadline - monotonic(), write=write, max_bytes=replies.MAX_BYTES
        )
