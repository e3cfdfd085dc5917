"""Streamable HTTP over Baize's own way out, which knows whether a request left and adds the credentials."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urljoin

import gevent
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from baize import jsontext
from baize.connectors.credentials import Credential
from baize.connectors.line import Line
from baize.connectors.mcp.bridge import blocking
from baize.connectors.mcp.transport import ATTEMPT, Attempt
from baize.connectors.operations.server import origin
from baize.errors import Refusal
from baize.outbound.exchange import Exchange
from baize.outbound.http import MAX_BYTES, Lost, NotSent, Request, Unreachable

# The body arrives decoded, and no cookie is kept.
DROPPED = frozenset({"content-encoding", "content-length", "transfer-encoding", "set-cookie", "location"})
OURS = frozenset({"host", "accept-encoding", "connection", "user-agent"})
DRAIN_S = 1
STREAM_S = 86_400  # A call has a deadline of its own. This one is for the stream of notifications.


class Remote(httpx2.AsyncBaseTransport):
    def __init__(self, line: Line, url: str, personal: Credential | None) -> None:
        self.name = origin(url) or "the MCP server"
        self.lost = self.silent_loss = False
        self.failure: str | None = None
        self._url = url
        self._line = line
        self._personal = personal

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        # The package logs its URL, and the real one may hold a secret.
        async with (
            httpx2.AsyncClient(transport=self, trust_env=False) as client,
            streamable_http_client(
                self.name, http_client=client, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = await request.aread() or None
        # Cancellations and resumed streams share the context of the request that they belong to.
        asks = body is not None and jsontext.loads(body).keys() >= {"id", "method"}
        attempt = ATTEMPT.get(Attempt()) if asks else Attempt()
        headers = {name: value for name, value in request.headers.items() if name not in OURS}
        if attempt.key is not None:
            headers["Idempotency-Key"] = attempt.key
        try:
            exchange = await blocking(lambda: self._follow(request.method, headers, body, attempt))
        except Refusal as refusal:
            attempt.refusal = refusal
            raise httpx2.NetworkError(refusal.message) from None
        except Unreachable as error:
            attempt.failure, attempt.unsent = str(error), isinstance(error, NotSent)
            raise httpx2.NetworkError(str(error)) from None
        attempt.status = attempt.failure = None
        if exchange.status >= 300:
            attempt.status, attempt.failure = exchange.status, f"{self.name} answered HTTP {exchange.status}."
        self.silent_loss |= MCP_SESSION_ID in exchange.headers
        # The specification says 404 for a session that is gone. Servers built on its examples say 400.
        self.lost |= asks and MCP_SESSION_ID in headers and exchange.status in (400, 404)
        kept = [
            (name.encode("latin-1"), value.encode("latin-1"))
            for name, value in exchange.headers.items()
            if name.lower() not in DROPPED
        ]
        return httpx2.Response(exchange.status, headers=kept, stream=_Body(exchange, attempt))

    def _follow(self, method: str, headers: dict[str, str], body: bytes | None, attempt: Attempt) -> Exchange:
        """`/mcp` often redirects to `/mcp/`. The handshake learns that, so a write need follow nothing."""
        write = attempt.key is not None
        exchange = self._open(Request(method, self._url, headers, body), write)
        if write or exchange.status not in (307, 308):
            return exchange
        try:
            moved = urljoin(self._url, exchange.headers.get("Location", ""))
        except ValueError:
            return exchange
        if origin(moved) != origin(self._url):
            return exchange
        exchange.close()
        self._url = moved
        return self._open(Request(method, moved, headers, body), write)

    def _open(self, request: Request, write: bool) -> Exchange:
        line = self._line
        credential = self._personal or line.credential(request.url)
        exchange = line.http.open(credential.on(request), timeout_s=STREAM_S, write=write)
        if exchange.status == 401 and self._personal:
            exchange.close()
            raise line.account_refused()
        return exchange


class _Body(httpx2.AsyncByteStream):
    def __init__(self, exchange: Exchange, attempt: Attempt) -> None:
        self._exchange = exchange
        self._pieces = iter(exchange)
        self._attempt = attempt

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            while piece := await blocking(lambda: next(self._pieces, b"")):
                if (size := size + len(piece)) > MAX_BYTES:
                    raise Lost(f"The answer is larger than {MAX_BYTES:,} bytes.")
                yield piece
        except Lost as error:
            self._attempt.failure = str(error)
            raise httpx2.ReadError(str(error)) from None

    async def aclose(self) -> None:
        gevent.spawn(self._finish)

    def _finish(self) -> None:
        """The package stops at the answer. A connection is kept only if its stream is read to the end."""
        with self._exchange, gevent.Timeout(DRAIN_S, False), suppress(Lost, ValueError):
            next(self._pieces, None)
