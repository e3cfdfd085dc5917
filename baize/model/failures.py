"""A provider's refusal as one message that says what to change."""

import re
from urllib.parse import parse_qsl, urlsplit

from baize import jsontext
from baize.model.settings import ModelSettings

OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|maximum context|(prompt|input|messages?) (is |are )?too long"
    r"|too many (input )?tokens|input token count|exceeded model token limit|maximum prompt length"
    r"|range of input length|request_too_large|reduce the length|prompt exceeds max length",
    re.IGNORECASE,
)
UNKNOWN_MODEL = re.compile(r"model|deployment", re.IGNORECASE)
HTML = re.compile(r"\s*<")


class ModelError(Exception):
    """The message is for a person, and holds no secret."""


class ContextOverflow(ModelError):
    """The same request will never fit. Shorten the messages and call again."""


class Interrupted(ModelError):
    """A reply began and did not finish. Asking again may work."""


class UsageRefused(ModelError):
    """The provider does not know `stream_options`, as Mistral did not."""


def place(settings: ModelSettings) -> str:
    return urlsplit(settings.url)._replace(query="").geturl()


def refusal(settings: ModelSettings, status: int, body: str) -> ModelError:
    """`status` is 200 for an error that came inside a reply."""
    said = _said(settings, body)
    who = f"The model {settings.name!r} at {place(settings)}"
    answered = f"answered {status}" if status != 200 else "reported an error"
    message = f"{who} {answered}: {said}." if said else f"{who} {answered}."
    if status == 413 or (status not in (401, 403, 429) and not HTML.match(body) and OVERFLOW.search(body)):
        return ContextOverflow(f"{message} The request is too long for it; check context_tokens.")
    if status in (400, 422) and "stream_options" in body:
        return UsageRefused(message)
    if status == 200:
        return Interrupted(message)
    if status in (401, 403) or "api key" in said.lower():
        advice = "Check api_key." if settings.api_key else "Set api_key."
    elif status == 404 and UNKNOWN_MODEL.search(said):
        advice = "Check the model's name."
    elif status in (404, 405) or status < 400:
        advice = "Check base_url, which often ends in /v1."
    elif status in (402, 429):
        advice = "Check the account's quota and rate limit, or try again later."
    elif status >= 500:
        advice = "Try again later."
    else:
        advice = "Check the model's name and extra_body."
    return ModelError(f"{message} {advice}")


def not_a_completion(settings: ModelSettings, body: str) -> ModelError:
    what = "a web page" if HTML.match(body) else "something that is not a chat completion"
    return ModelError(f"{place(settings)} answered with {what}. Check base_url, which often ends in /v1.")


def _said(settings: ModelSettings, body: str) -> str:
    if HTML.match(body):
        return "a web page"
    try:
        said = jsontext.loads(body)
    except ValueError:
        said = body
    if said and isinstance(said, list):  # Gemini wraps its error in a list.
        said = said[0]
    for key in ("error", "detail", "message"):
        if isinstance(said, dict) and said.get(key):
            said = said[key]
    text = said if isinstance(said, str) else jsontext.dumps(said)
    for secret in _secrets(settings):
        text = text.replace(secret, "[secret]")
    text = re.sub(
        r"[\w-]*\*{3,}[\w-]*", "[secret]", text[:2000]
    )  # Providers quote a key with its middle starred.
    return " ".join(text.split())[:400].rstrip(".")


def _secrets(settings: ModelSettings) -> list[str]:
    values = [value.get_secret_value() for value in (settings.api_key, *settings.headers.values()) if value]
    values += [value for _, value in parse_qsl(urlsplit(settings.base_url).query)]
    # "Bearer KEY" may come back as just the key. Hiding a very short value would garble the message.
    values += [value.rpartition(" ")[2] for value in values]
    return sorted((value for value in values if len(value) >= 4), key=len, reverse=True)
