"""The only way from a replay to a real service."""

from collections.abc import Callable
from dataclasses import dataclass

from baize.errors import Refusal
from baize.jsontext import Json
from baize.runs.gate import demand_for
from baize.tools.contract import Context, Effect, Invoker, Result
from baize.tools.toolbox import Toolbox


@dataclass(frozen=True, slots=True)
class LiveReads:
    """`toolbox` is today's. What a case says about a tool has no part in the decision or in the request."""

    toolbox: Callable[[], Toolbox]
    invoker: Callable[[str], Invoker]
    user: str | None  # Whose connected accounts may be used.

    def read(self, name: str, arguments: Json, run: Context) -> Result | None:
        """None unless this is a read that nobody has to approve."""
        try:
            pick = self.toolbox().pick(name, arguments)
            tool, login = pick.tool, pick.tool.policy.require_login
            if tool.writes or demand_for(pick).approvals:
                return None
            invoker = self.invoker(tool.connector_id)
            if login and invoker.lacks_login(self.user):
                return None
            request = invoker.prepare(tool.contract, pick.arguments)
        except Refusal:
            return None
        context = Context(run.run_id, run.agent_id, run.idempotency_key, Effect.READ, login, self.user)
        return invoker.send(tool.contract, request, context)
