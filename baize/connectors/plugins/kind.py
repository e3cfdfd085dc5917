"""The kind `http`: a service that lists its own tools and runs them."""

from dataclasses import dataclass
from urllib.parse import quote

from baize import jsontext
from baize.connectors.discovery import Discovery, Down
from baize.connectors.line import Line
from baize.connectors.plugins import calls, listing
from baize.errors import Invalid
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools.contract import Context, Contract, Result

SPELLING = listing.Spelling("input_schema", "read_only")


@dataclass(frozen=True, slots=True)
class Plugin:
    line: Line

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        name = quote(str(contract.operation_id), safe="")
        if name in (".", ".."):
            raise Invalid(f"A tool named {name!r} has no URL. The plugin must give it another name.")
        return calls.frozen(_url(self.line, f"/v0/tools/{name}/invoke"), {"arguments": arguments})

    def lacks_login(self, user: str | None) -> bool:
        return self.line.lacks_login(user)

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        added = {"context": calls.caller(self.line, context)}
        return calls.send(self.line, request, added, context)

    def close(self) -> None:
        """The line holds the connections."""


def invoker(line: Line) -> Plugin:
    return Plugin(line)


def discover(line: Line) -> Discovery:
    _get(line, "/healthz")
    try:
        listed = jsontext.receive(_get(line, "/v0/tools"))["tools"]
    except (ValueError, LookupError, TypeError):
        listed = None
    if not isinstance(listed, list):
        raise Down(f'{_url(line, "/v0/tools")} did not answer {{"tools": [...]}}. Check `base_url`.')
    return listing.read(listed, SPELLING, line.settings)


def _get(line: Line, path: str) -> bytes:
    return line.fetch(calls.signed(line, Request("GET", _url(line, path), calls.HEADERS))).body


def _url(line: Line, path: str) -> str:
    return str(line.settings.base_url).rstrip("/") + path
