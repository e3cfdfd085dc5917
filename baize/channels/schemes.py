"""How each sender proves that a request is its own: one table, and the verifier that reads it."""

import base64
import hmac
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from baize.errors import Unauthorized
from baize.outbound.signatures import standard_key

TOLERANCE_S = 300

Encoding = Literal["hex", "base64", "secret"]


class Headers(Protocol):
    def get(self, name: str, default: str, /) -> str:
        """In any letter case, decoded as Latin-1."""


@dataclass(frozen=True, slots=True)
class Scheme:
    """HMAC-SHA256 over `signed`, unless the encoding is `secret`: then the header holds the secret itself."""

    header: str
    prefix: str = ""
    encoding: Encoding = "hex"
    signed: str = "{body}"
    timestamp_header: str = ""
    id_header: str = ""
    event_header: str = ""
    key: Callable[[str], bytes] = str.encode

    def sign(self, secret: str, body: bytes) -> dict[str, str]:
        """The headers for sending this body now, in a scheme that signs no id."""
        timestamp = str(int(time.time()))
        signature = self.prefix + self._proof(secret, body, timestamp, "").decode()
        return {self.header: signature} | (
            {self.timestamp_header: timestamp} if self.timestamp_header else {}
        )

    def verify(self, secrets: Sequence[str], headers: Headers, body: bytes, now: float | None = None) -> None:
        """Raises Unauthorized. The time is judged last, so that only the real sender hears of it."""
        timestamp = self._required(headers, self.timestamp_header) if self.timestamp_header else ""
        id = self._required(headers, self.id_header) if "{id}" in self.signed else ""
        offered = self._offered(self._required(headers, self.header))
        proofs = [self._proof(secret, body, timestamp, id) for secret in secrets]
        if not any(hmac.compare_digest(proof, one) for proof in proofs for one in offered):
            advice = "" if self.encoding == "secret" else ", and that nothing changes the body on its way"
            raise _invalid(
                f"{self.header} does not match. Check that both sides have the same secret{advice}."
            )
        if timestamp and not _is_recent(timestamp, now or time.time()):
            raise Unauthorized(
                f"{self.timestamp_header} must be Unix seconds within {TOLERANCE_S} s of ours.",
                "timestamp_skew",
            )

    def _required(self, headers: Headers, name: str) -> str:
        if value := headers.get(name, "").strip():
            return value
        raise _invalid(f"The header {name} is missing. Check the channel's scheme and the sender's secret.")

    def _offered(self, value: str) -> list[bytes]:
        """A sender that is changing its secret lists several, with spaces or commas between them."""
        if self.encoding == "secret":
            found = (
                [value[len(self.prefix) :].strip()] if value.lower().startswith(self.prefix.lower()) else []
            )
        else:
            pieces = value.split(self.prefix)[1:] if self.prefix else [value]
            found = [word for piece in pieces for word in piece.replace(",", " ").split()]
        return [(one.lower() if self.encoding == "hex" else one).encode("latin-1") for one in found]

    def _proof(self, secret: str, body: bytes, timestamp: str, id: str) -> bytes:
        if self.encoding == "secret":
            return secret.encode()
        before, after = (
            part.format(timestamp=timestamp, id=id).encode("latin-1") for part in self.signed.split("{body}")
        )
        digest = hmac.digest(self.key(secret), before + body + after, "sha256")
        return digest.hex().encode() if self.encoding == "hex" else base64.b64encode(digest)


def timestamped(stem: str) -> Scheme:
    """Baize's own scheme, under the headers STEM-Signature and STEM-Timestamp."""
    return Scheme(
        f"{stem}-Signature", "v1=", signed="{timestamp}.{body}", timestamp_header=f"{stem}-Timestamp"
    )


def _invalid(message: str) -> Unauthorized:
    return Unauthorized(message, "invalid_signature")


def _is_recent(timestamp: str, now: float) -> bool:
    return timestamp.isdecimal() and len(timestamp) < 12 and abs(int(timestamp) - int(now)) <= TOLERANCE_S


SCHEMES: Mapping[str, Scheme] = {
    "baize": timestamped("X-Baize-Inbox"),
    "standard": Scheme(
        "webhook-signature",
        "v1,",
        "base64",
        signed="{id}.{timestamp}.{body}",
        timestamp_header="webhook-timestamp",
        id_header="webhook-id",
        key=standard_key,
    ),
    "github": Scheme(
        "X-Hub-Signature-256", "sha256=", id_header="X-GitHub-Delivery", event_header="X-GitHub-Event"
    ),
    "gitea": Scheme("X-Gitea-Signature", id_header="X-Gitea-Delivery", event_header="X-Gitea-Event"),
    "jira": Scheme("X-Hub-Signature", "sha256=", id_header="X-Atlassian-Webhook-Identifier"),
    "grafana": Scheme("X-Grafana-Alerting-Signature"),
    "pagerduty": Scheme("X-PagerDuty-Signature", "v1=", id_header="X-Webhook-Id"),
    "sentry": Scheme("Sentry-Hook-Signature", id_header="Request-ID", event_header="Sentry-Hook-Resource"),
    "hmac": Scheme(""),
    "gitlab": Scheme(
        "X-Gitlab-Token", encoding="secret", id_header="Idempotency-Key", event_header="X-Gitlab-Event"
    ),
    "alertmanager": Scheme("Authorization", "Bearer ", "secret"),
}
