from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Tls(BaseModel):
    """PEM files. `ca_file` replaces the usual authorities; `cert_file` may hold its key as well."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cert_file: Path | None = Field(None, description="A client certificate, in PEM.")
    key_file: Path | None = Field(None, description="Its unencrypted key.")
    ca_file: Path | None = Field(None, description="Replaces the trusted authorities.")

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
