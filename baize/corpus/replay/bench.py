"""Plays cases against a candidate. Replay and EVAL.yaml differ only in where tools and answers come from."""

import logging
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count

import gevent
from gevent.pool import Pool

from baize import jsontext
from baize.corpus.replay.alignment import aligned, steps
from baize.corpus.replay.candidate import Candidate
from baize.corpus.replay.comparison import Change, Comparison, Side, change_of, tokens_of
from baize.corpus.replay.given import STAND_IN, Given, inferred_tools, with_stand_in
from baize.corpus.replay.live import LiveReads
from baize.corpus.replay.playback import Playback
from baize.corpus.replay.recording import Recording
from baize.corpus.replay.trial import Standing, Trial, judge
from baize.errors import Invalid, Refusal
from baize.evidence.case import Case
from baize.evidence.packages import Package
from baize.evidence.report import Result
from baize.evidence.scoring import score
from baize.evidence.timeline import Event, timeline_of
from baize.evidence.verdict import Verdict
from baize.model.client import Model
from baize.runs.agents import Agents
from baize.runs.dispatcher import Dispatcher
from baize.runs.kit import Kit
from baize.runs.run import Run, Status
from baize.runs.settings import Agent
from baize.skills.skill import Skill
from baize.store import events as log
from baize.store.database import Store
from baize.tools.contract import Invoker
from baize.tools.masking import MASK, Masker
from baize.tools.registry import Registry
from baize.tools.tool import Catalog, Tool
from baize.tools.toolbox import Toolbox

KEPT_RUNS = 500  # The newest evaluation runs. Reports hold their own copy of what they show.
PRUNE_EVERY = 50

Entry = Package | Case | Result  # A recorded case, one of an EVAL.yaml, or one that could not be read.


@dataclass(frozen=True, slots=True)
class Played:
    comparison: Comparison
    worst: Package | None = None  # The case with the events of its worst trial, from which to draft a skill.


@dataclass(frozen=True, slots=True)
class Bench:
    store: Store
    dispatcher: Dispatcher
    agents: Agents
    models: Mapping[str, Model]
    registry: Registry
    skills: Callable[[], Mapping[str, Skill]]
    invoker: Callable[[str], Invoker]
    mask_keys: list[str]

    def match(self, candidate: Candidate, user: str | None = None) -> "Match":
        """Raises a Refusal for a candidate that could play no case."""
        if candidate.agent_id:
            self.agents.get(candidate.agent_id)
        if candidate.model:
            self.model(candidate.model)
        self.agents.check_skills([id for id in candidate.skills or () if id not in candidate.drafted()])
        return Match(self, candidate, user)

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise Invalid(
                f"model: there is no {name!r}; choose one of {', '.join(self.models)}.", field="model"
            )
        return self.models[name]

    def prune(self) -> None:
        surplus = (
            "SELECT id FROM conversations WHERE owner = 'eval' ORDER BY last_run DESC LIMIT 100 OFFSET ?"
        )
        while ids := [row[0] for row in self.store.all(surplus, KEPT_RUNS)]:
            with self.store.write() as tx:
                ended = "DELETE FROM runs WHERE conversation_id = ? AND ended_at IS NOT NULL"
                gone = [id for id in ids if tx.execute(ended, id)]
                for id in gone:
                    tx.execute("DELETE FROM conversations WHERE id = ?", id)
            if not gone:
                return


