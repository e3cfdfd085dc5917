from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from baize import documents
from baize.access.roles import May, User
from baize.api.tools import Slice, ToolView
from baize.connectors import changes, overview, settings_secrets
from baize.connectors.cautions import Caution
from baize.connectors.overview import Overview
from baize.connectors.settings import ConnectorSettings
from baize.tools.contract import Skipped
from baize.tools.policy import Terms, ToolEdit
from baize.tools.registry import CatalogDiff
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


class ConnectorSummary(BaseModel):
    """Beside these fields come the settings as they were given, with `[masked]` for each secret."""

    model_config = ConfigDict(extra="allow")

    id: str
    type: str
    enabled: bool
    title: str
    in_file: bool = Field(description="The configuration file declares it, so the API cannot change it.")
    problem: str | None = Field(description="Why its tools could not be listed the last time.")
    tool_count: int
    tool_settings: dict[str, Any] = Field(description="The setting `tools`.")


class Connector(ConnectorSummary):
    tools: list[ToolView]
    skipped: list[Skipped]
    warnings: list[Caution]
    catalog_diff: CatalogDiff | None = Field(description="After a change.")


class ConnectorUpdate(ConnectorSettings):
    """What GET returns can be sent back: `[masked]` keeps a stored secret."""

    tools: dict[str, ToolEdit] = Field({}, description="Settings of single tools; also `tool_settings`.")

    @model_validator(mode="before")
    @classmethod
    def _without_what_get_adds(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        added = Connector.model_fields.keys() - ConnectorSettings.model_fields.keys()
        kept = _filled({name: value for name, value in given.items() if name not in added})
        if not isinstance(kept.get("tools"), dict):
            kept["tools"] = given.get("tool_settings", {})
        return kept


@dataclass
class ConnectorList:
    connectors: list[ConnectorSummary]
    next_cursor: str | None


@routes("GET /v0/connectors", May.CONFIGURE)
def index(parts: Parts, query: Slice) -> ConnectorList:
    """List connectors."""
    found, cursor = query.of(overview.every(parts.connectors, parts.registry.catalog()))
    return ConnectorList([ConnectorSummary(**_summary(one)) for one in found], cursor)


@routes("GET /v0/connectors/<id>", May.CONFIGURE)
def get(parts: Parts, id: str) -> Connector:
    """Get a connector with its tools."""
    return _connector(parts, id)


@routes("PUT /v0/connectors/<id>", May.CONFIGURE, max_bytes=documents.MAX_BYTES)
def put(parts: Parts, user: User, id: str, body: ConnectorUpdate) -> Connector:
    """Create or replace a connector, and import its tools.

    If it fails, nothing changes.
    """
    return _connector(parts, id, changes.put(parts.connectors, id, settings_secrets.written(body), user.name))


@routes("PATCH /v0/connectors/<id>", May.CONFIGURE)
def change_terms(parts: Parts, user: User, id: str, body: Terms) -> Connector:
    """Change a connector's policy, or disable it.

    The service is not asked. Fields that are left out stay as they were.
    """
    return _connector(parts, id, changes.change_terms(parts.connectors, id, body, user.name))


@routes("POST /v0/connectors/<id>/reimport", May.CONFIGURE)
def reimport(parts: Parts, user: User, id: str) -> Connector:
    """Import a connector's tools again, keeping people's edits."""
    return _connector(parts, id, parts.connectors.reimport(id, user.name))


@routes("DELETE /v0/connectors/<id>", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> None:
    """Remove a connector with its tools and the accounts connected to it."""
    changes.remove(parts.connectors, id, user.name)


def _filled(settings: dict[str, Any], empty: tuple[Any, ...] = (None, "", {})) -> dict[str, Any]:
    """Typed clients send the fields that they do not use too, empty."""
    given = {
        name: _filled(value, (*empty, []))
        if name in ("auth", "mcp", "tls") and isinstance(value, dict)
        else value
        for name, value in settings.items()
    }
    return {name: value for name, value in given.items() if value not in empty}


def _summary(found: Overview) -> dict[str, Any]:
    settings = dict(found.settings)
    edits = settings.pop("tools", {})
    return settings | {
        "id": found.row.id,
        "type": found.type,
        "enabled": found.enabled,
        "title": found.row.facts.title,
        "in_file": found.row.in_file,
        "problem": found.problem,
        "tool_count": len(found.tools),
        "tool_settings": edits,
    }


def _connector(parts: Parts, id: str, diff: CatalogDiff | None = None) -> Connector:
    found = overview.one(parts.connectors, parts.registry.catalog(), id)
    return Connector(
        **_summary(found),
        tools=[ToolView.of(tool) for tool in found.tools],
        skipped=list(found.row.facts.skipped),
        warnings=found.cautions,
        catalog_diff=diff,
    )
