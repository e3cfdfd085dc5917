from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, SecretStr, field_validator

from baize.outbound.tls import Tls

ENDPOINT = "/chat/completions"
OWN_FIELDS = {"model": "name", "stream": "stream", "messages": None, "tools": None}


class ModelSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    base_url: str = Field(description="Such as https://api.openai.com/v1.")
    name: str = Field(min_length=1, description="The provider's name for the model, or Azure's deployment.")
    api_key: SecretStr | None = Field(None, description="Sent as a bearer token.")
    timeout_s: float = Field(180, gt=0, le=3600, description="The longest silence before or within a reply.")
    stream: bool = Field(True, description="Text appears as the model writes it.")
    context_tokens: int = Field(
        128_000, ge=256, description="The model's context size, which decides when to compact."
    )
    headers: dict[str, SecretStr] = Field(
        default_factory=dict, description="Added to each request, and treated as secrets."
    )
    extra_body: dict[str, JsonValue] = Field(
        default_factory=dict, description="Added to each request, such as temperature. Null removes a field."
    )
    api_version: str | None = Field(None, description="Set for an Azure-style endpoint.")
    tls: Tls | None = Field(None, description="A private authority, or a client certificate.")
    label: str | None = Field(None, description="A notice about this model that the console shows.")

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, value: str) -> str:
        url = urlsplit(value.strip())
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("must start with http:// or https://, as in https://api.openai.com/v1")
        if "@" in url.netloc:
            raise ValueError("must not hold a user or password; use api_key or headers")
        return value.strip()

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, value: SecretStr | None) -> SecretStr | None:
        key = value.get_secret_value().strip() if value else ""
        if not (key.isascii() and key.isprintable()):
            raise ValueError("has a line break or a character outside ASCII; copy the key again")
        return SecretStr(key) if key else None

    @field_validator("api_version", mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> str | None:
        """YAML may have read 2024-10-21 as a date."""
        return None if value is None else str(value)

    @field_validator("extra_body")
    @classmethod
    def _leaves_own_fields(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for field, setting in OWN_FIELDS.items():
            if field in value:
                raise ValueError(
                    f"cannot set {field!r}" + (f"; use the setting {setting}" if setting else "")
                )
        return value

    @property
    def url(self) -> str:
        """Where requests go. Providers show their URL with and without the endpoint; both work."""
        url = urlsplit(self.base_url)
        path, query = url.path.rstrip("/").removesuffix(ENDPOINT), url.query
        if self.api_version:
            if path in ("", "/openai"):
                path = f"/openai/deployments/{quote(self.name, safe='')}"
            query = urlencode(dict(parse_qsl(query)) | {"api-version": self.api_version})
        return url._replace(path=path + ENDPOINT, query=query, fragment="").geturl()

    @property
    def request_headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self.api_key:
            key = self.api_key.get_secret_value()
            headers |= {"api-key": key} if self.api_version else {"Authorization": f"Bearer {key}"}
        return headers | {name: value.get_secret_value() for name, value in self.headers.items()}
