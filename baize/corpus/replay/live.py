"""The only way from a replay to a real service."""

from collections.abc import Callable
from dataclasses import dataclass

from baize.errors import Refusal
from baize.jsontext import Json
from baize.tools import lone_read
from baize.tools.contract import Context, Invoker, Result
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
            send = lone_read.prepare(pick, self.invoker, self.user, run.run_id, run.agent_id)
        except Refusal:
            return None
        return send()
