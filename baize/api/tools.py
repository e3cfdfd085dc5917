from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from baize.access.roles import May, User
from baize.connectors import overview, trial
from baize.connectors.trial import Trial
from baize.jsontext import Json
from baize.store.pages import position
from baize.tools.contract import Effect
from baize.tools.policy import Guard, ReadFirst, ToolEdit
from baize.tools.tool import Tool
from baize.web.parts import Parts
from baize.web.routes import Routes

T = TypeVar("T")
routes = Routes()


@dataclass(frozen=True, slots=True)
class ToolView:
    name: str
    connector_id: str
    source: str
    enabled: bool
    description: str
    method: str | None
    path: str | None
    operation_id: str | None
    input_schema: Json
    effect: Effect
    require_approval: bool
    require_login: bool
    security_schemes: tuple[str, ...]
    read_before_write: Guard
    read_first: ReadFirst | None
    volatile: tuple[str, ...]

    @classmethod
    def of(cls, tool: Tool) -> "ToolView":
        contract, policy = tool.contract, tool.policy
        return cls(
            *(tool.name, tool.connector_id, tool.source, tool.enabled, tool.description),
            *(contract.method, contract.path, contract.operation_id, contract.input_schema),
            *(policy.effect, policy.require_approval, policy.require_login, contract.security_schemes),
            *(policy.read_before_write, policy.read_first, policy.volatile),
        )


class Slice(BaseModel):
    """A page of a list that is held in memory."""

    limit: int | None = Field(None, ge=1, description="Without it, the list is whole.")
    cursor: str | None = Field(None, description="The `next_cursor` of the previous page.")

    def of(self, whole: list[T]) -> tuple[list[T], str | None]:
        """The page, and the cursor of the next."""
        start = position(self.cursor) or 0
        end = start + (self.limit or len(whole))
        return whole[start:end], str(end) if end < len(whole) else None


class ToolQuery(Slice):
    q: str = Field("", max_length=500, description="Part of a name or path, or what the tool should do.")
    connector_id: str | None = None


@dataclass
class ToolList:
    tools: list[ToolView]
    next_cursor: str | None


class Attempt(BaseModel):
    model_config = ConfigDict(extra="forbid")

    arguments: dict[str, JsonValue] = Field({})


@routes("GET /v0/tools", May.SEE_ALL)
def index(parts: Parts, query: ToolQuery) -> ToolList:
    """List or search tools, disabled ones included."""
    found, cursor = query.of(overview.find_tools(parts.registry.catalog(), query.q, query.connector_id))
    return ToolList([ToolView.of(tool) for tool in found], cursor)


@routes("GET /v0/tools/<name>", May.SEE_ALL)
def get(parts: Parts, name: str) -> ToolView:
    """Get a tool."""
    return ToolView.of(parts.registry.catalog().get(name))


@routes("PATCH /v0/tools/<name>", May.CONFIGURE)
def edit(parts: Parts, user: User, name: str, body: ToolEdit) -> ToolView:
    """Change a tool's policy or description.

    The edit survives a re-import. `null` returns a field to its default.
    """
    return ToolView.of(parts.registry.edit(name, body, user.name))


@routes("POST /v0/tools/<name>/try", May.CONFIGURE)
def attempt(parts: Parts, user: User, name: str, body: Attempt) -> Trial:
    """Try a read.

    A write, or a read that needs approval, is refused.
    """
    return trial.read(
        parts.connectors, parts.registry.catalog(), parts.masker, name, body.arguments, user.name
    )
