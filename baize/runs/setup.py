"""The prompt, model and tools that one turn is given, and their record by content hash."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from baize import jsontext
from baize.jsontext import Json
from baize.runs import transcript
from baize.runs.builtins import ACTIVATE_SKILL
from baize.runs.journal import Journal
from baize.runs.kit import Kit
from baize.runs.run import Run
from baize.runs.transcript import Block
from baize.skills.skill import Skill
from baize.store.database import Reader, Tx
from baize.tools.offer import BUILT_IN_BYTES, MOST_TOOLS, SEARCH_TOOLS
from baize.tools.offer_definition import define
from baize.tools.results import READ_RESULT
from baize.tools.tool import Tool

LAST_TURN = "You have used all your steps. Call no more tools. Say what was done, and what was not."
ACTIVATE_DEFINITION = define(ACTIVATE_SKILL, (), BUILT_IN_BYTES, BUILT_IN_BYTES)
TOOL = TypeAdapter(Tool)


@dataclass(frozen=True, slots=True)
class Setup:
    system: str
    tools: list[Tool]
    definitions: list[bytes]
    record: Json


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What a run was given, as it was then."""

    agent_id: str
    input: str
    history: list[Json]  # The earlier conversation, as messages.
    system: str  # The agent's own prompt.
    prompt: str  # The system message that was sent, with skills.
    model: str
    skills: list[str]
    pin: Json
    tools: list[Tool]
    chosen_skills: list[str] | None  # Those that the caller named in place of the agent's.


def opening_tools(kit: Kit, blocks: Sequence[Block]) -> list[str]:
    """A "yes, go ahead" names no tool, so the inputs before it count too."""
    inputs = [block.messages[0]["content"] for block in blocks if block.messages[0]["role"] == "user"]
    return kit.toolbox.offer.first("\n".join(map(str, inputs[:-4:-1])))


def assemble(journal: Journal, kit: Kit, opening: list[str], blocks: Sequence[Block]) -> Setup:
    agent, run, offer = kit.agent, journal.run, kit.toolbox.offer
    wanted = agent.skills if run.skills is None else jsontext.loads(run.skills)
    loaded = [kit.skills[id] for id in wanted if id in kit.skills]
    others = [skill for skill in kit.skills.values() if skill.id not in wanted]
    system = _prompt(agent.system, loaded, others)
    # Tools are only ever added at the end, so that the provider's cache of the prompt keeps hitting.
    names = [*opening, *(name for skill in loaded for name in skill.tools), *_brought_in(journal, kit)]
    tools = [kit.toolbox.tools[name] for name in dict.fromkeys(names) if name in kit.toolbox.tools]
    tools = tools[3 - MOST_TOOLS :]
    definitions = [ACTIVATE_DEFINITION] if others else []
    if offer.searchable:
        definitions.append(offer.definition(SEARCH_TOOLS.name))
    definitions += [offer.definition(tool.name) for tool in tools]
    if any('"_cut":' in str(message["content"]) for block in blocks for message in block.messages[1:]):
        definitions.append(offer.definition(READ_RESULT.name))
    if len(journal.turns) >= agent.max_steps:
        system, definitions = f"{system}\n\n{LAST_TURN}".strip(), []
    record = {
        "system": agent.system,
        "prompt": system,
        "model": kit.model.settings.name,
        "skills": [skill.id for skill in loaded],
        "pin": agent.pin,
    }
    return Setup(system, tools, definitions, record)


def save(tx: Tx, setup: Setup) -> str:
    """The prompt and each tool are stored once, however many runs and selections of tools share them."""
    prompt = jsontext.digest(setup.record)
    parts = [prompt, *(tool.digest for tool in setup.tools)]
    whole = jsontext.digest(parts)
    if not tx.one("SELECT 1 FROM snapshots WHERE hash = ?", whole):
        tx.execute("INSERT INTO snapshots VALUES (?, ?)", whole, jsontext.dumps(parts))
        tx.execute("INSERT OR IGNORE INTO snapshots VALUES (?, ?)", prompt, jsontext.dumps(setup.record))
        for tool in setup.tools:
            if not tx.one("SELECT 1 FROM snapshots WHERE hash = ?", tool.digest):
                tx.execute("INSERT INTO snapshots VALUES (?, ?)", tool.digest, tool.to_json())
    return whole


def snapshot(db: Reader, run: Run) -> Snapshot:
    """The prompt of its first turn, and the tools of all its turns."""

    def body(hash: str) -> str:
        return str(db.value("SELECT body FROM snapshots WHERE hash = ?", hash))

    hashes = dict.fromkeys(
        row[0] for row in db.all("SELECT setup FROM turns WHERE run = ? ORDER BY turn", run.n)
    )
    setups = [jsontext.loads(body(hash)) for hash in hashes]
    blank = {"system": "", "prompt": "", "model": "", "skills": [], "pin": {}}
    record = jsontext.loads(body(setups[0][0])) if setups else blank
    tools = [TOOL.validate_json(body(hash)) for hash in dict.fromkeys(h for s in setups for h in s[1:])]
    past = transcript.past(db, run, own_summaries=False)
    history = past.messages(past.then([Block((run.n, 0), [])]))
    latest, chosen = list({t.name: t for t in tools}.values()), jsontext.loads(run.skills or "null")
    return Snapshot(run.agent_id, run.input, history, tools=latest, chosen_skills=chosen, **record)


def _prompt(system: str, loaded: Sequence[Skill], others: Sequence[Skill]) -> str:
    parts = [system, *(f"# Skill: {skill.id}\n\n{skill.body}" for skill in loaded)]
    if others:
        listing = "\n".join(f"- {skill.id}: {skill.description}" for skill in others)
        parts.append(f"When one of these skills fits the task, load it first with activate_skill:\n{listing}")
    return "\n\n".join(filter(None, parts))


def _brought_in(journal: Journal, kit: Kit) -> list[str]:
    names = []
    for call in journal.calls:
        names.append(call.name)
        if call.succeeded and call.name == SEARCH_TOOLS.name:
            names += [found.get("name") for found in call.content.get("tools", ())]
        elif (
            call.succeeded
            and call.name == ACTIVATE_SKILL.name
            and (skill := kit.skills.get(call.arguments["id"]))
        ):
            names += skill.tools
    return names
