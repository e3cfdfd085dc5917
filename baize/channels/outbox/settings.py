"""What the configuration file says about the places that the outbox sends to."""

from fnmatch import filter as matching
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from baize.outbound.signatures import standard_key
from baize.outbound.tls import Tls
from baize.runs.settings import Id
from baize.store.event_types import EVENT_TYPES

RUN_ENDED = "run.ended"


def _http_url(value: str) -> str:
    url = urlsplit(value.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.username or url.port == 0:
        raise ValueError("write a URL such as https://example.com/hooks/baize, with no user or password")
    return value.strip()


Url = Annotated[str, AfterValidator(_http_url)]


class Retrying(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    timeout_s: float = Field(15, gt=0, le=300, description="For one attempt.")
    retry_for_s: float = Field(
        86400, ge=0, description="A delivery that still fails after this long is dead."
    )


class WebhookSettings(Retrying):
    id: Id = Field(description="Its name in the outbox.")
    url: Url = Field(repr=False, description="Gets a POST for each event.")
    secret: str = Field(repr=False, description="`whsec_` and base64, as in Standard Webhooks.")
    previous_secret: str | None = Field(None, repr=False, description="Signs too, during a rotation.")
    events: list[str] = Field(["*"], min_length=1, description="Globs over event types and `run.ended`.")
    tls: Tls | None = Field(None, description="A private authority, or a client certificate.")

    @field_validator("secret")
    @classmethod
    def _is_standard(cls, value: str) -> str:
        standard_key(value)
        return value

    @field_validator("previous_secret")
    @classmethod
    def _is_standard_if_given(cls, value: str | None) -> str | None:
        return cls._is_standard(value) if value else None

    @field_validator("events")
    @classmethod
    def _can_match(cls, globs: list[str]) -> list[str]:
        types = (*EVENT_TYPES, RUN_ENDED)
        for glob in globs:
            if not matching(types, glob):
                raise ValueError(f"{glob!r} matches no event. There are {', '.join(types)}")
        return globs
