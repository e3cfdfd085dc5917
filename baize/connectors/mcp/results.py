"""The result of an MCP call as the one object that the model is shown."""

from contextlib import suppress
from typing import Any

from baize import jsontext
from baize.connectors.replies import as_object
from baize.jsontext import Json
from baize.tools.contract import Outcome, Result

MAX_ATTACHMENTS = 100
LEFT_OUT = "(binary, left out)"
DESCRIBING = {
    "mimeType": "mime_type",
    "uri": "uri",
    "name": "name",
    "description": "description",
    "text": "text",
}


def result(answer: Json) -> Result:
    texts = [block["text"] for block in answer["content"] if block["type"] == "text"]
    others = [block | block.get("resource", {}) for block in answer["content"] if block["type"] != "text"]
    failed, structured = answer.get("isError"), answer.get("structuredContent")
    try:
        structured = jsontext.receive(jsontext.encode(structured))
    except ValueError:  # Too deep to store.
        structured = None
    if structured is None:
        content = _from_text(texts)
    else:  # The text is meant to say the same again.
        binary = {data for block in others if (data := _binary(block))}
        content = as_object(_without(structured, binary) if binary else structured)
        if failed and texts:
            content = {"raw": "\n".join(texts)} | content
    if others:
        content = content | {"_attachments": [_described(block) for block in others[:MAX_ATTACHMENTS]]}
    if len(others) > MAX_ATTACHMENTS:
        content["_attachments_left_out"] = len(others) - MAX_ATTACHMENTS
    return Result(content, Outcome.ERROR if failed else Outcome.OK)


def _from_text(texts: list[str]) -> Json:
    """Most servers put their JSON in a text, or one text for each row."""
    if not any(texts):
        return {}
    if all(text.lstrip().startswith(("{", "[")) for text in texts):
        with suppress(ValueError):
            values = [jsontext.receive(text) for text in texts]
            return as_object(values[0] if len(values) == 1 else values)
    return {"raw": "\n".join(texts)}


def _binary(block: Json) -> str:
    return str(block.get("data") or block.get("blob") or "")


def _described(block: Json) -> Json:
    described = {"type": block["type"]} | {
        ours: block[key] for key, ours in DESCRIBING.items() if key in block
    }
    if data := _binary(block):
        described["bytes"] = len(data.rstrip("=")) * 3 // 4
    return described


def _without(value: Any, binary: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, binary) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, binary) for item in value]
    return LEFT_OUT if isinstance(value, str) and value in binary else value
