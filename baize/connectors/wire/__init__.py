"""A tool's arguments as the bytes of a request."""

from baize.connectors.wire.request import build

__all__ = ["build"]
