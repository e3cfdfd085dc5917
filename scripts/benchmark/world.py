"""The world an agent talks to: a scripted OpenAI-compatible model, a ticket service and a plugin.

One stdlib-only HTTP/1.1 keep-alive server on loopback. The model is stateless: it picks its
next move from the number of tool messages that follow the last user message.

    "close ticket N": list_tickets -> get_ticket -> update_ticket_status -> text
    "show ticket N":  list_tickets -> get_ticket -> text
    "echo with TOOL N": TOOL, for N bytes -> text
    anything else:    text
"""

import asyncio
import json
import re
import socket
import sys
from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qs

Json = dict[str, Any]

REQUEST = re.compile(r"(close|show) ticket (\d+)")
ECHO = re.compile(r"echo with (\w+) (\d+)")
TICKET_PATH = re.compile(r"/tickets/(\d+)")
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
SIZE = {"type": "integer"}
PLUGIN_TOOL = {
    "name": "plugin_echo",
    "description": "Get some text.",
    "input_schema": {"type": "object", "properties": {"size": SIZE}},
    "annotations": {"read_only": True},
}
ECHO_OPERATION = {
    "operationId": "callback_echo",
    "parameters": [{"name": "size", "in": "query", "schema": SIZE}],
    "responses": {"200": {"description": "OK"}},
}
ECHO_DESCRIPTION = {
    "openapi": "3.0.3",
    "info": {"title": "Echo", "version": "1"},
    "paths": {"/echo": {"get": ECHO_OPERATION}},
}


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    status: int = 200
    content_type: str = "application/json"
    delay_s: float = 0.0

    def encode(self) -> bytes:
        return (
            f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n"
            f"Content-Type: {self.content_type}\r\nContent-Length: {len(self.body)}\r\n\r\n"
        ).encode() + self.body


def as_json(value: object, status: int = 200, delay_s: float = 0.0) -> Reply:
    return Reply(json.dumps(value).encode(), status, delay_s=delay_s)


