"""Replays, their reports, and the skill drafts that come of them."""

from flask import Response, render_template, url_for
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.console.answers import go
from baize.corpus import draft
from baize.corpus.draft import Draft
from baize.corpus.replay.candidate import MOST_TRIALS
from baize.corpus.replay.comparison import Change
from baize.corpus.replay.job import Replay, State
from baize.errors import Invalid
from baize.skills.pack import pack_of
from baize.skills.polish import polished
from baize.web.parts import Parts
from baize.web.replay_reports import ReportQuery, report_file
from baize.web.routes import Paging, Routes, validated

MOST_BYTES = 8 * 2**20  # A form spells a Chinese character in nine bytes.
routes = Routes()


class IndexQuery(Paging):
    agent_id: str | None = None
    case_id: str | None = None


class ResultsQuery(Paging):
    change: Change | None = None


class CandidateForm(BaseModel):
    """Without an agent, each case is played by its own, unchanged."""

    agent_id: str | None = None
    case_id: str | None = None
    system: str = ""
    model: str | None = None
    skills: str = ""
    tool: str | None = None
    description: str | None = None
    trials: int = Field(1, ge=1, le=MOST_TRIALS)
    live_reads: bool = False


class DraftForm(BaseModel):
    """`base` is the replay whose candidate the draft is added to."""

    markdown: str
    eval_yaml: str | None = None
    agent_id: str | None = None
    base: str | None = None


@routes("GET /ui/replays", May.SEE_ALL)
def index(parts: Parts, query: IndexQuery) -> str:
    agents = parts.agents.all()
    return render_template(
        "replay/index.html",
        found=parts.replays.search(query.limit, query.cursor),
        summary=parts.corpus.summary(),
        agents=agents,
        agent=parts.agents.find(query.agent_id or "") or next(iter(agents), None),
        models=list(parts.models),
        query=query,
    )


@routes("POST /ui/replays", May.APPROVE, max_bytes=MOST_BYTES)
def start(parts: Parts, user: User, body: CandidateForm) -> Response:
    wanted = body.model_dump(include={"agent_id", "trials", "live_reads"})
    if body.agent_id:
        agent = parts.agents.get(body.agent_id)
        given = {"system": body.system, "model": body.model, "skills": body.skills.replace(",", " ").split()}
        wanted |= {name: value for name, value in given.items() if value != getattr(agent, name)}
    if bool(body.tool) != bool(body.description):
        raise Invalid("Give both a tool and its new description, or neither.", field="tool")
    if body.tool:
        wanted["tool_descriptions"] = {body.tool: body.description}
    wanted |= {"of_agent": body.agent_id, "case_ids": [body.case_id] if body.case_id else None}
    return go(url_for(".show", id=parts.replays.start(validated(Replay, wanted), user.name).id))


@routes("GET /ui/replays/<id>", May.SEE_ALL)
def show(parts: Parts, id: str, query: ResultsQuery) -> str:
    replays = parts.replays
    job, (replay, _) = replays.get(id), replays.request(id)
    drafts = [] if job.skill_id else list(replay.drafted())
    return render_template(
        "replay/show.html",
        job=job,
        replay=replay,
        draft=next(iter(drafts[-1:]), None),
        installed=any(name in parts.skills.current() for name in drafts[-1:]),
        totals=None if job.state is State.RUNNING else replays.totals(id),
        found=replays.worst_first(job, query.change, query.limit, query.cursor),
        query=query,
    )


@routes("GET /ui/replays/<id>/report", May.SEE_ALL)
def export(parts: Parts, id: str, query: ReportQuery) -> Response:
    return report_file(parts.replays, id, query)


@routes("POST /ui/replays/<id>/cancel", May.APPROVE)
def cancel(parts: Parts, user: User, id: str) -> Response:
    parts.replays.cancel(id, user.name)
    return go(url_for(".show", id=id))


@routes("GET /ui/replays/<id>/results/<int:position>", May.SEE_ALL)
def result(parts: Parts, id: str, position: int) -> str:
    job, one = parts.replays.get(id), parts.replays.result(id, position)
    return render_template("replay/result.html", job=job, one=one, position=position)


@routes("GET /ui/replays/<id>/results/<int:position>/draft", May.SEE_ALL)
def draft_of_result(parts: Parts, id: str, position: int) -> str:
    drafted = draft.of_package(parts.replays.failure(id, position))
    base = None if parts.replays.get(id).skill_id else id
    return _editor(drafted, base, ("Result", url_for(".result", id=id, position=position)))


@routes("GET /ui/runs/<id>/skill-draft", May.SEE_ALL)
def draft_of_run(parts: Parts, id: str) -> str:
    drafted = draft.of_run(parts.store, parts.corpus, id)
    return _editor(drafted, None, ("Run", url_for("ui.runs.show", id=id)))


@routes("GET /ui/replays/<id>/draft", May.SEE_ALL)
def draft_again(parts: Parts, id: str) -> str:
    return _editor(parts.replays.draft(id), id, ("Report", url_for(".show", id=id)))


@routes("POST /ui/skill-draft/replay", May.APPROVE, max_bytes=MOST_BYTES)
def try_draft(parts: Parts, user: User, body: DraftForm) -> Response:
    pack = pack_of(body.markdown, body.eval_yaml)
    base = parts.replays.request(body.base)[0] if body.base else Replay(of_agent=body.agent_id)
    replay = base.model_copy(update={"drafts": [pack.markdown], "case_ids": None})
    return go(url_for(".show", id=parts.replays.start(replay, user.name, pack.eval_yaml).id))


@routes("POST /ui/skill-draft/polish", May.APPROVE, max_bytes=MOST_BYTES)
def polish(parts: Parts, body: DraftForm) -> str:
    agent = parts.agents.find(body.agent_id or "")
    model = parts.replays.bench.model(agent.model if agent else next(iter(parts.models)))
    return render_template("replay/wording.html", markdown=polished(model, body.markdown))


@routes("POST /ui/skill-draft/install", May.CONFIGURE, max_bytes=MOST_BYTES)
def install(parts: Parts, user: User, body: DraftForm) -> Response:
    skill = parts.skills.put(pack_of(body.markdown, body.eval_yaml), user.name, replacing=False)
    return go(url_for("ui.skills.show", id=skill.id), f"Installed {skill.id}.")


@routes("POST /ui/replays/<id>/install", May.CONFIGURE)
def install_replayed(parts: Parts, user: User, id: str) -> Response:
    drafted = parts.replays.draft(id)
    return install(parts, user, DraftForm(markdown=drafted.markdown, eval_yaml=drafted.eval_yaml))


def _editor(drafted: Draft, base: str | None, back: tuple[str, str]) -> str:
    return render_template("replay/draft.html", draft=drafted, base=base, back=back)
