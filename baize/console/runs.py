from functools import partial
from typing import Any, Literal

from flask import Response, render_template, url_for
from pydantic import BaseModel

from baize.access.roles import May, User
from baize.console.answers import changed, go
from baize.console.navigation import Link
from baize.console.timeline import Seen, timeline, title
from baize.errors import NotFound
from baize.runs.journal import whole_result
from baize.runs.lifecycle import NewRun
from baize.runs.run import Source
from baize.runs.service import MOST_INPUT, RunFilter
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

MOST_FORM_BYTES = 13 * MOST_INPUT  # A character takes up to 12 bytes in a form.

routes = Routes()
links = [Link("Runs", "ui.runs.index", May.ENTER)]


class RunQuery(RunFilter, Paging):
    pass


class Start(BaseModel):
    agent_id: str
    input: str = ""
    conversation_id: str | None = None
    then: Literal["run", "conversation"] = "run"


@routes("GET /ui/runs", May.ENTER)
def index(parts: Parts, user: User, query: RunQuery) -> str:
    found = parts.runs.search(query, user, query.limit, query.cursor)
    return render_template(
        "runs/index.html", found=found, title=partial(title, parts.store), **_agents(parts)
    )


@routes("GET /ui/runs/new", May.RUN)
def new(parts: Parts) -> str:
    return start_page(parts, "run")


@routes("POST /ui/runs", May.RUN, max_bytes=MOST_FORM_BYTES)
def start(parts: Parts, user: User, body: Start) -> Response:
    new = NewRun(body.agent_id, body.input, Source.CONSOLE, user.owner, user.name, body.conversation_id)
    run = parts.runs.start(new)
    if body.then == "conversation":
        return go(url_for("ui.conversations.show", id=run.conversation_id))
    return go(url_for(".show", id=run.id))


@routes("GET /ui/runs/<id>", May.ENTER)
def show(parts: Parts, user: User, id: str) -> str:
    return render_template("runs/show.html", line=timeline(parts, parts.runs.get(id, user)))


@routes("GET /ui/runs/<id>/live", May.ENTER)
def live(parts: Parts, user: User, id: str, query: Seen) -> str | None:
    run = parts.runs.get(id, user)
    return (
        render_template("runs/live.html", line=timeline(parts, run)) if query.is_behind(parts, run) else None
    )


@routes("GET /ui/runs/<id>/calls/<call_id>", May.ENTER)
def call(parts: Parts, user: User, id: str, call_id: str) -> str:
    """Fetched when a step is unfolded, so that big results cost nothing until then."""
    run = parts.runs.get(id, user)
    if not (found := timeline(parts, run).calls.get(call_id)):
        raise NotFound("call", call_id)
    return render_template("runs/call.html", call=found, whole=whole_result(parts.store, run, call_id))


@routes("POST /ui/runs/<id>/stop", May.RUN)
def stop(parts: Parts, user: User, id: str) -> Response:
    parts.runs.cancel(id, user)
    return changed(url_for(".show", id=id))


def start_page(parts: Parts, then: str) -> str:
    return render_template("runs/new.html", then=then, **_agents(parts))


def _agents(parts: Parts) -> dict[str, Any]:
    """Their ids, and what the configuration says about their models."""
    agents = parts.agents.all()
    users: dict[str, list[str]] = {}
    for agent in agents:
        if (model := parts.models.get(agent.model)) and model.settings.label:
            users.setdefault(model.settings.label, []).append(agent.id)
    labels = [text if len(ids) == len(agents) else f"{', '.join(ids)}: {text}" for text, ids in users.items()]
    return {"agents": [agent.id for agent in agents], "labels": labels}
