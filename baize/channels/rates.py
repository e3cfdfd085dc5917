"""An allowance per minute that all workers share."""

import math
import time

from baize.errors import RateLimited
from baize.store.database import Tx


def spend(tx: Tx, name: str, per_minute: int) -> None:
    """A minute's allowance can go at once, and comes back evenly. Raises RateLimited."""
    now = time.time()
    row = tx.one("SELECT used, at FROM rates WHERE name = ?", name)
    used = max(min(row["used"], per_minute) - max(now - row["at"], 0) * per_minute / 60, 0) if row else 0
    if used + 1 > per_minute:
        wait_s = math.ceil((used + 1 - per_minute) * 60 / per_minute)
        raise RateLimited(f"The limit is {per_minute:,} a minute. Send it again in {wait_s} s.", wait_s)
    tx.execute("INSERT OR REPLACE INTO rates VALUES (?, ?, ?)", name, used + 1, now)
