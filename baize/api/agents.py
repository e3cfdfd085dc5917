from dataclasses import dataclass

from baize.access.roles import May, User
from baize.runs.settings import Agent, AgentSettings
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


class AgentUpdate(AgentSettings):
    id: str | None = None  # Ignored, so that what GET returns can be sent back.


@dataclass
class AgentList:
    agents: list[Agent]


@routes("GET /v0/agents", May.ENTER)
def index(parts: Parts) -> AgentList:
    """List agents."""
    return AgentList(list(map(parts.agents.shown, parts.agents.all())))


@routes("GET /v0/agents/<id>", May.ENTER)
def get(parts: Parts, id: str) -> Agent:
    """Get an agent."""
    return parts.agents.shown(parts.agents.get(id))


@routes("PUT /v0/agents/<id>", May.CONFIGURE)
def put(parts: Parts, user: User, id: str, body: AgentUpdate) -> Agent:
    """Create or change an agent.

    Fields that are left out stay as they were, as do pinned secrets that are sent back masked.
    """
    return parts.agents.shown(parts.agents.put(id, body, user.name))


@routes("DELETE /v0/agents/<id>", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> None:
    """Remove an agent. Its unfinished runs fail at their next step."""
    parts.agents.remove(id, user.name)
