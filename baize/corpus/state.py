"""Fetches the live state that a case's `expect_state` is checked against."""

from collections.abc import Callable

from pydantic import BaseModel

from baize.access import audit
from baize.access.roles import May, User
from baize.corpus.service import Corpus
from baize.errors import Forbidden, Invalid, Refusal
from baize.evidence.verdict import Verdict
from baize.jsontext import Json
from baize.runs.agents import Agents
from baize.runs.sight import failure_of
from baize.store.database import Store
from baize.tools import lone_read
from baize.tools.contract import Invoker
from baize.tools.registry import Registry
from baize.tools.toolbox import Pick, Toolbox


class Unreadable(Refusal):
    status = 502
    code = "state_unreadable"


class StateRead(BaseModel, extra="forbid"):
    tool: str
    arguments: Json = {}


class StateChecks:
    def __init__(
        self,
        store: Store,
        corpus: Corpus,
        registry: Registry,
        agents: Agents,
        invoker: Callable[[str], Invoker],
    ) -> None:
        self._store = store
        self._corpus = corpus
        self._registry = registry
        self._agents = agents
        self._invoker = invoker

    def check(self, id: str, read: StateRead, user: User) -> Verdict:
        """Stores the snapshot and scores again. A read that fails leaves the case as it was."""
        entry = self._corpus.entry(id)
        self._corpus.score(id)  # A draft is refused before anything is sent.
        pick = self._pick(read, entry.agent_id, user)
        tool, run_id = pick.tool, entry.source_run_id or id
        send = lone_read.prepare(pick, self._invoker, user.name, run_id, entry.agent_id or "")
        with self._store.write() as tx:
            audit.record(tx, user.name, "case.state_read", id, tool=tool.name, resource=pick.resource)
        result = send()
        content = self._corpus.mask(result.content)
        if result.is_error:
            raise Unreadable(f"{tool.name} failed, so the case is unchanged. {failure_of(content)}")
        self._corpus.update(id, {"state_snapshot": content}, user.name)
        return self._corpus.score(id)

    def _pick(self, read: StateRead, agent_id: str | None, user: User) -> Pick:
        catalog = self._registry.catalog()
        tool = catalog.get(read.tool)
        if not tool.enabled:
            raise Invalid(f"tool: {tool.name} is switched off. Choose another read tool.", field="tool")
        agent = self._agents.find(agent_id) if agent_id else None
        # Otherwise a state check would be a way round an agent's tools and pins.
        if not ((agent and agent.may_call(tool.name)) or user.may(May.CONFIGURE)):
            message = f"{tool.name} is not a tool of this case's agent, so only an admin can check with it."
            raise Forbidden(message, field="tool")
        return Toolbox(catalog, [tool.name], agent.pin if agent else {}).pick(tool.name, read.arguments)
