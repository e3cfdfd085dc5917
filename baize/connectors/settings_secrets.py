"""Where settings hold secrets: hidden on the way out, and put back when they return hidden."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools.masking import MASK

SECRETS = (
    "auth.static.headers.*",
    "auth.personal.headers.*",
    "auth.schemes.*.token",
    "auth.schemes.*.password",
    "auth.schemes.*.client_secret",
    "mcp.env.*",
    "mcp.headers.*",
    "signing_secret",
)
URLS = ("spec", "spec_url", "execution_callback_url", "mcp.url", "auth.schemes.*.token_url")
# The user, the query, and a segment of the path that looks like a key.
_URL_SECRET = re.compile(r"(?<=://)[^/?#]+(?=@)|(?<=\?).+|(?<=[^/]/)(?=[\w=-]*\d)[\w=-]{24,}(?=[/?]|$)")
# A version or a tenant's name is no secret, and blanking it would damage every record that holds it.
_PLAIN = re.compile(
    r"(?i)(?!.*(session|secret|token|key))(.*[_-])?(accept|language|type|agent|version|path|home|lang|tz|dir"
    r"|url|host|env|level|region|tenant|org|organi[sz]ation|workspace|project|team|owner|repo|account"
    r"|user|username|email|sudo|name|slug|id)"
)

Place = tuple[str, ...]


def written(settings: ConnectorSettings) -> Json:
    """As JSON, with only what was given."""
    return settings.model_dump(mode="json", exclude_unset=True, exclude={"id"})


def hidden(settings: ConnectorSettings) -> Json:
    shown = written(settings)
    for _, holder, key in _find(shown, (*SECRETS, "spec_content", "mcp.args")):
        holder[key] = [MASK] if isinstance(holder[key], list) else MASK
    for _, holder, key in _find(shown, URLS):
        holder[key] = hidden_url(holder[key])
    return shown


def hidden_url(url: str) -> str:
    return _URL_SECRET.sub(MASK, url)


def restore(given: Json, stored: ConnectorSettings | None) -> list[str]:
    """Puts the stored secrets where `given` has them hidden, and names those that are not part of a URL."""
    kept = {p: holder[key] for p, holder, key in _find(written(stored) if stored else {}, SECRETS + URLS)}
    places = []
    for place, holder, key in _find(given, SECRETS + URLS):
        if isinstance(holder[key], str) and MASK in holder[key]:
            where = ".".join(place)
            if place not in kept or holder[key] not in (MASK, hidden_url(kept[place])):
                raise Invalid(f"{where}: {MASK} stands for no stored secret. Enter it in full.", field=where)
            if holder[key] == MASK:
                places.append(where)
            holder[key] = kept[place]
    return places


def literals(settings: ConnectorSettings) -> set[str]:
    """What must be blanked if the service echoes it."""
    values = settings.model_dump(mode="json", exclude={"spec_content"})
    found = {holder[key] for _, holder, key in _find(values, SECRETS) if not _PLAIN.fullmatch(key)}
    for _, holder, key in _find(values, URLS):
        for part in _URL_SECRET.findall(holder[key]):
            found.update(unquote(value) for value in re.findall(r"(?:^|[=:])([^&=:]{16,})", part))
    return found


def _find(settings: Json, patterns: tuple[str, ...]) -> Iterator[tuple[Place, Json, str]]:
    """Each place that has a value, with the object and the key that hold it."""

    def walk(holder: object, steps: list[str], place: Place) -> Iterator[tuple[Place, Json, str]]:
        if isinstance(holder, dict):
            for key in list(holder) if steps[0] == "*" else steps[:1]:
                if steps[1:]:
                    yield from walk(holder.get(key), steps[1:], (*place, key))
                elif holder.get(key):
                    yield (*place, key), holder, key

    for pattern in patterns:
        yield from walk(settings, pattern.split("."), ())
