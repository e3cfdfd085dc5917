"""Turns what a person enters into the credential of their account. No model is involved."""

from contextlib import closing
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator
from urllib3 import HTTPHeaderDict

from baize.connectors import replies, wire
from baize.connectors.credentials import Credential
from baize.connectors.line import Line
from baize.connectors.operations.server import origin
from baize.connectors.service import Connectors
from baize.connectors.settings import Login, Token
from baize.errors import Invalid
from baize.outbound.http import Response, Unreachable
from baize.tools.contract import Contract
from baize.tools.masking import Masker
from baize.tools.validation import Validator


class Proof(BaseModel):
    """A token; or a username and password; or the arguments of the connector's login operation."""

    model_config = ConfigDict(extra="forbid")

    token: Token | None = None
    username: str | None = Field(None, max_length=1000)
    password: str | None = Field(None, max_length=1000)
    arguments: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.token) == bool(self.username or self.arguments):
            raise ValueError("give `token`, or `username` and `password`, or the login's `arguments`")
        return self


def connect(connectors: Connectors, id: str, user: str, proof: Proof) -> None:
    """Only the resulting credential is stored: a password given to a login operation is not."""
    with closing(connectors.line(id)) as line:
        login, contract = line.settings.auth.personal.login, line.facts.login
        if not line.audience:
            raise Invalid(f"{id} has no HTTP address yet, so an account cannot be connected to it.")
        if proof.token:
            credential = _presented(line, proof.token)
        elif login and contract:
            credential = _log_in(line, login, contract, proof)
        elif proof.username and not proof.arguments:
            credential = Credential.basic(proof.username, proof.password or "")
        else:
            raise Invalid(f"{id} has no login operation. Give a `token`.", field="token")
        line.accounts.save(id, user, line.audience, credential)


def _presented(line: Line, token: str) -> Credential:
    """As `auth.personal` says; else as the connector's own token is, or as the description says."""
    auth, schemes = line.settings.auth, line.facts.security_schemes
    header, prefix = auth.personal.header, auth.personal.prefix
    own = HTTPHeaderDict(auth.static.headers).get("Authorization", "")
    if not header and not own and prefix is None:
        usable = [schemes[name] for name in auth.schemes if name in schemes] or [*schemes.values()]
        usable = [scheme for scheme in usable if scheme["type"] != "basic"]
        if usable and all(
            scheme.get("name", "authorization").lower() != "authorization" for scheme in usable
        ):
            return Credential.api_key(usable[0], token)
    if prefix is None and (header or "authorization").lower() == "authorization" and " " not in token:
        word = own.partition(" ")[0] if " " in own else ""
        prefix = word if word.lower() not in ("", "basic") else "Bearer"
    value = f"{prefix.strip()} {token.removeprefix(prefix.strip() + ' ')}" if prefix else token
    return Credential({header or "Authorization": value})


def _log_in(line: Line, login: Login, contract: Contract, proof: Proof) -> Credential:
    entered = proof.model_dump(include={"username", "password"}, exclude_none=True)
    takes = contract.input_schema.get("properties", {})
    arguments = {name: value for name, value in entered.items() if name in takes} | (proof.arguments or {})
    try:
        request = wire.build(contract, Validator(contract.input_schema).check(arguments))
    except Invalid as error:
        raise Invalid(Masker((), map(str, arguments.values())).mask(error.message)) from None
    if origin(request.url) not in line.audience.split():
        raise Invalid(
            f"The login operation is at {origin(request.url)}, which is not the connector's server."
        )
    credential = Credential(line.settings.auth.personal.headers)
    if login.basic:
        credential |= Credential.basic(proof.username or "", proof.password or "")
    try:
        # As a write: a form's login answers with a redirect, which carries the cookie.
        response = line.http.send(credential.on(request), timeout_s=line.settings.timeout_s, write=True)
    except Unreachable as error:
        raise _failed(str(error)) from None
    if response.status >= 400:
        raise _failed(f"{line.id} answered {response.status}. Check what you entered.")
    if login.cookie:
        if login.cookie not in (cookies := _cookies(response)):
            raise _failed(f"{line.id} set no cookie {login.cookie!r}. Check what you entered.")
        return Credential(cookies=cookies)
    found: Any = replies.content_of(response)
    for step in (login.token or "").split("."):
        found = found.get(step) if isinstance(found, dict) else None
    if not found or not isinstance(found, str):
        raise _failed(f"The reply of {line.id} has no token at {login.token!r}. Check what you entered.")
    return _presented(line, found)


def _cookies(response: Response) -> dict[str, str]:
    """All that were set, since a session often needs its companions."""
    lines = HTTPHeaderDict(response.headers).getlist("Set-Cookie")
    pairs = (line.partition(";")[0].partition("=") for line in lines)
    return {name.strip(): value.strip() for name, _, value in pairs if value.strip(' "')}


def _failed(reason: str) -> Invalid:
    return Invalid(f"The login failed. {reason}", "login_failed")