def filler(size: int) -> str:
    return ("The printer on the second floor is offline again. " * (size // 50 + 1))[:size]


def openapi(total_tools: int) -> Json:
    """The three real operations, padded to `total_tools` with ones the model never calls."""
    ident = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}

    def operation(name: str, summary: str, *, by_id: bool = True, **fields: str) -> Json:
        op: Json = {"operationId": name, "summary": summary}
        op["responses"] = {"200": {"description": "OK"}}
        if by_id:
            op["parameters"] = [ident]
        if fields:
            properties = {field: {"type": kind} for field, kind in fields.items()}
            schema = {"type": "object", "properties": properties, "required": list(fields)}
            op["requestBody"] = {"content": {"application/json": {"schema": schema}}}
        return op

    paths: Json = {
        "/tickets": {"get": operation("list_tickets", "List tickets.", by_id=False)},
        "/tickets/{id}": {
            "get": operation("get_ticket", "Get one ticket."),
            "patch": operation("update_ticket_status", "Set a ticket's status.", status="string"),
        },
    }
    for n in range(total_tools - 3):
        summary = f"Search the records of archive {n} that belong to one account."
        paths[f"/archives/{n}/{{id}}"] = {
            "post": operation(f"search_archive_{n}", summary, query="string", limit="integer")
        }
    return {"openapi": "3.0.3", "info": {"title": "Tickets", "version": "1"}, "paths": paths}


def next_message(messages: list[Json]) -> Json:
    """The scripted assistant turn for a conversation."""
    last_user = max(i for i, message in enumerate(messages) if message["role"] == "user")
    asked = str(messages[last_user]["content"])
    script: list[tuple[str, Json]] = []
    reply = "Noted."
    if match := REQUEST.match(asked):
        ticket = int(match[2])
        script, reply = [("list_tickets", {}), ("get_ticket", {"id": ticket})], f"Ticket {ticket} shown."
        if match[1] == "close":
            script.append(("update_ticket_status", {"id": ticket, "status": "closed"}))
            reply = f"Ticket {ticket} closed."
    elif match := ECHO.match(asked):
        script, reply = [(match[1], {"size": int(match[2])})], "Echoed."
    step = sum(message["role"] == "tool" for message in messages[last_user:])
    if step >= len(script):
        return {"role": "assistant", "content": reply}
    name, arguments = script[step]
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{len(messages):04}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class World:
    def __init__(self, model_delay_s: float) -> None:
        self.model_delay_s = model_delay_s
        self.callback_url = ""
        self.counts: Counter[str] = Counter()
        self.patches: Counter[int] = Counter()
        self.statuses: dict[int, str] = {}

    def handle(self, method: str, target: str, body: bytes) -> Reply:
        path, _, query = target.partition("?")
        if (method, path) == ("POST", "/v1/chat/completions"):
            self.counts.update(model_calls=1, model_request_bytes=len(body))
            return self.complete(json.loads(body))
        if (method, path) == ("GET", "/tickets"):
            self.counts["list_tickets"] += 1
            return as_json({"tickets": [self.ticket(n) for n in range(1, 6)]})
        if match := TICKET_PATH.fullmatch(path):
            ticket = int(match[1])
            if method == "GET":
                self.counts["get_ticket"] += 1
                return as_json(self.ticket(ticket))
            if method == "PATCH":
                self.statuses[ticket] = json.loads(body)["status"]
                self.counts["update_ticket_status"] += 1
                self.patches[ticket] += 1
                return as_json(self.ticket(ticket))
        if (method, path) == ("GET", "/openapi.json"):
            return as_json(openapi(int(parse_qs(query).get("tools", ["3"])[0])))
        if path in ("/healthz", "/v0/tools"):
            return as_json({"tools": [PLUGIN_TOOL]})
        if path in ("/v0/tools/plugin_echo/invoke", "/execute"):
            call = json.loads(body)
            self.callback_url = call.get("context", call)["callback_urls"]["event"]
            return as_json({"content": {"text": filler(call["arguments"]["size"])}})
        if path == "/echo.json":
            return as_json(ECHO_DESCRIPTION)
        if path == "/_seen":
            return as_json(
                {"counts": self.counts, "patches": self.patches, "callback_url": self.callback_url}
            )
        return as_json({"error": "not found"}, 404)

    def ticket(self, ticket: int) -> Json:
        status = self.statuses.get(ticket, "open")
        return {"id": ticket, "title": f"Printer {ticket} is offline", "status": status}

    def complete(self, request: Json) -> Reply:
        self.counts["tools_offered"] += len(request.get("tools") or ())
        message = next_message(request["messages"])
        finish = "tool_calls" if "tool_calls" in message else "stop"
        base = {"id": f"chatcmpl-{self.counts['model_calls']}", "created": 1, "model": "scripted"}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            completion = base | {"object": "chat.completion", "choices": [choice], "usage": USAGE}
            return as_json(completion, delay_s=self.model_delay_s)
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        base["object"] = "chat.completion.chunk"
        chunks = [
            base | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            base | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": USAGE},
        ]
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return Reply(events.encode(), 200, "text/event-stream", self.model_delay_s)


class Connection(asyncio.Protocol):
    """Just enough HTTP/1.1: Content-Length bodies, keep-alive, no pipelining."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.world.counts["connections"] += 1

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        head_end = self.buffer.find(b"\r\n\r\n")
        if head_end < 0:
            return
        head = bytes(self.buffer[:head_end])
        headers = head.lower()
        length = CONTENT_LENGTH.search(headers)
        end = head_end + 4 + (int(length[1]) if length else 0)
        if len(self.buffer) < end:
            return
        body = bytes(self.buffer[head_end + 4 : end])
        del self.buffer[:end]
        try:
            method, target, _ = head.decode("latin-1").split(" ", 2)
            reply = self.world.handle(method, target, body)
        except (ValueError, KeyError, TypeError) as error:
            reply = as_json({"error": repr(error)}, 400)
        close = b"\r\nconnection: close" in headers
        if reply.delay_s:
            asyncio.get_running_loop().call_later(reply.delay_s, self.send, reply, close)
        else:
            self.send(reply, close)

    def send(self, reply: Reply, close: bool) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply.encode())
            if close:
                self.transport.close()


async def serve(port: int, model_delay_s: float) -> None:
    world = World(model_delay_s)
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(world), "127.0.0.1", port, backlog=2048)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