class Match:
    """One candidate, against any number of cases."""

    def __init__(self, bench: Bench, candidate: Candidate, user: str | None) -> None:
        self._bench = bench
        self._candidate = candidate
        self._user = user
        self._drafts = candidate.drafted()
        self._skills = {**bench.skills(), **self._drafts}
        self._catalog = bench.registry.catalog()
        self._masker = Masker(bench.mask_keys, [STAND_IN])
        self._whole: dict[str, Toolbox] = {}
        self._todays: dict[str, Toolbox] = {}

    def play(self, entries: Iterable[Entry]) -> Generator[tuple[int, Played], None, None]:
        """As they finish, each with its position. Only the cases in progress are in memory."""
        pool = Pool(self._candidate.concurrency)
        finished = pool.imap_unordered(lambda at, one: (at, self._played(one)), count(), entries)
        try:
            for done, played in enumerate(finished, 1):
                yield played
                if done % PRUNE_EVERY == 0:
                    self._bench.prune()
        finally:
            finished.kill()
            pool.kill()
        self._bench.prune()

    def _played(self, entry: Entry) -> Played:
        if isinstance(entry, Result):
            return Played(Comparison(entry.id, Change.ERROR, remarks=[entry.error or ""]))
        gevent.sleep()  # Live requests get their turn between cases.
        package = entry if isinstance(entry, Package) else Package(entry, [], "EVAL.yaml")
        try:
            return self._compare(package, recorded=package is entry)
        except Refusal as refusal:
            problem = refusal.message
        except Exception:  # An imported snapshot can be of any shape, and the other cases still count.
            logging.getLogger(__name__).exception("The case %s could not be played", package.id)
            problem = "an internal error stopped this case. The log has the details."
        return Played(Comparison(package.id, Change.ERROR, remarks=[f"{package.source}: {problem}"]))

    def _compare(self, package: Package, recorded: bool) -> Played:
        # `expect_codes` describes the recorded run. The candidate's task is to pass.
        case = package.case.model_copy(update={"expect_codes": None}) if recorded else package.case
        given, mask = Given.of(case), self._masker.mask
        before = score(case, package.events) if recorded else None
        earlier, calls = given.earlier(package), timeline_of(package.events, case.writes).calls
        agent = self._agent(given)
        tools = (given.tools or inferred_tools(case, calls)) if recorded else None
        toolbox = self._whole_catalog(agent) if tools is None else self._toolbox(agent, tools)
        live = LiveReads(lambda: self._today(agent), self._bench.invoker, self._user)
        trials, live_reads = [], 0
        for _ in range(self._candidate.trials):
            recording = Recording(calls, toolbox.tools, given.pin if given.tools else {}, len(earlier))
            playback = Playback(case, toolbox, recording, live if self._candidate.live_reads else None)
            run = self._rehearse(agent, toolbox, playback, given)
            trials.append(self._trial(case, run, earlier, recording, before))
            live_reads += playback.live_reads
        worst = min(trials, key=lambda trial: trial.standing)
        change, remarks = change_of(before, worst)
        if recorded and live_reads:
            remarks.append(f"Reads that went to the real service: {live_reads}")
        standings = [trial.standing for trial in trials]
        comparison = Comparison(
            package.id,
            change,
            " ".join(mask(given.input or "").split())[:200],
            Side.of(before, case.source_run_id, tokens_of(package.events)) if before else None,
            Side.of(worst.verdict, worst.run.id, worst.run.tokens),
            len(trials),
            standings.count(Standing.PASSED),
            Standing.PASSED in standings and not {Standing.PASSED, Standing.UNSURE}.issuperset(standings),
            sum(trial.run.tokens for trial in trials),
            worst.notes + remarks,
            aligned(
                steps(case, package.events, before, len(earlier), mask) if before else [],
                steps(case, worst.events, worst.verdict, len(earlier), mask),
            ),
        )
        return Played(
            comparison, None if worst.verdict.passed else Package(case, worst.events, package.source)
        )

    def _agent(self, given: Given) -> Agent:
        candidate, agents = self._candidate, self._bench.agents
        id = candidate.agent_id or given.agent_id
        found = list(filter(None, [agents.find(id)])) if id else agents.all()
        if len(found) != 1:
            problem = f"there is no agent {id!r}" if id else "the case names no agent"
            raise Invalid(f"{problem}. Say which is to play it, with --agent or `agent_id`.")
        (agent,) = found
        chosen = (candidate.skills, given.chosen_skills, agent.skills)
        skills = [*next(ids for ids in chosen if ids is not None), *self._drafts]
        if unknown := [id for id in skills if id not in self._skills]:
            raise Invalid(
                f"there is no skill {unknown[0]!r}. Put it in `skills_dir`, or give it with --skill."
            )
        # Away from the service, a pin whose variable is not set comes masked.
        pin = {key: given.pin.get(key, MASK) if value == MASK else value for key, value in agent.pin.items()}
        changes = {
            "system": agent.system if candidate.system is None else candidate.system,
            "model": candidate.model or agent.model,
            "skills": list(dict.fromkeys(skills)),
            "pin": {key: with_stand_in(value) for key, value in pin.items()},
        }
        return agent.model_copy(update=changes)

    def _toolbox(self, agent: Agent, tools: Iterable[Tool]) -> Toolbox:
        """Each tool has the description that is under test."""
        described, today = {}, self._catalog.tools
        for tool in tools:
            text = self._candidate.tool_descriptions.get(tool.name) or today.get(tool.name, tool).description
            policy = replace(tool.policy, description=text)
            described[tool.name] = tool if text == tool.description else replace(tool, policy=policy)
        return Toolbox(Catalog(0, described), agent.tools, agent.pin, agent.system)

    def _whole_catalog(self, agent: Agent) -> Toolbox:
        """Indexed once, as it may hold thousands of tools."""
        if agent.id not in self._whole:
            self._whole[agent.id] = self._toolbox(agent, self._catalog.tools.values())
        return self._whole[agent.id]

    def _today(self, agent: Agent) -> Toolbox:
        """Looked up at each read, as an admin may gate a tool while a replay is in progress."""
        catalog = self._bench.registry.catalog()
        if agent.id not in self._todays or self._todays[agent.id].version != catalog.version:
            self._todays[agent.id] = Toolbox(catalog, agent.tools, self._bench.agents.get(agent.id).pin)
        return self._todays[agent.id]

    def _rehearse(self, agent: Agent, toolbox: Toolbox, playback: Playback, given: Given) -> Run:
        model = self._bench.model(agent.model)
        kit = Kit(agent, model, toolbox, self._skills, lambda _: playback, self._masker, playback.recall)
        return self._bench.dispatcher.rehearse(kit, *given.opening(), self._candidate.timeout_s)

    def _trial(
        self, case: Case, run: Run, earlier: list[Event], recording: Recording, baseline: Verdict | None
    ) -> Trial:
        store = self._bench.store
        own = [jsontext.loads(event.to_json()) for event in log.of_run(store, run.id)]
        calls = [event["data"] for event in own if event["type"] == "llm.tool_call"]
        # A run that fails by the model's own doing ends with a turn that calls nothing.
        turns = store.value("SELECT count(*) FROM turns WHERE run = ?", run.n)
        broke_off = run.status == Status.FAILED and turns == (calls[-1]["turn"] if calls else 0)
        for call in calls:
            call["turn"] += len(earlier)  # Later than every turn of the history.
        return judge(case, run, [*earlier, *own], recording, baseline, broke_off)
