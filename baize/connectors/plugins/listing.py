"""Tools from a service that lists its own: an HTTP plugin or an MCP server."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gevent

from baize.connectors import cautions, selection
from baize.connectors.discovery import Discovery, Facts
from baize.connectors.openapi.dialect import Dialect
from baize.connectors.openapi.references import References
from baize.connectors.openapi.schemas import Schemas
from baize.connectors.operations.model import Unusable, clip, mapping, text
from baize.connectors.selection import Facets
from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools import names
from baize.tools.contract import Contract, Effect, Skipped

MAX_TOOLS = 10_000
MAX_NAME = 256
MAX_DESCRIPTION = 4000
SCHEMA_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Spelling:
    schema: str
    read_only: str  # Under `annotations`.


def read(listed: Sequence[Any], spelling: Spelling, settings: ConnectorSettings) -> Discovery:
    """A contract's `operation_id` is the service's own name for the tool. Raises Invalid."""
    if len(listed) > MAX_TOOLS:
        raise Invalid(f"The service lists more than {MAX_TOOLS:,} tools.", "invalid_spec")
    named = [tool for tool in listed if _has_name(tool)]
    skipped = [
        Skipped(f"tools[{at}]", f"It needs a name of 1 to {MAX_NAME} characters.")
        for at, tool in enumerate(listed)
        if not _has_name(tool)
    ]
    times = Counter(tool["name"] for tool in named)
    tools = dict(
        zip(names.assign([tool["name"] for tool in named], prefix=settings.prefix), named, strict=True)
    )
    chosen = selection.choose(tools, _facets, settings.include, settings.exclude)
    contracts = []
    for name, tool in tools.items():
        if name not in chosen.names:
            continue
        try:
            if times[tool["name"]] > 1:
                raise Unusable("The service lists two tools of this name, so a call could mean either.")
            contracts.append(_contract(name, tool, spelling))
        except Unusable as error:
            skipped.append(Skipped(tool["name"], str(error)))
        gevent.sleep(0)  # A long list must not hold up the worker.
    return Discovery(contracts, Facts(skipped=tuple(skipped), unused_patterns=chosen.unused))


def effect_of(tool: Json, spelling: Spelling) -> Effect:
    return Effect.READ if mapping(tool.get("annotations")).get(spelling.read_only) is True else Effect.WRITE


def _has_name(tool: Any) -> bool:
    return isinstance(name := mapping(tool).get("name"), str) and 0 < len(name) <= MAX_NAME


def _facets(name: str, tool: Json) -> Facets:
    return {"name": (name, tool["name"]), selection.WARNING: cautions.codes(tool["name"], None, ())}


def _contract(name: str, tool: Json, spelling: Spelling) -> Contract:
    description = text(tool.get("description")) or text(tool.get("title")) or tool["name"]
    return Contract(
        name,
        clip(description, MAX_DESCRIPTION),
        _schema(tool.get(spelling.schema) or {}),
        effect_of(tool, spelling),
        operation_id=tool["name"],
    )


def _schema(written: Any) -> Json:
    if not isinstance(written, dict):
        raise Unusable("Its input schema is not a JSON object.")
    try:
        schema = Schemas(Dialect(References(written, "", None))).inline(written, SCHEMA_BYTES)
    except RecursionError:
        raise Unusable("Its input schema nests too deeply.") from None
    if schema.get("type", "object") != "object":
        raise Unusable("Its input schema does not describe an object.")
    return {"type": "object", "properties": {}} | schema
