from dataclasses import asdict, dataclass

from baize.access.roles import May, User
from baize.skills.service import Listed
from baize.web.parts import Parts
from baize.web.routes import Routes
from baize.web.skill_uploads import MOST_BYTES, uploaded

routes = Routes()


@dataclass
class SkillList:
    skills: list[Listed]


@dataclass(frozen=True, slots=True, kw_only=True)
class SkillView(Listed):
    body: str
    markdown: str
    eval_yaml: str | None


@routes("GET /v0/skills", May.ENTER)
def index(parts: Parts) -> SkillList:
    """List skills."""
    return SkillList(parts.skills.all())


@routes("POST /v0/skills", May.CONFIGURE, max_bytes=MOST_BYTES)
def upload(parts: Parts, user: User) -> Listed:
    """Upload a skill, or replace the one of the same name.

    The multipart field `file` holds a `.md`, or a `.zip` with a SKILL.md and perhaps an EVAL.yaml.
    """
    return parts.skills.put(uploaded(), user.name)


@routes("GET /v0/skills/<id>", May.SEE_ALL)
def get(parts: Parts, id: str) -> SkillView:
    """Get a skill."""
    pack, listed = parts.skills.get(id), asdict(parts.skills.listed(id))
    return SkillView(**listed, body=pack.skill.body, markdown=pack.markdown, eval_yaml=pack.eval_yaml)


@routes("DELETE /v0/skills/<id>", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> None:
    """Remove an uploaded skill that is no agent's default."""
    parts.skills.remove(id, user.name, parts.agents.all())
