"""A connector's settings: the same in the configuration file and in `PUT /v0/connectors/{id}`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    model_validator,
)

from baize.connectors.operations.model import HTTP_TOKEN
from baize.connectors.operations.server import is_base_url, origin
from baize.outbound.signatures import standard_key
from baize.outbound.tls import Tls
from baize.tools.masking import MASK
from baize.tools.policy import Terms

ID = re.compile(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")


def _url(value: str) -> str:
    # Settings from the API are checked again once their variables are filled in.
    if "${" not in value and not origin(value):
        raise ValueError("write a URL that starts with http:// or https://")
    return value


def _base_url(value: str) -> str:
    if "${" not in value and not is_base_url(value):
        raise ValueError("write a URL such as https://api.example.com/v1, with no user or query")
    return value


def _header_name(value: str) -> str:
    if not HTTP_TOKEN.fullmatch(value):
        raise ValueError("a header's name has no space or colon")
    # With one fixed key, a service would answer every write with the result of the first.
    if value.lower() in ("idempotency-key", "content-length", "transfer-encoding"):
        raise ValueError("Baize sets this header for each request. Remove it")
    return value


def _one_line(value: str) -> str:
    if not value.strip().isprintable():
        raise ValueError("it has a line break or a control character inside")
    return value.strip()


def _signing_secret(value: str) -> str:
    if "${" not in value and value != MASK:
        standard_key(value)
    return value


Pasted = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]
Url = Annotated[Pasted, AfterValidator(_url)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Token = Annotated[str, Field(max_length=16_000), AfterValidator(_one_line)]
Headers = Annotated[dict[HeaderName, Token], Field(max_length=50)]


class _NullIsAbsent(BaseModel):
    """A YAML key whose entries are commented out is null, and so is a JSON client's unset list."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            key: value for key, value in given.items() if value is not None or key not in cls.model_fields
        }


class Part(_NullIsAbsent):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Static(Part):
    headers: Headers = Field({}, description="Sent with every call that runs as the connector.")


class SchemeSecret(Part):
    """What one of the description's security schemes needs."""

    token: Token | None = Field(None, description="An API key or a bearer token.")
    username: str | None = Field(None, description="With `password`, for HTTP Basic.")
    password: str | None = Field(None, description="Goes with `username`.")
    client_id: str | None = Field(None, description="With `client_secret`, for OAuth 2 client credentials.")
    client_secret: str | None = Field(None, description="Goes with `client_id`.")
    token_url: Url | None = Field(None, description="Replaces the description's.")
    scopes: list[str] | None = Field(None, description="Replace the description's.")
    audience: str | None = Field(None, description="Sent with the token request.")
    client_auth: Literal["basic", "body"] = Field("basic", description="Where the client's secret goes.")


class Login(Part):
    """The service's own login operation. People call it when they connect; it is never a tool."""

    tool: str = Field(description="The operation's name, with the connector's prefix.")
    token: str | None = Field(None, description="The token's dotted path in the reply.")
    cookie: str | None = Field(None, description="The name of the session cookie.")
    basic: bool = Field(False, description="It takes the username and password as HTTP Basic.")

    @model_validator(mode="after")
    def _yields_one_thing(self) -> Self:
        if bool(self.token) == bool(self.cookie):
            raise ValueError("give `token` (its path in the reply) or `cookie` (its name)")
        return self


class Personal(Part):
    """How a person's own account is presented to the service."""

    header: HeaderName | None = Field(None, description="Carries the token. The default follows the service.")
    prefix: str | None = Field(None, description="The word before the token, such as `Bearer`.")
    headers: Headers = Field({}, description="Sent as well, in place of the static headers.")
    login: Login | None = Field(None, description="Lets people connect with a password.")


class Auth(Part):
    mode: Literal["static"] = Field("static", description="The only mode, so it can be left out.")
    static: Static = Field(Static(), description="Fixed headers, such as a token.")
    schemes: dict[str, SchemeSecret] = Field({}, description="By the name of the description's scheme.")
    personal: Personal = Field(Personal(), description="For tools with `require_login`.")


class McpSettings(Part):
    transport: Literal["stdio", "http"] | None = Field(None, description="Follows from `command` or `url`.")
    command: str | None = Field(None, description="Starts the server. Only in the configuration file.")
    args: list[str] = Field([], description="The command's arguments. No shell reads them.")
    env: dict[str, str] = Field({}, description="Added to HOME, LOGNAME, PATH, SHELL, TERM and USER.")
    cwd: Path | None = Field(None, description="Defaults to the folder of the configuration file.")
    url: Url | None = Field(None, description="A server over streamable HTTP.")
    headers: Headers = Field({}, description="Sent to `url`.")

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if bool(self.command) == bool(self.url) or self.transport == ("http" if self.command else "stdio"):
            raise ValueError("give `command` for the transport stdio, or `url` for http")
        return self


class ConnectorSettings(Terms, _NullIsAbsent):
    type: Literal["openapi", "http", "mcp"] = Field(
        "openapi", description="`openapi` covers Swagger and Postman too. `http` is a plugin."
    )
    spec: Url | Path | None = Field(
        None, union_mode="left_to_right", description="The description's path or URL."
    )
    spec_url: Url | None = Field(None, description="In place of `spec`.")
    spec_content: str | dict[str, JsonValue] | None = Field(
        None, description="The description itself, in place of `spec`."
    )
    base_url: Annotated[Pasted, AfterValidator(_base_url)] | None = Field(
        None, description="Where calls and credentials go. Without a path, it keeps the description's."
    )
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_-]{0,32}$", description="Starts every tool's name.")
    include: list[str] = Field([], max_length=5000, description="Globs of names, tags, paths or methods.")
    exclude: list[str] = Field([], max_length=5000, description="The same globs. They win over `include`.")
    timeout_s: float = Field(
        60, gt=0, le=3600, description="The deadline of one call, an OAuth token request included."
    )
    auth: Auth = Field(Auth(), description="Credentials for the service.")
    tls: Tls = Field(Tls(), description="A private authority, or a client certificate.")
    mcp: McpSettings | None = Field(None, description="For `type: mcp`.")
    execution_callback_url: Url | None = Field(None, description="Every call is a POST there instead.")
    signing_secret: Annotated[Token, AfterValidator(_signing_secret)] | None = Field(
        None, description="Signs plugin and callback requests: `whsec_` and base64."
    )
    follow_ups: bool = Field(False, description="A callback may start a further run.")

    @property
    def location(self) -> str | Path | None:
        """Of the description."""
        return self.spec or self.spec_url

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        given = [name for name in ("spec", "spec_url", "spec_content") if getattr(self, name)]
        if self.type == "openapi" and len(given) != 1:
            raise ValueError("give the description once: as `spec`, `spec_url` or `spec_content`")
        if self.type != "openapi" and (given or self.auth.personal.login):
            raise ValueError(f"`{given[0] if given else 'auth.personal.login'}` goes with `type: openapi`")
        if (self.type == "mcp") != bool(self.mcp):
            raise ValueError("`type: mcp` and `mcp` go together")
        if self.type == "http" and not self.base_url:
            raise ValueError("a plugin needs `base_url`")
        if self.require_login and self.mcp and self.mcp.command:
            raise ValueError("`require_login` needs HTTP: a command cannot be given a person's account")
        return self


class DeclaredConnector(ConnectorSettings):
    id: str = Field(pattern=ID.pattern, description="Its name in the API and the console.")
