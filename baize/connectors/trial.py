"""A read that a person makes outside any run, to see what a tool returns."""

from dataclasses import dataclass
from time import monotonic

from baize.access import audit
from baize.connectors.service import Connectors
from baize.errors import Forbidden
from baize.jsontext import Json
from baize.tools import lone_read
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
    if reason := obstacle(catalog.get(name)):
        raise Forbidden(reason)
    pick = Toolbox(catalog, [name], {}).pick(name, arguments)
    send = lone_read.prepare(pick, connectors.invoker, user)
    detail = {"arguments": masker.mask(pick.arguments)}
    with connectors.host.store.write() as tx:
        audit.record(tx, user, "tool.tried", name, tool=name, detail=detail)
    started = monotonic()
    result = send()
    return Trial(masker.mask(result.content), result.is_error, round((monotonic() - started) * 1000))
