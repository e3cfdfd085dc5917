"""A service's reply as a result's content, which is always an object."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json
from werkzeug.http import parse_options_header

from baize import jsontext
from baize.jsontext import Json
from baize.outbound.http import Response
from baize.tools.contract import Outcome, Result

MAX_BYTES = 5_000_000
SHOWN_HEADERS = (
    "Link", "Location", "Content-Range", "Retry-After", "X-Total-Count", "X-Total", "X-Total-Pages",
    "X-Next-Page", "X-Next-Cursor", "X-HasMore",
)  # fmt: skip
_BINARY = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip", "application/gzip")
_TRUNCATED = f"The reply is larger than {MAX_BYTES:,} bytes, and the rest was not read. Ask for less."


def result(response: Response) -> Result:
    content = content_of(response)
    if shown := {name: value[:4000] for name in SHOWN_HEADERS if (value := response.headers.get(name))}:
        content["_headers"] = shown
    if (outcome := outcome_of(response.status)) is not Outcome.OK:
        return Result(content | {"http_status": response.status}, outcome)
    return Result(content, etag=response.headers.get("ETag"))


def outcome_of(status: int) -> Outcome:
    """Only a redirect or a refusal proves that nothing happened."""
    return Outcome.OK if 200 <= status < 300 else Outcome.ERROR if 300 <= status < 500 else Outcome.UNKNOWN


def content_of(response: Response) -> Json:
    if not response.body.strip():
        return {}
    media_type, options = parse_options_header(response.headers.get("Content-Type", "").lower())
    try:
        text = response.body.decode(options.get("charset", "utf-8"), errors="replace").removeprefix("\ufeff")
    except (LookupError, ValueError):  # The service names a charset that does not exist.
        text = response.body.decode(errors="replace")
    if "\0" in text[:8000] or (media_type.startswith(_BINARY) and not media_type.endswith("xml")):
        note = "This is not text, so it is not shown."
        content: Json = {"_binary": {"content_type": media_type, "bytes": len(response.body), "note": note}}
    else:
        content = {"raw": text.encode(errors="replace").decode()}  # Some charsets yield lone surrogates.
        # Older services send JSON as text/html or text/plain.
        if "json" in media_type or text.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                content = as_object(_partial(text) if response.truncated else jsontext.receive(text))
    return {"_truncated": _TRUNCATED} | content if response.truncated else content


def _partial(text: str) -> Any:
    return jsontext.receive(jsontext.dumps(from_json(text, allow_partial=True, allow_inf_nan=False)))


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {"data": value}
