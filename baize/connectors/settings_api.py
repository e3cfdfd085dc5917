"""Settings that arrive through the API or the console, which may not reach into the machine."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from baize import jsontext, variables
from baize.connectors import settings_secrets, stored
from baize.connectors.line import Host
from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid
from baize.jsontext import Json
from baize.outbound.tls import Tls

VARIABLE_PREFIX = "BAIZE_CONNECTOR_"


def validated(given: Json) -> ConnectorSettings:
    try:
        settings = ConnectorSettings.model_validate(given)
    except ValidationError as error:
        raise Invalid.of(error) from None
    local = {
        "spec": isinstance(settings.spec, Path),
        "tls": settings.tls != Tls(),
        "mcp.command": settings.mcp and settings.mcp.command,
    }
    for field, is_local in local.items():
        if is_local:
            instead = " Give a URL, or the description itself as `spec_content`." * (field == "spec")
            message = f"{field}: only the configuration file can name a local file or a command.{instead}"
            raise Invalid(message, field=field)
    return settings


def expanded(settings: ConnectorSettings, environment: Mapping[str, str]) -> ConnectorSettings:
    given = settings_secrets.written(settings)
    return validated({k: variables.expand(v, k, environment, VARIABLE_PREFIX) for k, v in given.items()})


def as_bytes(content: object) -> bytes:
    """Of `spec_content`."""
    return content.encode() if isinstance(content, str) else jsontext.encode(content)


def sealed_upload(host: Host, upload: bytes) -> str:
    return host.vault.seal(b64encode(zlib.compress(upload, 1)).decode())


def stored_upload(host: Host, id: str) -> bytes | None:
    sealed = stored.upload(host.store, id)
    return zlib.decompress(b64decode(host.vault.unseal(sealed))) if sealed else None
