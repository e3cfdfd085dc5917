"""A scriptable HTTP server on loopback that records what it receives."""

import base64
import json
import os
import socket
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

DROP = object()  # Answer with this to close the connection without a reply.


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    port: int

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    """`body` is bytes, a JSON value, or an iterator of bytes that is sent in chunks."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.seen.append(seen)
        answer = self.server.answer(seen)
        if answer is DROP:
            self.close_connection = True
        else:
            self.reply(answer if isinstance(answer, Answer) else Answer(answer))

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def reply(self, answer):
        body, chunked = answer.body, hasattr(answer.body, "__next__")
        if not chunked and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(body)}
        self.send_response(answer.status)
        for name, value in ({"Content-Type": "application/json"} | framing | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if chunked:
            for chunk in body:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        elif self.command != "HEAD":
            self.wfile.write(body)

    def handle(self):
        try:
            super().handle()
        except OSError:  # The client left, as tests make it do.
            self.close_connection = True

    def log_message(self, *_):
        pass


class Stub(ThreadingHTTPServer):
    """`answer(seen)` returns an Answer, a JSON value or DROP. Use it in a `with` block."""

    request_queue_size = 1024

    def __init__(self, answer=lambda seen: {}, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.seen = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_secret():
    return "whsec_" + base64.b64encode(os.urandom(32)).decode()


def eventually(probe, timeout=30):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.02)
    return value
