"""A conversation as messages for the model, built from stored runs. Calls never part from their results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from baize import jsontext
from baize.jsontext import Json
from baize.runs.journal import Journal, call_id
from baize.runs.run import Run, Status
from baize.store.database import Reader

NOT_SENT = {"error": {"code": "not_sent", "message": "The run ended first. This call was not carried out."}}

Place = tuple[int, int]  # A run's number, and a turn of it. Turn 0 is its input.


@dataclass(frozen=True, slots=True)
class Block:
    """An input, or one whole turn: the units that compaction may cut between."""

    place: Place
    messages: list[Json]


@dataclass(frozen=True, slots=True)
class Past:
    """What came before a run, or before its latest summary."""

    blocks: list[Block]
    summary: str = ""
    covers: Place = (-1, 0)

    def then(self, current: Sequence[Block]) -> list[Block]:
        """What the summary leaves. An input stays for as long as one of its turns does."""
        blocks = [*self.blocks, *current]
        runs = {block.place[0] for block in blocks if block.place > self.covers} | {current[0].place[0]}
        return [b for b in blocks if b.place > self.covers or (b.place[1] == 0 and b.place[0] in runs)]

    def messages(self, blocks: Sequence[Block]) -> list[Json]:
        # Not in the system prompt: a summary repeats what services and strangers wrote.
        opening = [
            {"role": "user", "content": f"A summary of the conversation so far:\n\n{self.summary}"},
            {"role": "assistant", "content": "Noted."},
        ]
        return (opening if self.summary else []) + [message for block in blocks for message in block.messages]


def current(journal: Journal) -> list[Block]:
    results = {call.id: call.content for call in journal.calls if call.closed}
    return _blocks(journal.run.n, journal.run.input, [turn.message for turn in journal.turns], results)


def past(db: Reader, run: Run, own_summaries: bool = True) -> Past:
    row = db.one(
        "SELECT run, turn, text FROM summaries WHERE conversation_id = ? AND made_by <= ?"
        " ORDER BY id DESC LIMIT 1",
        *(run.conversation_id, run.n if own_summaries else run.n - 1),
    )
    covers, summary = ((row["run"], row["turn"]), row["text"]) if row else ((-1, 0), "")
    earlier, span = "conversation_id = ? AND n >= ? AND n < ?", (run.conversation_id, covers[0], run.n)
    runs = db.all(f"SELECT n, input, status, error FROM runs WHERE {earlier} ORDER BY n", *span)
    if not runs:
        return Past([], summary, covers)
    turns = defaultdict(list)
    for n, message in db.all(
        f"SELECT n, message FROM runs JOIN turns ON run = n WHERE {earlier} ORDER BY n, turn", *span
    ):
        turns[n].append(jsontext.loads(message))
    rows = db.all(
        f"SELECT data FROM runs JOIN events ON run_id = runs.id WHERE {earlier} AND type = 'tool.result'",
        *span,
    )
    results = {data["tool_call_id"]: data["content"] for data in (jsontext.loads(row[0]) for row in rows)}
    blocks = []
    for n, input, status, error in runs:
        blocks += _blocks(n, input, turns[n], results)
        if status != Status.SUCCEEDED:
            closing = {"role": "assistant", "content": f"[This run ended as {status}: {error}]"}
            blocks.append(Block((n, len(turns[n]) + 1), [closing]))
    return Past(blocks, summary, covers)


def given(messages: Sequence[Json]) -> Past:
    """A past that comes from a case rather than from stored runs."""
    blocks: list[Block] = []
    for message in messages:
        if message.get("role") == "tool" and blocks:
            blocks[-1].messages.append(message)
        else:
            blocks.append(Block((0, len(blocks) + 1), [message]))
    return Past(blocks)


def _blocks(n: int, input: str, turns: Sequence[Json], results: Mapping[str, Json]) -> list[Block]:
    blocks = [Block((n, 0), [{"role": "user", "content": input}])]
    for turn, message in enumerate(turns, 1):
        answers = [
            {
                "role": "tool",
                "tool_call_id": asked["id"],
                "content": jsontext.dumps(results.get(call_id(n, turn, position), NOT_SENT)),
            }
            for position, asked in enumerate(message.get("tool_calls") or ())
        ]
        # Providers refuse an assistant message that has nothing in it.
        said = message if answers or message.get("content") else message | {"content": "[No reply]"}
        blocks.append(Block((n, turn), [said, *answers]))
    return blocks
