"""A read outside a run's loop, where nobody can be asked: a person's trial, a state check or a replay's."""

from collections.abc import Callable
from functools import partial

from baize.errors import Forbidden, Invalid
from baize.store.stamps import new_id
from baize.tools.contract import Context, Effect, Invoker, Result
from baize.tools.toolbox import Pick


def prepare(
    pick: Pick, invoker_of: Callable[[str], Invoker], user: str | None, run_id: str = "", agent_id: str = ""
) -> Callable[[], Result]:
    """What sends it. Raises a Refusal for all but a read that policy lets through."""
    tool, login = pick.tool, pick.tool.policy.require_login
    if tool.writes:
        raise Invalid(f"{tool.name} is a write. Choose a read tool.", "not_a_read", field="tool")
    if pick.demand().approvals:
        message = f"This read of {tool.name} needs an approval, which only a run can ask for."
        raise Forbidden(message, "approval_required", field="tool")
    invoker = invoker_of(tool.connector_id)
    if login and invoker.lacks_login(user):
        message = f"{tool.name} runs as you. Connect your account at {tool.connector_id} first."
        raise Invalid(message, "login_required", field="tool")
    key = new_id("look")
    context = Context(run_id or key, agent_id, key, Effect.READ, login, user)
    return partial(invoker.send, tool.contract, invoker.prepare(tool.contract, pick.arguments), context)
