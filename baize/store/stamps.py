"""Ids and times. The database holds Unix seconds; everything that people see is UTC."""

import secrets
import time
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

Time = Annotated[datetime, AfterValidator(lambda value: value if value.tzinfo else value.replace(tzinfo=UTC))]


def new_id(kind: str) -> str:
    """Starts with the time, so that new rows land together at the end of an index."""
    return f"{kind}_{int(time.time() * 1000):011x}{secrets.token_hex(5)}"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def seconds(value: datetime | None) -> float | None:
    return value.timestamp() if value else None


def rfc3339(seconds: float) -> str:
    return moment(seconds).isoformat(timespec="microseconds")[:-6] + "Z"
