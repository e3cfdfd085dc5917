"""The kind `mcp`: a server that is a command or a URL. The `mcp` package is imported on first use."""

import logging
from collections.abc import Callable, Hashable
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING
from urllib.parse import quote

import gevent
from gevent.lock import Semaphore

from baize import jsontext
from baize.connectors.credentials import Credential
from baize.connectors.discovery import Discovery, Down
from baize.connectors.line import Line
from baize.connectors.operations.model import mapping
from baize.connectors.operations.server import origin
from baize.connectors.plugins import calls, listing
from baize.connectors.settings import McpSettings
from baize.errors import Refusal
from baize.jsontext import Json
from baize.outbound.http import NotSent, Request
from baize.tools.contract import Context, Contract, Effect, Result

if TYPE_CHECKING:
    from baize.connectors.mcp.session import Session

SPELLING = listing.Spelling("inputSchema", "readOnlyHint")
PERSONAL_SESSION_S = 300  # So that an account is not in use for long after it was disconnected.

log = logging.getLogger(__name__)


class Mcp:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._server = server = line.settings.mcp or McpSettings()
        # A command's arguments and a URL's path may hold secrets, so a card shows their digest.
        name = Path(server.command).name if server.command else origin(str(server.url))
        self._label = f"{name} #{jsontext.digest((server.command, server.args, server.url))[:8]}"
        self._sessions: dict[Hashable, Session] = {}  # None is the connector's own. Each person has another.
        self._connecting = Semaphore()
        self._outdated = self._refreshing = self._closed = False

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        name = str(contract.operation_id)
        body = jsontext.encode({"name": name, "arguments": arguments})
        return Request("CALL", f"mcp://{self._line.id}/{quote(name, safe='')}", {"Server": self._label}, body)

    def lacks_login(self, user: str | None) -> bool:
        return self._line.lacks_login(user)

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        personal = None
        try:
            if context.require_login:
                personal = self._line.credential(self._server.url or "", context)
            result = self._call(contract, jsontext.loads(request.body or b""), context, personal)
        except Refusal as refusal:
            result = Result.failure(refusal.code, refusal.message)
        except NotSent as error:
            result = Result.failure("not_sent", str(error))
        return self._line.blanked(result, personal)

    def close(self) -> None:
        self._closed = True
        for session in self._sessions.values():
            session.retire()
        for session in list(self._sessions.values()):
            session.join()

    def discover(self) -> Discovery:
        settings = self._line.settings
        try:
            with self._connect(None, lambda: None, None).use(settings.timeout_s) as session:
                return listing.read(session.tools(settings.timeout_s), SPELLING, settings)
        except NotSent as error:
            raise Down(self._line.blanked(Result({"said": str(error)})).content["said"]) from None

    def _call(self, contract: Contract, call: Json, context: Context, personal: Credential | None) -> Result:
        """A write goes out once. A read, or a call that never left, gets one more try in a new session."""
        deadline, write = monotonic() + self._line.settings.timeout_s, context.effect is Effect.WRITE
        meta = {f"io.baize/{key}": value for key, value in calls.caller(self._line, context).items()}
        key = context.idempotency_key if write else None
        for again in (False, True):
            with self._session(context.user, personal).use(deadline - monotonic()) as session:
                if not write and contract.effect is Effect.READ and _writes(session, call["name"], deadline):
                    return Result.failure(
                        "tool_changed", "Nothing was sent: the tool is no longer read-only."
                    )
                if write and not again:
                    session.probe((deadline - monotonic()) / 4)
                result, left = session.call(
                    call["name"], call["arguments"], meta, key, deadline - monotonic()
                )
                if not result.is_error or session.usable or (write and left):
                    break
        return result

    def _session(self, user: str | None, personal: Credential | None) -> "Session":
        key = (user, personal.secrets) if personal else None
        with self._connecting:
            if (session := self._sessions.get(key)) and session.usable:
                return session
            if self._closed:
                raise NotSent("The connector has changed.")
            for gone in [name for name, old in self._sessions.items() if not old.usable]:
                self._sessions.pop(gone).retire()
            if personal:  # What one person is offered says nothing about the connector's tools.
                session = self._connect(key, lambda: None, personal)
                gevent.spawn_later(PERSONAL_SESSION_S, session.retire)
            else:
                session = self._connect(key, self._outdate, None)
                self._outdate()
            return session

    def _connect(self, key: Hashable, changed: Callable[[], None], personal: Credential | None) -> "Session":
        from baize.connectors.mcp.http import Remote
        from baize.connectors.mcp.session import Session
        from baize.connectors.mcp.stdio import Child

        line, server = self._line, self._server
        transport = (
            Child([server.command, *server.args], server.env, line.host.folder / (server.cwd or ""))
            if server.command
            else Remote(line, str(server.url), personal)
        )
        session = self._sessions[key] = Session(transport, changed, line.settings.timeout_s)
        return session

    def _outdate(self) -> None:
        self._outdated = True
        if not self._refreshing:
            self._refreshing = True
            gevent.spawn(self._refresh)

    def _refresh(self) -> None:
        """Asks the session that announced the change: a new one might start with other tools."""
        settings = self._line.settings
        while self._outdated and (session := self._sessions.get(None)):
            self._outdated = False
            try:
                with session.use(settings.timeout_s):
                    listed = session.tools(settings.timeout_s)
                self._line.tools_changed(listing.read(listed, SPELLING, settings))
            except (NotSent, Refusal) as error:
                log.warning("The connector %s keeps its last known tools. %s", self._line.id, error)
            gevent.sleep(1)  # A server that keeps announcing changes is asked once a second.
        self._refreshing = False


def invoker(line: Line) -> Mcp:
    return Mcp(line)


def discover(line: Line) -> Discovery:
    with closing(Mcp(line)) as server:
        return server.discover()


def _writes(session: "Session", name: str, deadline: float) -> bool:
    """By the list of this very session, which the registry may not have caught up with."""
    listed = (tool for tool in session.tools(deadline - monotonic()) if mapping(tool).get("name") == name)
    return any(listing.effect_of(tool, SPELLING) is Effect.WRITE for tool in listed)
