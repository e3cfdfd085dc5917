"""Runs recorded by other frameworks: OpenAI chat messages, as events."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from baize import jsontext
from baize.errors import Invalid
from baize.evidence.matcher import REGEX_TIMEOUT_S, pattern
from baize.jsontext import Json

_NOT_SCORED = ("system", "developer", "user")


def events_of(messages: Any, error_pattern: Any = None) -> list[Json]:
    """Each assistant message is a turn. A tool message failed if `error_pattern` is found in it."""
    if not isinstance(messages, list):
        raise Invalid("messages: should be a list of OpenAI chat messages")
    if error_pattern is not None:
        try:
            if not (isinstance(error_pattern, str) and error_pattern):
                raise ValueError("should be a regular expression, such as ^Error")
            pattern(error_pattern)
        except ValueError as error:
            raise Invalid(f"error_pattern: {error}") from None

    events: list[Json] = []
    turns = 0
    for position, message in enumerate(messages):
        where = f"messages.{position}"
        role = message.get("role") if isinstance(message, dict) else None
        role = role.lower() if isinstance(role, str) else role
        if role == "assistant":
            turns += 1
            events += _assistant(message, turns, where)
        elif role in ("tool", "function"):
            events.append(_result(message, error_pattern, where))
        elif role not in _NOT_SCORED:
            raise Invalid(f"{where}.role: should be system, developer, user, assistant or tool")
    if not turns:
        raise Invalid("messages: there is no assistant message to score")
    return events


def opening_of(messages: list[Json]) -> Json | None:
    """The input snapshot of the last user message that was answered. `events_of` has checked the messages.

    `scored_history` says that the case's events begin with those of the history.
    """
    roles = [message["role"].lower() for message in messages]
    answered = roles[: len(roles) - roles[::-1].index("assistant")]
    if "user" not in answered:
        return None
    start = len(answered) - 1 - answered[::-1].index("user")
    earlier = zip(roles[:start], messages, strict=False)
    history = [message | {"role": role} for role, message in earlier if role not in ("system", "developer")]
    content = messages[start].get("content")
    parts = content if isinstance(content, list) else [{"text": content}]
    text = "".join(str(part.get("text") or "") for part in parts if isinstance(part, dict))
    return {"input": text, "history": history, "scored_history": True}


def _assistant(message: Json, turn: int, where: str) -> Iterator[Json]:
    text = _text(message.get("content"), where)
    legacy = message.get("function_call")
    calls = message.get("tool_calls") or ([{"function": legacy}] if legacy else [])
    if not isinstance(calls, list):
        raise Invalid(f"{where}.tool_calls: should be a list")
    # Text beside a tool call is the model thinking aloud: the turn goes on, and nobody has been answered.
    if not calls:
        yield {"type": "llm.message", "data": {"content": text}}
    for position, call in enumerate(calls):
        function = call.get("function") if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise Invalid(f"{where}.tool_calls.{position}.function.name: a tool call needs the tool's name")
        data = {"id": call.get("id"), "name": function["name"], "arguments": function.get("arguments")}
        yield {"type": "llm.tool_call", "data": {**data, "turn": turn}}


def _result(message: Json, error_pattern: str | None, where: str) -> Json:
    if message.get("tool_call_id") is None and not message.get("name"):
        raise Invalid(f"{where}.tool_call_id: a tool message needs the id of its call")
    given = message.get("content")
    text = _text(given, where) if isinstance(given, str | None) or _is_parts(given) else jsontext.dumps(given)
    try:
        failed = bool(error_pattern and pattern(error_pattern).search(text, timeout=REGEX_TIMEOUT_S))
    except TimeoutError:
        raise Invalid(f"error_pattern: takes too long on {where}; simplify it") from None
    content = {"raw": text}
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            content = jsontext.loads(text)
    data = {"tool_call_id": message.get("tool_call_id"), "name": message.get("name")}
    return {"type": "tool.result", "data": {**data, "content": content, "is_error": failed}}


def _is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(p, dict) and p.get("type") == "text" for p in content)


def _text(content: Any, where: str) -> str:
    if isinstance(content, str | None):
        return content or ""
    # A call in another vendor's form would otherwise go unseen, and the case could pass.
    if isinstance(content, list) and all(isinstance(p, dict) and "input" not in p for p in content):
        return "".join(str(part.get("text") or part.get("refusal") or "") for part in content)
    raise Invalid(f"{where}.content: should be a text or text parts, with calls in tool_calls")
