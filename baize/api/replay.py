from dataclasses import dataclass

from flask import Response
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.corpus import draft
from baize.corpus.draft import Draft
from baize.corpus.replay import report
from baize.corpus.replay.candidate import MOST_TRIALS, Candidate
from baize.corpus.replay.job import Job, Replay, State
from baize.errors import Unavailable
from baize.jsontext import Json
from baize.skills.pack import pack_of, renamed
from baize.skills.polish import polished
from baize.skills.service import Listed
from baize.store.pages import Page
from baize.web.parts import Parts
from baize.web.replay_reports import ReportQuery, report_file
from baize.web.routes import Paging, Routes

EVAL = "/v0/settings/eval"
MOST_BYTES = 4 * 2**20
routes = Routes()


class Wait(BaseModel):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for it to end.")


class Evaluate(BaseModel, extra="forbid"):
    agent_id: str
    case_ids: list[str] | None = None
    model: str | None = None
    trials: int = Field(1, ge=1, le=MOST_TRIALS)
    timeout_s: float = Field(300, gt=0, le=3600, description="For one trial.")
    wait: bool = Field(True, description="With false the answer comes at once, with no results yet.")


class Polish(BaseModel, extra="forbid"):
    markdown: str
    model: str = "default"


class Install(BaseModel, extra="forbid"):
    """What is left out comes from the run's draft."""

    id: str | None = None
    markdown: str | None = None
    eval_yaml: str | None = Field(None, description="An empty text installs none.")
    replace: bool = Field(False, description="Overwrite an uploaded skill of the same name.")


@dataclass
class Evaluated:
    replay_id: str
    results: list[Json]


@dataclass
class Polished:
    markdown: str


@routes(f"POST {EVAL}/replays", May.APPROVE, status=202, max_bytes=MOST_BYTES)
def start(parts: Parts, user: User, body: Replay) -> Job:
    """Start a replay of stored cases with a candidate.

    Tools answer from each case's recording, and no write is sent.
    """
    return parts.replays.start(body, user.name)


@routes(f"GET {EVAL}/replays", May.SEE_ALL)
def index(parts: Parts, query: Paging) -> Page[Job]:
    """List replays and evaluations of skills, newest first."""
    return parts.replays.search(query.limit, query.cursor)


@routes(f"GET {EVAL}/replays/<id>", May.SEE_ALL)
def get(parts: Parts, id: str, query: Wait) -> Job:
    """Get a replay's progress and counts."""
    return parts.replays.wait(id, query.wait)


@routes(f"GET {EVAL}/replays/<id>/report", May.SEE_ALL)
def export(parts: Parts, id: str, query: ReportQuery) -> Response:
    """Get the report of a finished replay, as the command line writes it."""
    return report_file(parts.replays, id, query)


@routes(f"GET {EVAL}/replays/<id>/results/<int:position>", May.SEE_ALL)
def result(parts: Parts, id: str, position: int) -> Json:
    """Get the result of one case, by its position from 0."""
    return report.written(parts.replays.result(id, position))


@routes(f"POST {EVAL}/replays/<id>/cancel", May.APPROVE)
def cancel(parts: Parts, user: User, id: str) -> Job:
    """Cancel a replay. The results so far are kept."""
    return parts.replays.cancel(id, user.name)


@routes("POST /v0/skills/<id>/eval/run", May.APPROVE)
def evaluate(parts: Parts, user: User, id: str, body: Evaluate) -> Evaluated:
    """Run a skill's EVAL.yaml with the real model and real reads. Writes are stubbed."""
    replays, candidate = parts.replays, Candidate(**body.model_dump(exclude={"case_ids", "wait"}))
    job = replays.evaluate(parts.skills.get(id), body.case_ids, candidate, user.name)
    if not body.wait:
        return Evaluated(job.id, [])
    if (job := replays.wait(job.id, float("inf"))).state is not State.FINISHED:
        raise Unavailable(f"The evaluation {job.id} was {job.state}. Start it again.", "not_finished")
    return Evaluated(job.id, [report.written(one) for _, one in replays.results(job.id)])


@routes(f"GET {EVAL}/runs/<id>/skill-draft", May.SEE_ALL)
def draft_of_run(parts: Parts, id: str) -> Draft:
    """Draft a skill from a run. Nothing is stored, and no model is asked."""
    return draft.of_run(parts.store, parts.corpus, id)


@routes(f"GET {EVAL}/replays/<id>/results/<int:position>/skill-draft", May.SEE_ALL)
def draft_of_result(parts: Parts, id: str, position: int) -> Draft:
    """Draft a skill from a case that the candidate failed."""
    return draft.of_package(parts.replays.failure(id, position))


@routes(f"POST {EVAL}/skill-draft/polish", May.APPROVE)
def polish(parts: Parts, body: Polish) -> Polished:
    """Have a model improve the wording of a draft."""
    return Polished(polished(parts.replays.bench.model(body.model), body.markdown))


@routes(f"POST {EVAL}/runs/<run_id>/skill-draft/install", May.CONFIGURE, max_bytes=MOST_BYTES)
def install(parts: Parts, user: User, run_id: str, body: Install) -> Listed:
    """Install a run's draft, as it is or as it was edited."""
    drafted = draft.of_run(parts.store, parts.corpus, run_id)
    markdown = body.markdown or drafted.markdown
    eval_yaml = drafted.eval_yaml if body.eval_yaml is None else body.eval_yaml
    pack = pack_of(renamed(markdown, body.id) if body.id else markdown, eval_yaml)
    return parts.skills.put(pack, user.name, replacing=body.replace)
