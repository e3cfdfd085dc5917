"""The scripted model, as a stateless OpenAI-compatible server."""

import re
import secrets
import time
from collections.abc import Iterator

from flask import Flask, Response, request

from baize import jsontext
from baize.demo.script import Move, next_move
from baize.jsontext import Json

NAME = "scripted"
LABEL = "The model in this demo is scripted: it follows keywords and does not reason."
MAX_BODY_BYTES = 20_000_000
BYTES_PER_TOKEN = 4  # There is no tokenizer, so usage is an estimate.


def create_app(pause_s: float = 0.8) -> Flask:
    """Each reply takes `pause_s`, so that a person sees the steps one by one. It serves under /v1."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES

    @app.get("/v1/models")
    def models() -> Json:
        return {
            "object": "list",
            "data": [{"id": NAME, "object": "model", "created": 0, "owned_by": "baize"}],
        }

    @app.post("/v1/chat/completions")
    def complete() -> Response | Json | tuple[Json, int]:
        try:
            asked = jsontext.loads(request.get_data())
            offered = [] if asked.get("tool_choice") == "none" else asked.get("tools") or []
            move = next_move(asked["messages"], [tool["function"]["name"] for tool in offered])
        except (ValueError, TypeError, KeyError, AttributeError):
            problem = "The body must be a chat completion request, in JSON, with a list of messages."
            return {"error": {"type": "invalid_request_error", "message": problem}}, 400
        message = _message(move)
        head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time()), "model": NAME}
        usage = _usage(request.get_data(), message)
        if asked.get("stream"):
            chunks = _chunks(message, usage, pause_s)
            return Response(_events(head, chunks), mimetype="text/event-stream")
        time.sleep(pause_s)
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(message)}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}

    return app


def _message(move: Move) -> Json:
    message: Json = {"role": "assistant", "content": move.text}
    if move.tool:
        function = {"name": move.tool, "arguments": jsontext.dumps(move.arguments)}
        message["tool_calls"] = [
            {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": function}
        ]
    return message


def _finish_reason(message: Json) -> str:
    return "tool_calls" if "tool_calls" in message else "stop"


def _usage(body: bytes, message: Json) -> Json:
    prompt, completion = (len(text) // BYTES_PER_TOKEN for text in (body, jsontext.encode(message)))
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _chunks(message: Json, usage: Json, pause_s: float) -> Iterator[Json]:
    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": ""})
    words = re.findall(r"\S+\s*", message["content"])
    for word in words:
        if pause_s:
            time.sleep(pause_s / len(words))
        yield chunk({"content": word})
    for index, call in enumerate(message.get("tool_calls", ())):
        yield chunk({"tool_calls": [{"index": index} | call]})
    yield chunk({}, _finish_reason(message))
    yield {"choices": [], "usage": usage}


def _events(head: Json, chunks: Iterator[Json]) -> Iterator[bytes]:
    for chunk in chunks:
        yield b"data: %b\n\n" % jsontext.encode(head | {"object": "chat.completion.chunk"} | chunk)
    yield b"data: [DONE]\n\n"
