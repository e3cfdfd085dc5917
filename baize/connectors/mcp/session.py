"""One conversation with an MCP server, from its handshake until it is lost or retired."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    CallToolResult,
    Implementation,
    ToolListChangedNotification,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from baize.connectors.mcp import bridge, results
from baize.connectors.mcp.transport import ATTEMPT, Attempt, Transport
from baize.connectors.operations.model import clip
from baize.connectors.plugins.listing import MAX_TOOLS
from baize.jsontext import Json
from baize.outbound.http import NotSent, Unreachable
from baize.tools.contract import Outcome, Result

T = TypeVar("T")

MAX_PAGES = 1000
GOODBYE_S = 5
MAX_PAUSE_S = 60
REFUSALS = frozenset({METHOD_NOT_FOUND, INVALID_PARAMS})  # Any other error may come after the effect.
MESSAGE_CHARACTERS = 2000

# The package quotes messages in its log, unmasked. Every failure that matters becomes a result here.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Session:
    """Its plain methods are called from greenlets. Its coroutines run on the bridge's loop."""

    def __init__(self, transport: Transport, changed: Callable[[], None], timeout_s: float) -> None:
        self._tools: list[Any] = []
        self._announced = 0  # How many changes the server has announced,
        self._listed = -1  # and how many of them the list shows.
        self._transport = transport
        self._changed = changed
        self._page: Any = None
        self._listing = asyncio.Lock()
        self._users = 0
        self._retired = False
        self._ready: Future[None] = Future()
        self._owner = bridge.start(self._own(timeout_s))

    @property
    def usable(self) -> bool:
        return not (self._retired or self._transport.lost)

    @contextmanager
    def use(self, timeout_s: float) -> Iterator["Session"]:
        """Waits for the handshake, and keeps the session open. Raises NotSent or a Refusal."""
        self._users += 1
        try:
            try:
                self._ready.result(timeout_s)
            except TimeoutError:
                raise NotSent(f"{self._transport.name} did not finish its handshake in time.") from None
            yield self
        finally:
            self._users -= 1
            if not self.usable:
                self.retire()

    def retire(self) -> None:
        """Calls that are on their way finish first: cutting off a write would leave it in doubt."""
        self._retired = True
        if not self._users:
            bridge.start(self._leave())

    def join(self) -> None:
        if not self._users:
            with suppress(TimeoutError):
                self._owner.result(GOODBYE_S)

    def tools(self, timeout_s: float) -> list[Any]:
        """As the server wrote them, after every change that it has announced. Raises NotSent or a Refusal."""
        if self._listed != self._announced:
            attempt = Attempt()
            try:
                self._run(self._list, attempt, timeout_s)
            except Exception as error:
                raise attempt.refusal or NotSent(self._explain(error, attempt)) from None
        return self._tools

    def probe(self, timeout_s: float) -> None:
        """A server that has restarted says so to a ping, rather than to the write that comes next."""
        if self._transport.silent_loss:
            attempt = Attempt()
            with suppress(Exception):
                self._run(self._client.session.send_ping, attempt, timeout_s)
            self._retired |= attempt.failure is not None

    def call(
        self, name: str, arguments: Json, meta: Any, key: str | None, timeout_s: float
    ) -> tuple[Result, bool]:
        """Also says whether the call may have left. `Client.call_tool` is avoided, as it can send twice."""
        attempt = Attempt(key)

        async def ask() -> Any:
            if not self.usable or timeout_s <= 0:
                attempt.unsent = True
                raise TimeoutError
            return await self._client.session.call_tool(name, arguments, meta=meta, allow_input_required=True)

        try:
            answer = self._run(ask, attempt, timeout_s)
        except Exception as error:
            return self._failed(error, attempt), not attempt.unsent
        if isinstance(answer, CallToolResult):
            return results.result(answer.model_dump(by_alias=True, exclude_none=True)), True
        message = "The server asked for more input in mid-call, which Baize does not give."
        return Result.failure("input_required", message, Outcome.UNKNOWN), True

    def _run(self, step: Callable[[], Coroutine[Any, Any, T]], attempt: Attempt, timeout_s: float) -> T:
        async def run() -> T:
            ATTEMPT.set(attempt)
            return await step()

        running = bridge.start(run())
        try:
            return running.result(max(timeout_s, 0.01))
        finally:
            running.cancel()  # The package then tells the server to stop.

    def _failed(self, error: Exception, attempt: Attempt) -> Result:
        message = self._explain(error, attempt)
        if attempt.refusal:
            return Result.failure(attempt.refusal.code, attempt.refusal.message)
        if attempt.unsent:
            return Result.failure("not_sent", message)
        if attempt.status:
            outcome = Outcome.ERROR if attempt.status < 500 else Outcome.UNKNOWN
            content = Result.failure("mcp_error", message).content
            return Result(content | {"http_status": attempt.status}, outcome)
        if isinstance(error, MCPError) and error.code in REFUSALS:
            return Result.failure("mcp_error", message)
        answered = not isinstance(error, TimeoutError | ConnectionClosedError)
        return Result.failure("mcp_error" if answered else "no_answer", message, Outcome.UNKNOWN)

    def _explain(self, error: BaseException, attempt: Attempt) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        name, known = self._transport.name, attempt.failure or self._transport.failure
        if isinstance(error, Unreachable):
            return str(error)
        if isinstance(error, MCPError) and error.code == PARSE_ERROR and not known:
            return f"{name} does not answer in MCP. Check `mcp`."  # The package would quote its validator.
        if isinstance(error, MCPError) and (not known or attempt.status):
            return f"{known or f'{name} failed:'} {clip(error.message, MESSAGE_CHARACTERS)}"
        if isinstance(error, TimeoutError):
            return known or f"{name} did not answer in time."
        return known or f"The answer from {name} is not valid MCP."

    async def _own(self, timeout_s: float) -> None:
        """The package wants a client entered and left by one task."""
        ATTEMPT.set(attempt := Attempt())
        client = self._client = Client(
            self._transport.streams(),
            client_info=Implementation(name="baize", version=version("baize-runtime")),
            message_handler=self._notice,
            middleware=[self._sift],
            validate_tool_results=False,  # A reply that breaks its own schema is still the reply.
        )
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + timeout_s)
        try:
            with self._scope:
                async with client:
                    try:
                        await self._serve()
                    except Exception as error:
                        self._fail(error, attempt)  # Before the goodbye, which can take seconds.
        except Exception as error:
            self._fail(error, attempt)
        finally:
            self._fail(TimeoutError(), attempt)

    async def _serve(self) -> None:
        await self._list()
        self._scope.deadline = math.inf
        self._ready.set_result(None)
        # Older servers announce changes unasked.
        tools, pause_s = self._client.server_capabilities.tools, 1
        listens = tools and tools.list_changed and self._client.protocol_version in MODERN_PROTOCOL_VERSIONS
        while listens and self.usable:
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._announce()  # Whatever changed while nobody listened.
                    async for _ in changes:
                        self._announce()
            await anyio.sleep(pause_s)
            pause_s = min(pause_s * 2, MAX_PAUSE_S)
        await anyio.sleep_forever()

    async def _leave(self) -> None:
        self._scope.cancel()

    def _fail(self, error: Exception, attempt: Attempt) -> None:
        self._retired = True
        if not self._ready.done():
            self._ready.set_exception(attempt.refusal or NotSent(self._explain(error, attempt)))

    async def _list(self) -> None:
        tools: list[Any] = []
        cursor = None
        async with self._listing:
            if self._listed == (announced := self._announced):
                return
            for _ in range(MAX_PAGES):
                cursor = (await self._client.list_tools(cursor=cursor)).next_cursor
                tools += self._page
                if not cursor or len(tools) > MAX_TOOLS:
                    self._tools, self._listed = tools, announced
                    return
        raise NotSent(f"The tool list of {self._transport.name} goes on for over {MAX_PAGES} pages.")

    async def _sift(self, message: Any, onward: Any) -> Any:
        """The package would refuse a whole page for one malformed tool, and a result that has no text."""
        answer = await onward(message)
        if message.method == "tools/call" and "structuredContent" in answer:
            return {"content": []} | answer
        if message.method != "tools/list" or not isinstance(answer.get("tools"), list):
            return answer
        self._page = answer["tools"]
        plain = [
            {"name": tool["name"], "inputSchema": tool["inputSchema"] | {"type": "object"}}
            for tool in self._page
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS  # Arguments may go in headers too.
            and isinstance(tool, dict)
            and isinstance(tool.get("name"), str)
            and isinstance(tool.get("inputSchema"), dict)
        ]
        return answer | {"tools": plain}

    def _announce(self) -> None:
        self._announced += 1
        self._changed()

    async def _notice(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._announce()
