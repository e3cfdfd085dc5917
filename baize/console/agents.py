from flask import Response, render_template, url_for
from pydantic import BaseModel

from baize import jsontext
from baize.access.roles import May, User
from baize.console.answers import go
from baize.console.navigation import Link
from baize.console.runs import MOST_FORM_BYTES
from baize.errors import Conflict, Invalid
from baize.runs.settings import AgentSettings
from baize.web.parts import Parts
from baize.web.routes import Routes, validated

routes = Routes()
links = [Link("Agents", "ui.agents.index", May.SEE_ALL)]


class AgentForm(BaseModel):
    system: str = ""
    tools: str = ""
    skills: str = ""
    pin: str = "{}"
    model: str
    max_steps: int

    def settings(self) -> AgentSettings:
        try:
            pin = jsontext.loads(self.pin)
        except ValueError as error:
            raise Invalid(f"This is not JSON: {error}.", field="pin") from None
        lists = {name: getattr(self, name).replace(",", " ").split() for name in ("tools", "skills")}
        return validated(AgentSettings, self.model_dump(exclude={"id"}) | lists | {"pin": pin})


class NewAgent(AgentForm):
    id: str


@routes("GET /ui/agents", May.SEE_ALL)
def index(parts: Parts) -> str:
    return render_template("agents/index.html", agents=parts.agents.all(), declared=parts.agents.is_declared)


@routes("GET /ui/new-agent", May.CONFIGURE)
def new(parts: Parts) -> str:
    return _form(parts, AgentSettings(), None)


@routes("POST /ui/agents", May.CONFIGURE, max_bytes=MOST_FORM_BYTES)
def add(parts: Parts, user: User, body: NewAgent) -> Response:
    if parts.agents.find(body.id):
        raise Conflict("There is already an agent with this name.", field="id")
    return save(parts, user, body.id, body)


@routes("GET /ui/agents/<id>", May.SEE_ALL)
def show(parts: Parts, id: str) -> str:
    return _form(parts, parts.agents.shown(parts.agents.get(id)), id)


@routes("POST /ui/agents/<id>", May.CONFIGURE, max_bytes=MOST_FORM_BYTES)
def save(parts: Parts, user: User, id: str, body: AgentForm) -> Response:
    parts.agents.put(id, body.settings(), user.name)
    return go(url_for(".show", id=id), f"{id} is saved.")


@routes("POST /ui/agents/<id>/remove", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> Response:
    parts.agents.remove(id, user.name)
    return go(url_for(".index"), f"{id} is removed.")


def _form(parts: Parts, agent: AgentSettings, id: str | None) -> str:
    declared = bool(id and parts.agents.is_declared(id))
    return render_template("agents/show.html", agent=agent, id=id, declared=declared, models=parts.models)
