"""The execution callback: whatever a connector's tools come from, each call is a POST to one URL."""

from dataclasses import dataclass, replace

from baize import jsontext
from baize.connectors.line import Line
from baize.connectors.plugins import calls
from baize.connectors.settings_secrets import hidden_url
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools.contract import Context, Contract, Result


@dataclass(frozen=True, slots=True)
class Callback:
    line: Line
    url: str

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        """A secret in the URL stays off the card. Its digest still ties the approval to this URL."""
        if (shown := hidden_url(self.url)) != self.url:
            shown += f"#{jsontext.digest(self.url)[:8]}"
        return calls.frozen(shown, {"tool": contract.name, "arguments": arguments})

    def lacks_login(self, user: str | None) -> bool:
        return self.line.lacks_login(user)

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        added = calls.caller(self.line, context)
        return calls.send(self.line, replace(request, url=self.url), added, context)

    def close(self) -> None:
        """The line holds the connections."""


def invoker(line: Line) -> Callback:
    return Callback(line, str(line.settings.execution_callback_url))
