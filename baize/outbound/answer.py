"""An HTTP/1.1 answer, put together from the bytes that arrive."""

from collections.abc import Callable
from http.client import BadStatusLine, HTTPException
from io import RawIOBase
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from urllib3 import HTTPHeaderDict, HTTPResponse

MAX_FRAMING_BYTES = 1_000_000  # In a row without a byte of the body: the head, chunk sizes or trailers.
PIECE_BYTES = 65536


class Answer:
    """The `on_` methods are called by the parser. http.client would cost a tenth of a run's CPU."""

    def __init__(self, method: str) -> None:
        self.status = 0  # Until the head is whole.
        self.headers = HTTPHeaderDict()
        self.complete = False
        self.reusable = False  # Whether the connection can carry another request.
        self._method = method
        self._pieces: list[bytes] = []
        self._framing_bytes = 0
        self._parser = HttpResponseParser(self)
        # As other clients are: a write whose answer is refused over its spelling would be left in doubt.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def feed(self, data: bytes) -> None:
        """No data means that the server has closed the connection."""
        if not data:
            chunked = "chunked" in self.headers.get("Transfer-Encoding", "").lower()
            if not self.status or chunked or "Content-Length" in self.headers:
                raise ConnectionResetError
            self.complete = True
            return
        self._framing_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self.reusable = False
            if not self.complete:
                raise (HTTPException() if self._parser.get_status_code() else BadStatusLine("")) from None
        if self._framing_bytes > MAX_FRAMING_BYTES:
            raise HTTPException

    def take(self) -> bytes:
        """What has come of the body since the last time."""
        piece, self._pieces = b"".join(self._pieces), []
        return piece

    def close(self) -> None:
        del self._parser  # It refers back to this object, which would wait for the cycle collector.

    def on_message_begin(self) -> None:
        self.reusable = False  # After the answer, this is one that nobody asked for.

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Otherwise it is a trailer.
            self.headers.add(name.decode("latin-1"), value.strip().decode("latin-1"))

    def on_headers_complete(self) -> None:
        if self.status:
            return
        if (status := self._parser.get_status_code()) < 200:  # Such as 103, ahead of the real answer.
            self.headers = HTTPHeaderDict()
            return
        self.status = status
        if self._method == "HEAD" or status in (204, 304):  # They have no body, whatever the head says.
            self.on_message_complete()

    def on_body(self, piece: bytes) -> None:
        self._framing_bytes = 0
        if self.complete:
            self.reusable = False
        else:
            self._pieces.append(piece)

    def on_message_complete(self) -> None:
        if self.status and not self.complete:
            self.complete, self.reusable = True, self._parser.should_keep_alive()


class _Source(RawIOBase):
    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read

    def read1(self, size: int = -1) -> bytes:
        return self._read()


def decompressing(read: Callable[[], bytes], encoding: str) -> Callable[[], bytes]:
    """Like `read`, it gives pieces of bounded size and then an empty one."""
    source: Any = _Source(read)
    response = HTTPResponse(source, {"Content-Encoding": encoding}, preload_content=False)
    return lambda: response.read1(PIECE_BYTES)
