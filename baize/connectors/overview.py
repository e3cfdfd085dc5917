"""Connectors and tools as people see them. Nothing here holds a secret."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from baize.connectors import importing, settings_secrets, stored
from baize.connectors.cautions import Caution, cautions
from baize.connectors.service import Connectors
from baize.connectors.stored import Stored
from baize.errors import Refusal
from baize.jsontext import Json
from baize.store.stamps import Time
from baize.tools.tool import Catalog, Tool

if TYPE_CHECKING:
    from baize.tools.search import Ranker


@dataclass(frozen=True, slots=True)
class Overview:
    row: Stored
    settings: Json  # As given, with secrets hidden.
    problem: str | None
    tools: list[Tool]

    @property
    def enabled(self) -> bool:
        return bool(self.settings.get("enabled", True))

    @property
    def type(self) -> str:
        return str(self.settings.get("type", "openapi"))

    @property
    def cautions(self) -> list[Caution]:
        enabled = (tool.contract for tool in self.tools if tool.policy.enabled)
        return cautions(enabled, self.row.audience, self.row.facts.unused_patterns)


@dataclass(frozen=True, slots=True)
class Account:
    connector_id: str
    title: str
    origins: list[str]
    connected_at: Time | None
    tools: list[str]  # Those that need it.
    login_schema: Json | None  # The arguments of the service's login operation.
    takes_password: bool  # As HTTP Basic.


def one(connectors: Connectors, catalog: Catalog, id: str) -> Overview:
    return _overview(connectors, catalog, connectors.row(id))


def every(connectors: Connectors, catalog: Catalog) -> list[Overview]:
    return [_overview(connectors, catalog, row) for row in stored.every(connectors.host.store)]


def accounts(connectors: Connectors, catalog: Catalog, user: str) -> list[Account]:
    """Where this person has an account of their own, or needs one."""
    connected, found = connectors.accounts.connected(user), []
    for one in every(connectors, catalog):
        id, facts = one.row.id, one.row.facts
        tools = [tool.name for tool in one.tools if tool.enabled and tool.policy.require_login]
        if login := facts.login:
            basic = bool(one.settings.get("auth", {}).get("personal", {}).get("login", {}).get("basic"))
        else:
            basic = any(scheme["type"] == "basic" for scheme in facts.security_schemes.values())
        if tools or id in connected:
            schema, origins = login.input_schema if login else None, one.row.audience.split()
            found.append(Account(id, facts.title, origins, connected.get(id), tools, schema, basic))
    return found


def find_tools(catalog: Catalog, query: str = "", connector_id: str | None = None) -> list[Tool]:
    """Those whose name or path holds the query come first, then those that match its meaning."""
    names: list[str] = list(catalog.tools)
    if names and (wanted := query.strip().lower()):
        literal = [
            name
            for name, tool in catalog.tools.items()
            if wanted in f"{name} {tool.contract.method} {tool.contract.path}".lower()
            or wanted in (tool.policy.description or "").lower()
        ]
        names = [*sorted(literal, key=len), *_ranker(catalog).matching(query, len(names))]
    tools = (catalog.tools[name] for name in dict.fromkeys(names))
    return [tool for tool in tools if connector_id in (None, tool.connector_id)]


@lru_cache(maxsize=1)
def _ranker(catalog: Catalog) -> "Ranker":
    from baize.tools.search import Ranker

    return Ranker([tool.contract for tool in catalog.tools.values()])


def _overview(connectors: Connectors, catalog: Catalog, row: Stored) -> Overview:
    settings, problem = {}, row.problem
    try:
        settings = settings_secrets.hidden(connectors.written(row))
        if importing.is_outdated(row, connectors.settings(row.id)):
            problem = "A variable in its settings has changed since its tools were imported. Re-import it."
    except Refusal as refusal:
        problem = refusal.message
    return Overview(row, settings, problem, find_tools(catalog, connector_id=row.id))
