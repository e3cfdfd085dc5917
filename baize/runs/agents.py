"""Agents: those of the configuration file, and those made through the API or the console."""

from collections.abc import Callable, Collection, Sequence

from pydantic import ValidationError

from baize.access import audit
from baize.errors import Conflict, Invalid, NotFound
from baize.jsontext import dumps
from baize.runs.settings import Agent, AgentSettings
from baize.store.database import Store
from baize.tools.masking import MASK, Masker


class Agents:
    def __init__(
        self,
        store: Store,
        declared: Sequence[Agent],
        models: Collection[str],
        skills: Callable[[], Collection[str]],
        masker: Masker,
    ) -> None:
        self._store = store
        self._declared = {agent.id: agent for agent in declared}
        self._models = models
        self._skills = skills
        self._masker = masker

    def find(self, id: str) -> Agent | None:
        if id in self._declared:
            return self._declared[id]
        stored = self._store.value("SELECT settings FROM agents WHERE id = ?", id)
        return Agent.model_validate_json(stored) if stored else None

    def get(self, id: str) -> Agent:
        if agent := self.find(id):
            return agent
        raise NotFound("agent", id)

    def all(self) -> list[Agent]:
        stored = (row["id"] for row in self._store.all("SELECT id FROM agents ORDER BY id"))
        return [self.get(id) for id in dict.fromkeys((*self._declared, *stored))]

    def shown(self, agent: Agent) -> Agent:
        """For people, as a pinned argument can be a secret."""
        return agent.model_copy(update={"pin": self._masker.mask(agent.pin)})

    def is_declared(self, id: str) -> bool:
        """Whether it belongs to the configuration file."""
        return id in self._declared

    def put(self, id: str, settings: AgentSettings, actor: str) -> Agent:
        """What is left out stays as it was, so that setting a prompt never widens `tools`."""
        self._refuse_declared(id)
        earlier, changes = self.find(id), settings.model_dump(exclude_unset=True, exclude={"id"})
        for name, value in settings.pin.items():
            if MASK in dumps(value):  # What was read masked and sent back keeps its value.
                if not earlier or value != self.shown(earlier).pin.get(name):
                    raise Invalid(f"pin.{name}: {MASK} hides a secret. Enter this pin in full.", field="pin")
                changes["pin"][name] = earlier.pin[name]
        try:
            agent = Agent.model_validate((earlier.model_dump() if earlier else {"id": id}) | changes)
        except ValidationError as error:
            raise Invalid.of(error) from None
        if agent.model not in self._models:
            raise Invalid(f"model: choose one of {', '.join(self._models)}.", field="model")
        self.check_skills(settings.skills)
        with self._store.write() as tx:
            tx.execute("INSERT OR REPLACE INTO agents VALUES (?, ?)", id, agent.model_dump_json())
            detail = changes | ({"pin": self.shown(agent).pin} if "pin" in changes else {})
            audit.record(tx, actor, "agent.changed" if earlier else "agent.added", id, detail=detail)
        return agent

    def remove(self, id: str, actor: str) -> None:
        self._refuse_declared(id)
        with self._store.write() as tx:
            if not tx.execute("DELETE FROM agents WHERE id = ?", id):
                raise NotFound("agent", id)
            audit.record(tx, actor, "agent.removed", id)

    def check_skills(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self._skills():
                raise Invalid(f"skills: there is no skill {name!r}.", field="skills")

    def _refuse_declared(self, id: str) -> None:
        if id in self._declared:
            raise Conflict(f"The agent {id!r} belongs to the configuration file. Change it there.")
