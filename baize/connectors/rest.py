"""The kind `openapi`: tools from a description, each call one HTTP request."""

import hashlib
import posixpath
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import gevent

from baize import documents
from baize.connectors import settings_api, wire
from baize.connectors.discovery import Discovery, Down, Facts
from baize.connectors.line import Line
from baize.connectors.operations.server import origin
from baize.errors import Invalid, Refusal
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools.contract import Context, Contract, Result

MAIN = ""  # Among the sources: the description itself, whose URL may hold a secret.


@dataclass(frozen=True, slots=True)
class Rest:
    line: Line

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        return wire.build(contract, arguments)

    def lacks_login(self, user: str | None) -> bool:
        return self.line.lacks_login(user)

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        return self.line.send(request, context, contract.binding.get("security", ()))

    def close(self) -> None:
        """The line holds the connections."""


def invoker(line: Line) -> Rest:
    return Rest(line)


def discover(line: Line) -> Discovery | None:
    data = _load(line, str(line.settings.location)) if line.settings.location else _content(line)

    def work() -> Discovery | Refusal | None:
        # Connections belong to the thread that opened them.
        with closing(Line(line.id, line.settings, line.host)) as own:
            try:
                return None if _is_unchanged(own, data, line.facts) else _read(own, data)
            except Refusal as refusal:
                return refusal

    # A large description takes a second of CPU, in which the worker must go on answering.
    found: Discovery | Refusal | None = gevent.get_hub().threadpool.apply(work)
    if isinstance(found, Refusal):
        # A proxy's maintenance page is no mistake in the settings.
        passing = isinstance(line.settings.location, str) and not found.field
        raise Down(found.message) if passing else found
    return found


def _content(line: Line) -> bytes:
    return line.upload or settings_api.as_bytes(line.settings.spec_content)


def _load(line: Line, location: str) -> bytes:
    if not isinstance(line.settings.location, Path):
        return line.fetch(Request("GET", location), documents.MAX_BYTES).body
    try:
        with Path(location).open("rb") as file:
            return file.read(documents.MAX_BYTES + 1)
    except OSError as error:
        raise Invalid(f"spec: {location} cannot be read: {error.strerror}.", "invalid_spec") from None


def _source(line: Line, location: str) -> str:
    """A neighbour's URL is stored relative to the description's, which may hold a secret."""
    if not isinstance(main := line.settings.location, str):
        return location
    url, folder = urlsplit(location), posixpath.dirname(urlsplit(main).path)
    return f"./{posixpath.relpath(url.path or '/', folder or '/')}?{url.query}".removesuffix("?")


def _location(line: Line, source: str) -> str:
    return urljoin(main, source) if isinstance(main := line.settings.location, str) else source


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_unchanged(line: Line, data: bytes, known: Facts) -> bool:
    try:
        return known.sources.get(MAIN) == _digest(data) and all(
            digest == _digest(_load(line, _location(line, source)))
            for source, digest in known.sources.items()
            if source != MAIN
        )
    except Refusal:
        return False


def _read(line: Line, data: bytes) -> Discovery:
    from baize.connectors import description

    settings, sources = line.settings, {MAIN: _digest(data)}

    def neighbour(location: str) -> bytes:
        source = _source(line, location)
        sources[source] = ""  # So that a file which is missing now is looked for next time.
        sources[source] = _digest(loaded := _load(line, location))
        return loaded

    fetch: Callable[[str], bytes] | None = neighbour if settings.location else None
    personal = settings.auth.personal
    found = description.read(
        data,
        str(settings.location or ""),
        fetch=fetch,
        base_url=settings.base_url or _origin_of_callback(line),
        include=settings.include,
        exclude=settings.exclude,
        prefix=settings.prefix,
        auth_headers=[*settings.auth.static.headers, *personal.headers, *filter(None, [personal.header])],
        login=personal.login.tool if personal.login else None,
    )
    contracts, login = {contract.name: contract for contract in found.contracts}, None
    if personal.login and not (login := contracts.pop(personal.login.tool, None)):
        hint = "".join(f" Did you mean {n!r}?" for n in get_close_matches(personal.login.tool, contracts, 1))
        where = "auth.personal.login.tool"
        raise Invalid(f"{where}: there is no operation {personal.login.tool!r}.{hint}", field=where)
    facts = Facts(
        found.title,
        found.skipped,
        found.base_url,
        found.security_schemes,
        login,
        sources,
        found.unused_patterns,
    )
    return Discovery(list(contracts.values()), facts)


def _origin_of_callback(line: Line) -> str | None:
    """With a callback, the description need not name a server."""
    return origin(line.settings.execution_callback_url or "")
