"""Notices an agent that sets itself off: its write fires a webhook, whose run writes again.

No sender says which write caused a delivery, so this goes by signs. They can mislead, which is why a
suspected loop loses no delivery: it only loses the exemptions that let it write without a person.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from baize import jsontext
from baize.channels.inbox.settings import InboxChannel
from baize.runs.run import Source
from baize.store.database import Row, Tx

ECHO_S = 120
STREAK_S = 15
MOST_WRITES = 32
TELLING_TEXT = range(12, 201)  # A shorter text turns up by chance. A longer one is compared by its start.

# The call, not its result: a service may send its webhook before it answers.
RECENT_WRITES = f"""
SELECT at, json_extract(data, '$.arguments') AS arguments, depth, conversation_id
FROM (SELECT run_id, at, data FROM events INDEXED BY events_writing
      WHERE type = 'llm.tool_call' AND json_extract(data, '$.effect') = 'write' AND at > ?
      ORDER BY at DESC LIMIT {MOST_WRITES * 8})
CROSS JOIN runs ON runs.id = run_id WHERE source = '{Source.INBOX}' LIMIT {MOST_WRITES}
"""


@dataclass(frozen=True, slots=True)
class Lineage:
    depth: int  # How many runs led here, each by a write.
    suspicion: str | None


def trace(tx: Tx, channel: InboxChannel, conversation_id: str | None, payload: Any) -> Lineage:
    now = time.time()
    writes = tx.all(RECENT_WRITES, now - ECHO_S)
    text = jsontext.dumps(payload) if writes else ""
    causes = (one for one in writes if one["conversation_id"] == conversation_id or _is_quoted(one, text))
    depth = max((cause["depth"] + 1 for cause in causes), default=0)
    streak = _streak(tx, channel.id, any(one["at"] > now - STREAK_S for one in writes))
    if depth > channel.max_echoes:
        sign = f"it echoes a write, after {depth - 1} runs that did the same (`max_echoes`)"
    elif streak > channel.max_streak:
        sign = f"{streak} deliveries in a row came just after an agent's write (`max_streak`)"
    else:
        return Lineage(depth, None)
    return Lineage(depth, f"This may be a loop: {sign}. Every write of this run waits for a person.")


def _streak(tx: Tx, channel: str, goes_on: bool) -> int:
    if not goes_on:
        tx.execute("DELETE FROM inbox_streaks WHERE channel = ?", channel)
        return 0
    count = "INSERT INTO inbox_streaks VALUES (?, 1) ON CONFLICT DO UPDATE SET length = length + 1"
    return int(tx.value(f"{count} RETURNING length", channel))


def _is_quoted(write: Row, payload: str) -> bool:
    """By its longest text, which is what the model wrote rather than a name that it copied."""
    arguments = jsontext.loads(write["arguments"]) if str(write["arguments"]).startswith("{") else {}
    text = max(_texts(arguments), key=len, default="").strip()[: TELLING_TEXT[-1]]
    return len(text) in TELLING_TEXT and jsontext.dumps(text)[1:-1] in payload


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
