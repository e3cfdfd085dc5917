"""A provider's assistant message, read into what the run loop needs and made safe to send back."""

import secrets
from dataclasses import dataclass
from typing import Any

from baize import jsontext
from baize.jsontext import Json

MOST_TOKENS = 2**31  # A larger count is a fault of the provider's, and sums of it could not be stored.
CUT = (
    "The reply reached the model's output limit before this call was complete, so it was not run. "
    "Call again with shorter arguments."
)


@dataclass(frozen=True, slots=True)
class AskedCall:
    name: str
    arguments: Json
    problem: str | None = None
    """If set, the call must not be executed. The text is meant for the model."""


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


@dataclass(frozen=True, slots=True)
class Reply:
    message: Json
    """Whole, unknown fields included. `message["tool_calls"][i]` is `calls[i]`, with an id of its own."""
    text: str
    thinking: str
    calls: tuple[AskedCall, ...]
    usage: Usage | None
    cut: bool
    """The provider stopped the reply early, at the output limit or by a content filter."""


def read_reply(message: Json, finish_reason: object, usage: object) -> Reply:
    cut = finish_reason in ("length", "content_filter")
    # Some providers refuse the nulls and empty lists that they themselves send.
    message = {key: value for key, value in message.items() if value is not None and value != []}
    message["role"] = "assistant"
    thinking, text = split_content(message.get("content"))
    thinking = _string(message.get("reasoning_content")) or _string(message.get("reasoning")) or thinking
    asked = message.pop("tool_calls", ())
    calls, taken = [], set[str]()
    for index, entry in enumerate(asked):
        call, echo = _read_call(entry, cut, last=index == len(asked) - 1)
        if not _string(echo.get("id")) or echo["id"] in taken:
            echo["id"] = secrets.token_hex(5)[:9]  # Mistral accepts exactly nine letters or digits.
        taken.add(echo["id"])
        calls.append(call)
        message.setdefault("tool_calls", []).append(echo)
    message.setdefault("content", None if calls else "")
    text = text or _string(message.get("refusal"))
    return Reply(message, text, thinking.strip(), tuple(calls), _read_usage(usage), cut)


def split_content(content: object) -> tuple[str, str]:
    """Thinking and text. Content is a string, which may open with a <think> block, or a list of parts."""
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict)]
        thoughts = (part.get("thinking") for part in parts)
        thinking = "".join(_string(thought) or split_content(thought)[1] for thought in thoughts)
        return thinking, "".join(_string(part.get("text")) for part in parts)
    text = _string(content)
    if text.lstrip().startswith("<think>"):
        thinking, _, text = text.partition("<think>")[2].partition("</think>")
        return thinking, text.lstrip()
    return "", text


def _read_call(entry: Json, cut: bool, last: bool) -> tuple[AskedCall, Json]:
    function = entry.get("function") or {}
    name, written = _string(function.get("name")), function.get("arguments")
    arguments, problem = _read_arguments(written)
    # Cut arguments can look whole: a call that was stopped right after its name has none at all.
    if cut and (last or problem):
        problem = CUT
    elif not name:
        problem = "The call names no tool. Call again with a tool's name."
    # Providers parse the history's arguments, and refuse the whole request over one bad value.
    echoed = {"name": name or "unnamed", "arguments": jsontext.dumps(arguments)}
    echo = {key: value for key, value in entry.items() if key != "index" and value is not None}
    return AskedCall(echoed["name"], arguments, problem), echo | {
        "type": "function",
        "function": function | echoed,
    }


def _read_arguments(written: object) -> tuple[Json, str | None]:
    value: Any = written
    try:
        for _ in range(2):  # Some servers encode the arguments twice.
            if isinstance(value, str):
                value = jsontext.loads(value) if value.strip() else None
        jsontext.receive(jsontext.encode(value))  # They must stay readable inside an event.
    except ValueError as error:
        problem = f"not valid JSON ({error})"
    else:
        if value is None or isinstance(value, dict):
            return value or {}, None
        problem = "not a JSON object"
    received = (_string(written) or jsontext.dumps(written))[:300]
    return {}, f"The arguments are {problem}, so the call was not run. Call again. Received: {received}"


def _read_usage(usage: object) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    counts = (usage.get(f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    prompt, completion, total = (
        int(count) if isinstance(count, int | float) and 0 < count < MOST_TOKENS else 0 for count in counts
    )
    return Usage(prompt, completion, total or prompt + completion) if prompt or completion or total else None


def _string(value: object) -> str:
    return value if isinstance(value, str) else ""
