"""What the configuration file says about the inbox."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from baize.channels.schemes import SCHEMES, Scheme
from baize.evidence.matcher import Fields
from baize.runs.settings import Id

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]*$")]
Rules = Annotated[list[Fields], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)]
SUBJECTS = ("event", "payload")


class Signature(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    header: HeaderName = Field("", description="Carries the signature.")
    prefix: str = Field("", description="Comes before it, such as `sha256=`.")
    encoding: Literal["hex", "base64", "secret"] = Field(
        "hex", description="`secret`: the header holds the secret itself."
    )
    signed: str = Field("{body}", description="What is signed: {body}, with {timestamp} and {id} if wanted.")
    timestamp_header: HeaderName = Field("", description="Holds Unix seconds, which may be 300 s off.")
    id_header: HeaderName = Field("", description="Holds the delivery's id, by which a repeat is known.")
    event_header: HeaderName = Field("", description="Names the event, for filters and templates.")

    @field_validator("signed")
    @classmethod
    def _has_the_body(cls, value: str) -> str:
        around = r"(?:\{timestamp\}|\{id\}|[ -z|~\n])*"
        if not re.fullmatch(rf"{around}\{{body\}}{around}", value):
            raise ValueError('write {body} once, as in "{timestamp}.{body}"; {id} is the only other field')
        return value


class Templates(BaseModel):
    """Jinja, over `payload` and `event`. What is left out is the scheme's default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: str | None = Field(None, description="What the model sees of the payload.")
    title: str | None = Field(None, description="Names the run in the console.")
    conversation: str | None = Field(None, description="Equal keys share a conversation. Empty: a new one.")


class InboxChannel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Id = Field(description="The last part of its URL, /v0/inbox/ID.")
    agent_id: Id = Field(description="The agent that each delivery goes to.")
    scheme: str = Field("baize", description=f"Who signs: {', '.join(SCHEMES)}.")
    secret: str = Field(repr=False, description="The sender has the same one.")
    previous_secret: str | None = Field(None, repr=False, description="Also accepted, during a rotation.")
    signature: Signature | None = Field(None, description="For the schemes `hmac` and `grafana`.")
    instructions: str = Field("", max_length=20_000, description="Your words, put before each delivery.")
    template: Templates = Field(Templates(), description="Jinja. The defaults follow the scheme.")
    only: Rules = Field([], description="A delivery must match one of these, if there are any.")
    ignore: Rules = Field([], description="A delivery that matches one of these starts nothing.")
    rate_per_minute: int = Field(600, ge=1, description="Deliveries that start a run.")
    max_echoes: int = Field(5, ge=0, description="Runs in a chain, each set off by the last one's write.")
    max_streak: int = Field(200, ge=0, description="Deliveries in a row that come just after such a write.")

    @property
    def path(self) -> str:
        return f"/v0/inbox/{self.id}"

    @property
    def secrets(self) -> list[str]:
        return [secret for secret in (self.secret, self.previous_secret) if secret and secret.strip()]

    @property
    def verifier(self) -> Scheme:
        given = self.signature.model_dump(exclude_unset=True) if self.signature else {}
        if given.get("timestamp_header"):
            given.setdefault(
                "signed", "{timestamp}:{body}" if self.scheme == "grafana" else "{timestamp}.{body}"
            )
        return replace(SCHEMES[self.scheme], **given)

    @field_validator("scheme")
    @classmethod
    def _is_known(cls, value: str) -> str:
        if value.lower() not in SCHEMES:
            raise ValueError(f"choose one of {', '.join(SCHEMES)}")
        return value.lower()

    @field_validator("secret", mode="before")
    @classmethod
    def _is_not_empty(cls, value: Any) -> Any:
        if not str(value or "").strip():
            raise ValueError("it is empty, so anyone could sign. `openssl rand -hex 32` makes a good one")
        return value

    @field_validator("only", "ignore")
    @classmethod
    def _can_match(cls, rules: list[Fields]) -> list[Fields]:
        for rule in rules:
            if not rule:
                raise ValueError("a rule needs a condition, as in {event: issues, payload.action: opened}")
            for path in rule:
                if path.partition(".")[0] not in SUBJECTS:
                    raise ValueError(f"a path is `event` or starts with `payload.`, as in payload.{path}")
        return rules

    @model_validator(mode="after")
    def _can_verify(self) -> Self:
        if self.signature and self.scheme not in ("hmac", "grafana"):
            raise ValueError(f"signature: the scheme {self.scheme} is fixed. For other headers, use `hmac`")
        verifier = self.verifier
        if not verifier.header:
            raise ValueError('signature: name the header, as in {header: X-Signature, prefix: "sha256="}')
        if bool(verifier.timestamp_header) != ("{timestamp}" in verifier.signed):
            raise ValueError("signature: `timestamp_header` and {timestamp} in `signed` go together")
        if "{id}" in verifier.signed and not verifier.id_header:
            raise ValueError("signature: {id} in `signed` needs `id_header`")
        try:
            for secret in self.secrets:
                verifier.key(secret)
        except ValueError as error:
            raise ValueError(f"secret: it {error}") from None
        return self
