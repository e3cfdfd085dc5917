from flask import Response, render_template, url_for
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.console.answers import go
from baize.console.navigation import Link
from baize.corpus.replay.candidate import MOST_TRIALS, Candidate
from baize.errors import Invalid
from baize.runs.settings import AgentSettings
from baize.skills.pack import pack_of
from baize.skills.service import holders_of
from baize.web.parts import Parts
from baize.web.routes import Routes
from baize.web.skill_uploads import MOST_BYTES, uploaded

BLANK = "---\nname: \ndescription: \ntools: []\n---\n\n"
routes = Routes()
links = [Link("Skills", "ui.skills.index", May.SEE_ALL)]


class SkillForm(BaseModel):
    markdown: str
    eval_yaml: str | None = None


class EvalForm(BaseModel):
    agent_id: str
    trials: int = Field(1, ge=1, le=MOST_TRIALS)


class DefaultForm(BaseModel):
    agent_id: str


@routes("GET /ui/skills", May.SEE_ALL)
def index(parts: Parts) -> str:
    agents = parts.agents.all()
    skills = [(skill, holders_of(skill.id, agents)) for skill in parts.skills.all()]
    return render_template("skills/index.html", skills=skills, blank=BLANK)


@routes("POST /ui/skills", May.CONFIGURE, max_bytes=MOST_BYTES)
def write(parts: Parts, user: User, body: SkillForm) -> Response:
    skill = parts.skills.put(pack_of(body.markdown, body.eval_yaml), user.name, replacing=False)
    return go(url_for(".show", id=skill.id), f"Added {skill.id}.")


@routes("POST /ui/skill-upload", May.CONFIGURE, max_bytes=MOST_BYTES)
def upload(parts: Parts, user: User) -> Response:
    pack = uploaded()
    verb = "Replaced" if pack.skill.id in parts.skills.current() else "Added"
    return go(url_for(".show", id=parts.skills.put(pack, user.name).id), f"{verb} {pack.skill.id}.")


@routes("GET /ui/skills/<id>", May.SEE_ALL)
def show(parts: Parts, id: str) -> str:
    pack, agents, tools = parts.skills.get(id), parts.agents.all(), parts.registry.catalog().tools
    return render_template(
        "skills/show.html",
        pack=pack,
        listed=parts.skills.listed(id),
        cases=pack.cases(),
        agents=[agent.id for agent in agents],
        holders=holders_of(id, agents),
        editable=[a.id for a in agents if not parts.agents.is_declared(a.id) and id not in a.skills],
        unknown=[name for name in pack.skill.tools if name not in tools],
        jobs=parts.replays.search(5, skill_id=id).items,
    )


@routes("POST /ui/skills/<id>", May.CONFIGURE, max_bytes=MOST_BYTES)
def save(parts: Parts, user: User, id: str, body: SkillForm) -> Response:
    pack = pack_of(body.markdown, body.eval_yaml, fallback_id=id)
    if pack.skill.id != id:
        raise Invalid(f"Keep the name {id}. For another name, add a new skill.", field="markdown")
    parts.skills.put(pack, user.name)
    return go(url_for(".show", id=id), "Saved.")


@routes("POST /ui/skills/<id>/default", May.CONFIGURE)
def make_default(parts: Parts, user: User, id: str, body: DefaultForm) -> Response:
    skills = dict.fromkeys([*parts.agents.get(body.agent_id).skills, id])
    parts.agents.put(body.agent_id, AgentSettings(skills=list(skills)), user.name)
    return go(url_for(".show", id=id), f"{body.agent_id} now always has this skill.")


@routes("POST /ui/skills/<id>/remove", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> Response:
    parts.skills.remove(id, user.name, parts.agents.all())
    return go(url_for(".index"), f"Removed {id}.")


@routes("POST /ui/skills/<id>/evaluate", May.APPROVE)
def evaluate(parts: Parts, user: User, id: str, body: EvalForm) -> Response:
    job = parts.replays.evaluate(parts.skills.get(id), None, Candidate(**body.model_dump()), user.name)
    return go(url_for("ui.replay.show", id=job.id))
