"""An API description, in any format that Baize reads, as tools."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any
from urllib.parse import urljoin, urlsplit

from baize import documents, jsontext
from baize.connectors import cautions, selection
from baize.connectors.openapi import reader
from baize.connectors.operations import server
from baize.connectors.operations.contract import contract_of
from baize.connectors.operations.model import Entry, Source, Unusable, mapping, text
from baize.connectors.operations.security import Reserved
from baize.connectors.operations.server import NoServer
from baize.connectors.postman import reader as postman
from baize.connectors.selection import Facets
from baize.connectors.settings_secrets import hidden_url
from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools import names
from baize.tools.contract import Contract, Skipped

MAX_OPERATIONS = 50_000
MAX_TOOLS_BYTES = 128 * 2**20
MAX_SCHEMA_BYTES = 48_000
_ALL_SCHEMAS_BYTES = 64 * 2**20  # Shared out among the operations, so very many get shallower schemas.

# What reading raises where a part of the description has a form that no version of its format allows.
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class Description:
    title: str
    base_url: str | None  # The main one. An operation may name a server of its own.
    contracts: tuple[Contract, ...]
    skipped: tuple[Skipped, ...]
    security_schemes: Mapping[str, Json]  # In the shapes that operations.security lists.
    unused_patterns: tuple[str, ...]


def read(
    data: bytes,
    location: str,
    *,
    fetch: Callable[[str], bytes] | None,
    base_url: str | None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    prefix: str = "",
    auth_headers: Iterable[str] = (),
    login: str | None = None,
) -> Description:
    """`location` is a path, a URL, or "" for an upload. `fetch` raises OSError or a Refusal.

    `auth_headers` names the headers that the connector sets itself, which are then no arguments.
    `login` names an operation that is read whatever the selection.
    """
    if base_url and not server.is_base_url(base_url):
        message = "base_url must be like https://api.example.com/v1, with no user, query or variable."
        raise Invalid(message, "invalid_spec", field="base_url")
    shown = _shown(location)
    source = _source(data, location, shown, fetch)
    named = _named(source.entries, prefix)
    chosen = selection.choose(named, _facets, include, exclude)
    selected = [(name, entry) for name, entry in named.items() if name in chosen.names or name == login]
    budget = min(MAX_SCHEMA_BYTES, _ALL_SCHEMAS_BYTES // max(len(selected), 1))
    resolve = cache(partial(server.resolve, location=location, base_url=base_url))
    reserved = Reserved(source.security_schemes, auth_headers)

    contracts: list[Contract] = []
    skipped: list[Skipped] = []
    size, no_server = 0, None
    for name, entry in selected:
        try:
            operation = entry.load(budget)
            contract = contract_of(name, entry, operation, resolve(operation.server), reserved)
        except Unusable as error:
            no_server = error if isinstance(error, NoServer) else no_server
            skipped.append(Skipped(entry.label, str(error)))
        except _MALFORMED as error:
            skipped.append(Skipped(entry.label, f"It is not described as its format requires ({error})."))
        else:
            contracts.append(contract)
            if (size := size + len(jsontext.encode(contract))) > MAX_TOOLS_BYTES:
                raise _invalid(
                    f"{shown} makes over {MAX_TOOLS_BYTES >> 20} MiB of tools. Choose some with include."
                )
    if no_server and not contracts:
        raise Invalid(f"{shown}: {no_server}", "invalid_spec", field="base_url")

    main = contracts[0].binding["base_url"] if contracts else None
    with suppress(NoServer):
        main = resolve(source.server)
    schemes = _schemes(source, contracts, main)
    return Description(source.title, main, tuple(contracts), tuple(skipped), schemes, chosen.unused)


def _invalid(message: str) -> Invalid:
    return Invalid(message, "invalid_spec")


def _shown(location: str) -> str:
    """A URL's user, query and path may hold secrets."""
    root = server.origin(location)
    return hidden_url(root + urlsplit(location).path) if root else location or "The description"


def _source(data: bytes, location: str, shown: str, fetch: Callable[[str], bytes] | None) -> Source:
    if re.match(rb"(\xef\xbb\xbf)?\s*<", data):
        raise _invalid(f"{shown} is HTML or XML. Give the JSON or YAML file itself, such as /openapi.json.")
    try:
        document = mapping(documents.parse(data, shown, repeated_keys=True))
        source = _read_format(mapping(document.get("collection")) or document, location, fetch)
    except Invalid as error:
        raise _invalid(error.message) from None
    except (Unusable, *_MALFORMED) as error:
        raise _invalid(f"{shown} cannot be imported. {error}") from None
    if len(source.entries) > MAX_OPERATIONS:
        raise _invalid(f"{shown} has more than {MAX_OPERATIONS:,} operations. Split it.")
    return source


def _read_format(document: Json, location: str, fetch: Callable[[str], bytes] | None) -> Source:
    if text(document.get("openapi")).startswith("3") or text(document.get("swagger")).startswith("2"):
        return reader.read(document, location, fetch)
    if isinstance(document.get("item"), list):
        return postman.read(document)
    if "requests" in document:
        raise Unusable("It is a Postman 1 collection. Export it again as Collection v2.1.")
    raise Unusable(
        "It is not Swagger 2.0, OpenAPI 3 or a Postman 2 collection: it has no such version or `item`."
    )


def _named(entries: Sequence[Entry], prefix: str) -> dict[str, Entry]:
    """Every operation is named, so that a name does not depend on what is selected."""
    given = names.assign([_wanted(entry) for entry in entries], [entry.label for entry in entries], prefix)
    return dict(zip(given, entries, strict=True))


def _wanted(entry: Entry) -> str:
    written = entry.operation_id or ""
    if re.search(r"[A-Za-z]", written) and not any(c.isalpha() and c > "\u024f" for c in written):
        return written
    return names.plain(f"{entry.method.lower()} {entry.path}")


def _facets(name: str, entry: Entry) -> Facets:
    wanted = _wanted(entry)
    return {
        "name": (name, wanted, names.plain(wanted), entry.operation_id or ""),
        "tag": entry.tags,
        "path": (entry.path, entry.label),
        "method": (entry.method,),
        selection.WARNING: cautions.codes(wanted, entry.path, entry.tags),
    }


def _schemes(source: Source, contracts: Iterable[Contract], base_url: str | None) -> dict[str, Json]:
    """The declared ones, and those that parameters imply. A relative token URL starts at the service."""
    used: list[tuple[str, Any]] = [
        pair for contract in contracts for needed in contract.binding["security"] for pair in needed.items()
    ]
    found = [*used, *source.security_schemes.items()]
    for _, scheme in found:
        if scheme.get("token_url") and base_url:
            with suppress(ValueError):
                scheme["token_url"] = urljoin(f"{base_url}/", scheme["token_url"])
    return dict(found)
