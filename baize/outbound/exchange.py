"""One request and its answer on one connection."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from ssl import SSLError
from time import monotonic
from typing import Self, TypeVar

from gevent import Timeout
from gevent.monkey import is_module_patched
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from baize.outbound.failures import Lost, NotSent, Overdue, Unreachable, reason
from baize.outbound.pool import MAX_IDLE_S, Pool
from baize.outbound.request import Request

T = TypeVar("T")

# A server may close an idle connection just as it is reused, which would leave a write in doubt.
WRITE_IDLE_S = 0.5
CONNECT_S = 10.0
FINISH_S = 0.5
PIECE_BYTES = 65536

FAULTS = (OSError, HTTPException, HTTPError, Overdue, ValueError)
DEFAULT_HEADERS = {"User-Agent": "baize", "Accept-Encoding": "gzip, deflate"}
FRAMING = frozenset({"content-length", "transfer-encoding"})
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
TARGET = re.compile(r"[!-~]+")
CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f]")


class FinalResponse(HTTPResponse):
    """http.client skips only 100. It would take 103 for the answer, and leave the real one behind."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, phrase = super()._read_status()  # type: ignore[misc]
        return version, status if status >= 200 else 100, phrase


class Exchange:
    """Making one sends the request and waits for the answer's head. Iterate for the body, then close."""

    def __init__(
        self, pool: Pool, target: str, request: Request, deadline: float, silence_s: float, write: bool
    ) -> None:
        self._pool = pool
        self._deadline = deadline
        self._silence_s = silence_s
        self._sent = self._finished = self._closed = False
        if not (TARGET.fullmatch(target) and TOKEN.fullmatch(request.method)):
            raise NotSent(f"Nothing was sent to {pool.name}: the method or the URL has an illegal character.")
        headers = self._headers(request.headers)
        if deadline <= monotonic():
            raise NotSent(f"Nothing was sent to {pool.name}: it timed out.")

        def ask(timeout_s: float) -> None:
            self._sent = True
            connection = self._connection
            connection.timeout = timeout_s
            self._socket = connection.sock  # The connection forgets it if the answer says "close".
            # A server may refuse a large body and hang up. Its answer is still there to be read.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(request.method, target, request.body, headers, preload_content=False)
            self._response = connection.getresponse()

        reused = pool.take(WRITE_IDLE_S if write else MAX_IDLE_S)
        self._connection = reused or self._connect()
        try:
            try:
                self._wait(ask, silence_s)
            except (ConnectionError, SSLError):
                if write or not reused:
                    raise
                self._connection = self._connect()
                self._wait(ask, silence_s)
        except FAULTS as error:
            raise self._failure("No answer came from", error) from None
        self.status = self._response.status
        self.headers: Mapping[str, str] = self._response.headers

    def _headers(self, given: Mapping[str, str]) -> dict[str, str]:
        headers = {}
        for name, value in (*DEFAULT_HEADERS.items(), *self._pool.headers.items(), *given.items()):
            if not TOKEN.fullmatch(name) or CONTROL.search(value):
                problem = f"the header {name[:60]!r} has a line break or another illegal character"
                raise NotSent(f"Nothing was sent to {self._pool.name}: {problem}.")
            if (key := name.lower()) not in FRAMING:
                # http.client writes Latin-1, so this puts UTF-8 on the wire.
                headers[key] = name, value.encode(errors="replace").decode("latin-1")
        return dict(headers.values())

    def _connect(self) -> HTTPConnection:
        connection = self._connection = self._pool.new()
        connection.response_class = FinalResponse

        def connect(timeout_s: float) -> None:
            connection.timeout = min(timeout_s, CONNECT_S)  # For each of the host's addresses.
            connection.connect()

        try:
            self._wait(connect, self._silence_s)
        except FAULTS as error:
            raise self._failure("Could not connect to", error) from None
        return connection

    def _failure(self, what: str, error: Exception) -> Unreachable:
        return (Lost if self._sent else NotSent)(f"{what} {self._pool.name}: {reason(error)}.")

    def _wait(self, step: Callable[[float], T], limit_s: float) -> T:
        """Runs a step that blocks. The connection does not survive its failure, or a killed greenlet."""
        try:
            timeout_s = min(limit_s, self._deadline - monotonic())
            if timeout_s <= 0:
                raise Overdue
            if not is_module_patched("socket"):
                return step(timeout_s)
            # A socket's timeout starts again with every byte, and does not cover name resolution.
            with Timeout(timeout_s, Overdue):
                return step(timeout_s)
        except BaseException:
            self._connection.close()
            raise

    def _read(self, timeout_s: float) -> bytes:
        if not self._response.isclosed():
            self._socket.settimeout(timeout_s)
        return self._response.read1(PIECE_BYTES)

    def __iter__(self) -> Iterator[bytes]:
        """The decompressed body as it arrives, in pieces of bounded size."""
        try:
            while piece := self._wait(self._read, self._silence_s):
                yield piece
        except FAULTS as error:
            raise self._failure("Only part of an answer came from", error) from None
        self._finished = True

    def finish(self) -> None:
        """For a caller that has all it needs: waits a moment for the end, so as to keep the connection."""
        self._deadline = monotonic() + FINISH_S
        with suppress(Lost):
            for _ in self:
                pass

    def close(self) -> None:
        if self._closed:  # The connection may be somebody else's by now.
            return
        self._closed = True
        self._response.close()
        if self._finished and self._connection.sock:
            self._pool.keep(self._connection)
        else:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
