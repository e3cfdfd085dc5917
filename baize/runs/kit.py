"""What a run works with. It is fetched at every step, as prompts, tools and policy can change under a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from baize.errors import Invalid
from baize.jsontext import Json
from baize.model.client import Model
from baize.outbound.request import Request
from baize.runs.agents import Agents
from baize.runs.run import Run
from baize.runs.settings import Agent
from baize.skills.skill import Skill
from baize.tools import results
from baize.tools.contract import Context, Invoker, Result
from baize.tools.masking import Masker
from baize.tools.registry import Registry
from baize.tools.tool import Catalog
from baize.tools.toolbox import Pick, Toolbox


@dataclass(frozen=True, slots=True)
class Kit:
    agent: Agent
    model: Model
    toolbox: Toolbox
    skills: Mapping[str, Skill]
    invoker: Callable[[str], Invoker]  # By connector id.
    masker: Masker
    # In a replay, answers `read_result` for a result of which the case holds only the cut form.
    recall: Callable[[Json], Json] | None = None

    @property
    def budget(self) -> int:
        """Bytes of one result that the model is shown."""
        return max(results.SMALLEST_BUDGET, min(results.BUDGET, self.model.settings.context_tokens // 2))

    def prepare(self, run: Run, pick: Pick) -> Request:
        """Raises a Refusal, with a message for the model."""
        tool = pick.tool
        invoker = self.invoker(tool.connector_id)
        if tool.policy.require_login and invoker.lacks_login(run.account):
            raise Invalid(
                f"{tool.name} runs as the person who asked, and no account of theirs is connected to "
                f"{tool.connector_id}. They can connect one in the console. Never ask them for a secret.",
                "login_required",
            )
        return invoker.prepare(tool.contract, pick.arguments)

    def send(self, run: Run, pick: Pick, request: Request, key: str, if_match: str | None = None) -> Result:
        tool, policy = pick.tool, pick.tool.policy
        context = Context(
            run.id, run.agent_id, key, policy.effect, policy.require_login, run.account, if_match
        )
        result = self.invoker(tool.connector_id).send(tool.contract, request, context)
        return replace(result, content=self.masker.mask(result.content))


class Kits:
    def __init__(
        self,
        agents: Agents,
        models: Mapping[str, Model],
        registry: Registry,
        skills: Callable[[], Mapping[str, Skill]],
        invoker: Callable[[str], Invoker],
        masker: Masker,
    ) -> None:
        self._agents = agents
        self._models = models
        self._registry = registry
        self._skills = skills
        self._invoker = invoker
        self._masker = masker
        self._kept: dict[str, tuple[Catalog, Kit]] = {}

    def get(self, agent_id: str) -> Kit:
        agent, catalog, skills = self._agents.get(agent_id), self._registry.catalog(), self._skills()
        if kept := self._kept.get(agent_id):
            built_on, kit = kept
            if built_on is catalog and kit.skills is skills and (kit.agent is agent or kit.agent == agent):
                return kit
        if agent.model not in self._models:
            raise Invalid(f"The agent {agent.id!r} uses the model {agent.model!r}, which is not configured.")
        _check_pin(agent, catalog)
        toolbox = Toolbox(catalog, agent.tools, agent.pin, agent.system)
        kit = Kit(agent, self._models[agent.model], toolbox, skills, self._invoker, self._masker)
        self._kept[agent_id] = catalog, kit
        return kit


def _check_pin(agent: Agent, catalog: Catalog) -> None:
    """A misspelt name would confine nothing."""
    schemas = [tool.contract.input_schema for name, tool in catalog.tools.items() if agent.may_call(name)]
    for name in agent.pin:
        if schemas and not any(name in schema.get("properties", ()) for schema in schemas):
            raise Invalid(f"The agent {agent.id!r} pins {name!r}, but none of its tools has that argument.")
