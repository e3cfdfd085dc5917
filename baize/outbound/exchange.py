"""One request and its answer on one connection."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException
from socket import socket
from ssl import SSLError
from time import monotonic
from typing import Self, TypeVar, cast

from gevent import Timeout
from gevent.monkey import is_module_patched
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from baize.outbound.answer import PIECE_BYTES, Answer, decompressing
from baize.outbound.failures import Lost, NotSent, Overdue, Unreachable, reason
from baize.outbound.pool import MAX_IDLE_S, Pool
from baize.outbound.request import Request

T = TypeVar("T")

# A server may close an idle connection just as it is reused, which would leave a write in doubt.
WRITE_IDLE_S = 0.5
CONNECT_S = 10.0
FINISH_S = 0.5

FAULTS = (OSError, HTTPException, HTTPError, Overdue, ValueError)
BODILESS = frozenset({"GET", "HEAD", "DELETE", "OPTIONS", "TRACE"})
FRAMING = frozenset({"content-length", "transfer-encoding"})
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
TARGET = re.compile(r"[!-~]+")
CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f]")


class Exchange:
    """Making one sends the request and waits for the answer's head. Iterate for the body, then close."""

    def __init__(
        self, pool: Pool, target: str, request: Request, deadline: float, silence_s: float, write: bool
    ) -> None:
        self._pool = pool
        self._deadline = deadline
        self._silence_s = silence_s
        self._sent = self._closed = False
        self._pieces: Iterator[bytes] | None = None
        message = self._head(target, request) + (request.body or b"")
        if deadline <= monotonic():
            raise NotSent(f"Nothing was sent to {pool.name}: it timed out.")

        def ask(timeout_s: float) -> None:
            self._sent = True
            self._answer = Answer(request.method)
            self._socket.settimeout(timeout_s)
            # A server may refuse a large body and hang up. Its answer is still there to be read.
            with suppress(BrokenPipeError, ConnectionResetError):
                self._socket.sendall(message)
            while not self._answer.status:
                self._answer.feed(self._socket.recv(PIECE_BYTES))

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
        self.status = self._answer.status
        self.headers: Mapping[str, str] = self._answer.headers

    @property
    def _socket(self) -> socket:
        if self._connection.sock is None:
            raise ConnectionAbortedError
        return cast(socket, self._connection.sock)

    def _head(self, target: str, request: Request) -> bytes:
        unsent = f"Nothing was sent to {self._pool.name}"
        if not (TARGET.fullmatch(target) and TOKEN.fullmatch(request.method)):
            raise NotSent(f"{unsent}: the method or the URL has an illegal character.")
        lines = {}
        for name, value in (self._pool.headers | dict(request.headers)).items():
            if not TOKEN.fullmatch(name) or CONTROL.search(value):
                problem = f"the header {name[:60]!r} has a line break or another illegal character"
                raise NotSent(f"{unsent}: {problem}.")
            if (key := name.lower()) not in FRAMING:
                lines[key] = f"{name}: {value}\r\n"
        if request.body is not None or request.method.upper() not in BODILESS:
            lines["content-length"] = f"Content-Length: {len(request.body or b'')}\r\n"
        return f"{request.method} {target} HTTP/1.1\r\n{''.join(lines.values())}\r\n".encode(errors="replace")

    def _connect(self) -> HTTPConnection:
        connection = self._connection = self._pool.new()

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

    def _receive(self, timeout_s: float) -> bytes:
        self._socket.settimeout(timeout_s)
        self._answer.feed(self._socket.recv(PIECE_BYTES))
        return self._answer.take()

    def _read(self) -> bytes:
        """The next piece of the body as it was sent, and nothing at its end."""
        piece = self._answer.take()
        while not (piece or self._answer.complete):
            piece = self._wait(self._receive, self._silence_s)
        return piece

    def __iter__(self) -> Iterator[bytes]:
        """The decompressed body as it arrives, in pieces of bounded size."""
        encoding = self.headers.get("Content-Encoding")
        self._pieces = self._pieces or iter(
            decompressing(self._read, encoding) if encoding else self._read, b""
        )
        try:
            yield from self._pieces
        except FAULTS as error:
            raise self._failure("Only part of an answer came from", error) from None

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
        self._pieces = None
        self._answer.close()
        if self._answer.reusable and self._connection.sock:
            self._pool.keep(self._connection)
        else:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
