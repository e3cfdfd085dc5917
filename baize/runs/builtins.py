"""The runtime's own tools. They send nothing anywhere."""

from collections.abc import Callable

from baize.errors import Invalid
from baize.jsontext import Json
from baize.runs.journal import Journal, whole_result
from baize.runs.kit import Kit
from baize.tools.contract import Contract, Effect
from baize.tools.offer import SEARCH_TOOLS
from baize.tools.results import READ_RESULT, select

ACTIVATE_SKILL = Contract(
    name="activate_skill",
    description="Load the instructions of a skill that the system prompt lists.",
    input_schema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    effect=Effect.READ,
)


def search_tools(journal: Journal, kit: Kit, arguments: Json) -> Json:
    tools = kit.toolbox.tools
    names = kit.toolbox.offer.search(_text(arguments, "query"))
    return {"tools": [{"name": name, "description": tools[name].description[:120]} for name in names]}


def read_result(journal: Journal, kit: Kit, arguments: Json) -> Json:
    content = whole_result(journal.store, journal.run, _text(arguments, "call_id"))
    if content is None and kit.recall:
        return kit.recall(arguments)
    if content is None:
        raise Invalid("No result with that call_id was cut. Copy it from `_cut`.")
    return select(content, arguments, kit.budget)


def activate_skill(journal: Journal, kit: Kit, arguments: Json) -> Json:
    if not (skill := kit.skills.get(_text(arguments, "id"))):
        raise Invalid(f"There is no such skill. There are: {', '.join(kit.skills) or 'none'}.")
    return {"skill": skill.id, "instructions": skill.body}


def _text(arguments: Json, name: str) -> str:
    if isinstance(value := arguments.get(name), str):
        return value
    raise Invalid(f"Give `{name}` as a string.")


BUILT_IN: dict[str, Callable[[Journal, Kit, Json], Json]] = {
    SEARCH_TOOLS.name: search_tools,
    READ_RESULT.name: read_result,
    ACTIVATE_SKILL.name: activate_skill,
}
