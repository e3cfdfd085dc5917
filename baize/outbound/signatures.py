"""Standard Webhooks signatures, which a receiver verifies with a stock library."""

import base64
import hmac

PREFIX = "whsec_"


def standard_key(secret: str) -> bytes:
    """Raises ValueError, so a settings model can call it to refuse a secret that no receiver could use."""
    encoded = secret.removeprefix(PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise ValueError(f"must be {PREFIX} and base64, as from `echo {PREFIX}$(openssl rand -base64 32)`")
    return key


def standard_signature(secret: str, id: str, timestamp: int | str, body: bytes) -> str:
    """One entry of the `webhook-signature` header: `v1,BASE64`."""
    digest = hmac.digest(standard_key(secret), f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def standard_headers(secret: str, id: str, timestamp: float, body: bytes) -> dict[str, str]:
    """`id` stays the same when a message is sent again; `timestamp` is that of the attempt."""
    seconds = int(timestamp)
    return {
        "webhook-id": id,
        "webhook-timestamp": str(seconds),
        "webhook-signature": standard_signature(secret, id, seconds, body),
    }
