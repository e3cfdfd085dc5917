"""Where runs were asked for, and what else was said there."""

from dataclasses import astuple

from baize import jsontext
from baize.channels.chat.links import WHO, Identity
from baize.channels.inbox import untrusted
from baize.jsontext import Json
from baize.runs.run import Run, Source, Status
from baize.store.database import Reader, Tx

MOST_EXCHANGES = 6
MOST_QUOTED = 1800  # Characters of one message.


def record(tx: Tx, run: Run, identity: Identity, thread: str, address: Json, said: str) -> None:
    tx.execute(
        f"INSERT INTO chat_origins SELECT ?, n, ?, ?, ? FROM chat_links WHERE {WHO}",
        *(run.n, thread, jsontext.dumps(address), said[: MOST_QUOTED + 1], *astuple(identity)),
    )


def address_of(db: Reader, run: Run, channel: str) -> Json | None:
    """Where to answer. A follow-up answers where the person last spoke in its conversation."""
    n = run.n
    if run.source == Source.FOLLOW_UP:
        asked = (
            "SELECT n FROM runs WHERE conversation_id = ? AND n < ? AND source != ? ORDER BY n DESC LIMIT 1"
        )
        n = db.value(asked, run.conversation_id, run.n, Source.FOLLOW_UP)
    origin = "SELECT address FROM chat_origins JOIN chat_links ON n = link WHERE run = ? AND channel = ?"
    address = db.value(origin, n, channel)
    return jsontext.loads(address) if address else None


def overheard(db: Reader, thread: str, user: str) -> str:
    """What others asked here since this person last did, and the replies. The thread shows all of it."""
    rows = db.all(
        "SELECT user, said, output FROM chat_origins CROSS JOIN runs ON n = run"
        " WHERE thread = ? ORDER BY run DESC LIMIT ?",
        *(thread, MOST_EXCHANGES),
    )
    exchanges: list[str] = []
    for speaker, said, reply in rows:
        if speaker == user:
            break
        exchanges.insert(
            0, f"{speaker}: {_quoted(said)}" + (f"\nThe agent: {_quoted(reply)}" if reply else "")
        )
    return untrusted.wrap("\n\n".join(exchanges), "others in this thread") if exchanges else ""


def ending(run: Run) -> str:
    """What to say when a run has ended."""
    if run.status == Status.SUCCEEDED:
        return (run.output or "").strip() or "The agent finished without a reply."
    return f"This {'failed' if run.status == Status.FAILED else f'was {run.status}'}. {run.error}"


def _quoted(text: str) -> str:
    return text if len(text) <= MOST_QUOTED else f"{text[:MOST_QUOTED]} [The rest was cut.]"
