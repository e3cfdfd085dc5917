"""What the outbox asks of a place that it sends to."""

import time
from collections.abc import Iterable, Mapping
from typing import Protocol

from werkzeug.http import parse_date

from baize.channels.outbox.deliveries import Delivery, Parcel
from baize.channels.outbox.settings import Retrying
from baize.outbound.http import Http, Request, Unreachable
from baize.runs.run import Run
from baize.store.events import Event

LONGEST_PAUSE_S = 3600


class Failure(Exception):
    """The message is shown to people, so it holds no secret and nothing of the answer's body."""

    def __init__(self, message: str, *, permanent: bool = False, pause_s: float = 0) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.pause_s = pause_s  # How long the destination asks to be left alone.

    @classmethod
    def of_status(cls, status: int, retry_after: str | None) -> "Failure":
        if status in (408, 429) or status >= 500:
            return cls(f"HTTP {status}.", pause_s=_pause_s(retry_after or ""))
        advice = "Redirects are not followed: configure the final URL" if status < 400 else "It was refused"
        return cls(f"HTTP {status}. {advice}.", permanent=True)


class Destination(Protocol):
    name: str

    @property
    def settings(self) -> Retrying: ...

    def wants(self, event: Event) -> bool:
        """Asked of every event in the log, so it looks at nothing else."""

    def parcels(self, run: Run, event: Event) -> Iterable[Parcel]: ...

    def send(self, delivery: Delivery) -> None:
        """Raises Failure. After a crash it may be called again for what has arrived."""


def post(http: Http, url: str, headers: Mapping[str, str], body: bytes, timeout_s: float) -> None:
    request = Request("POST", url, {"Content-Type": "application/json", **headers}, body)
    try:
        answer = http.send(request, timeout_s=timeout_s, write=True, max_bytes=65536)
    except Unreachable as error:
        raise Failure(str(error)) from None
    if not 200 <= answer.status < 300:
        raise Failure.of_status(answer.status, answer.headers.get("Retry-After"))


def _pause_s(retry_after: str) -> float:
    if retry_after.strip().isdecimal():
        return min(float(retry_after), LONGEST_PAUSE_S)
    date = parse_date(retry_after)
    return min(max(date.timestamp() - time.time(), 0), LONGEST_PAUSE_S) if date else 0
