"""The kinds of connector. Each is a module, imported when a connector first needs it."""

from importlib import import_module
from typing import Protocol, cast

from baize.connectors.discovery import Discovery
from baize.connectors.line import Line
from baize.tools.contract import Invoker

KINDS = {
    "openapi": "baize.connectors.rest",
    "http": "baize.connectors.plugins.kind",
    "mcp": "baize.connectors.mcp.kind",
}
# Needs only `invoker`: the tools are those of the connector's type.
CALLBACK = "baize.connectors.plugins.callback"


class Kind(Protocol):
    def discover(self, line: Line) -> Discovery | None:
        """Raises Down, or Invalid for a mistake in the settings. It leaves nothing running.

        None says that the tools are still those that `line.facts` came with.
        """

    def invoker(self, line: Line) -> Invoker:
        """Does no I/O. A worker keeps the invoker until the connector's settings change."""


def discover(line: Line) -> Discovery | None:
    return _kind(KINDS[line.settings.type]).discover(line)


def invoker(line: Line) -> Invoker:
    module = CALLBACK if line.settings.execution_callback_url else KINDS[line.settings.type]
    return _kind(module).invoker(line)


def _kind(module: str) -> Kind:
    return cast(Kind, import_module(module))
