"""A read that a person makes outside any run, to see what a tool returns."""

from dataclasses import dataclass
from time import monotonic

from baize.access import audit
from baize.connectors.service import Connectors
from baize.errors import Forbidden
from baize.jsontext import Json
from baize.store.stamps import new_id
from baize.tools import rules
from baize.tools.contract import Context, Effect
from baize.tools.masking import Masker
from baize.tools.tool import Catalog, Tool
from baize.tools.toolbox import Toolbox


@dataclass(frozen=True, slots=True)
class Trial:
    content: Json
    is_error: bool
    duration_ms: int


def obstacle(tool: Tool) -> str | None:
    """Why the tool cannot be tried, whatever its arguments."""
    if tool.writes:
        return f"{tool.name} is a write. Writes are sent only by a run, after their approval."
    if tool.policy.require_approval:
        return f"{tool.name} needs approval, so only a run can call it."
    return None if tool.enabled else f"{tool.name} is disabled."


def read(
    connectors: Connectors, catalog: Catalog, masker: Masker, name: str, arguments: Json, user: str
) -> Trial:
    """Raises a Refusal, and then nothing was sent."""
    tool = catalog.get(name)
    if reason := obstacle(tool):
        raise Forbidden(reason)
    arguments = Toolbox(catalog, [name], {}).pick(name, arguments).arguments
    demand = rules.demand(tool.policy.rules, False, arguments)
    if demand.denied or demand.approvals:
        raise Forbidden("A rule denies this call or has it wait for approval, so it cannot be tried.")
    invoker, key = connectors.invoker(tool.connector_id), new_id("trial")
    request = invoker.prepare(tool.contract, arguments)
    with connectors.host.store.write() as tx:
        audit.record(tx, user, "tool.tried", name, tool=name, detail={"arguments": masker.mask(arguments)})
    context, started = Context(key, "", key, Effect.READ, tool.policy.require_login, user), monotonic()
    result = invoker.send(tool.contract, request, context)
    return Trial(masker.mask(result.content), result.is_error, round((monotonic() - started) * 1000))
