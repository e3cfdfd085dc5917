"""A connector's row. It changes together with its tools and the catalog's version."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from baize import jsontext
from baize.access import audit
from baize.connectors.discovery import Facts
from baize.connectors.settings import ConnectorSettings
from baize.store.database import Reader, Row, Tx
from baize.tools import registry
from baize.tools.contract import Contract
from baize.tools.policy import Terms
from baize.tools.registry import CatalogDiff

FACTS = TypeAdapter(Facts)
FILE = "baize.yaml"  # The actor of what the configuration file does.
_SELECT = "SELECT id, sealed, shape, terms, listing, audience, facts, problem FROM connectors"


@dataclass(frozen=True, slots=True)
class Stored:
    id: str
    sealed: str | None  # The settings. None if the file declares them: its secrets are not copied.
    shape: str  # Digests: of the settings that decide which tools there are,
    terms: str  # of all settings without their secrets,
    listing: str  # and of the tools.
    audience: str
    facts: Facts
    problem: str | None = None

    @property
    def in_file(self) -> bool:
        return self.sealed is None


def find(db: Reader, id: str) -> Stored | None:
    row = db.one(f"{_SELECT} WHERE id = ?", id)
    return _stored(row) if row else None


def every(db: Reader) -> list[Stored]:
    return [_stored(row) for row in db.all(f"{_SELECT} ORDER BY id")]


def revisions(db: Reader) -> dict[str, str]:
    return {row["id"]: row["revision"] for row in db.all("SELECT id, revision FROM connectors")}


def upload(db: Reader, id: str) -> str | None:
    sealed: str | None = db.value("SELECT sealed FROM connector_uploads WHERE connector_id = ?", id)
    return sealed


def save(
    tx: Tx, new: Stored, settings: ConnectorSettings, contracts: Sequence[Contract], actor: str
) -> CatalogDiff:
    """Raises Invalid or Conflict."""
    is_new = not tx.value("SELECT 1 FROM connectors WHERE id = ?", new.id)
    # An invoker outlives a change of the tools alone: an MCP server is not restarted for one.
    revision = jsontext.digest((new.sealed, new.shape, new.audience, new.facts.security_schemes))
    tx.execute(
        "INSERT INTO connectors VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE SET"
        " revision = ?2, shape = ?3, terms = ?4, listing = ?5, audience = ?6, problem = ?7, changed_at = ?8,"
        " sealed = ?9, facts = ?10",
        *(new.id, revision, new.shape, new.terms, new.listing, new.audience, new.problem, time.time()),
        *(new.sealed, jsontext.dumps(new.facts)),
    )
    if new.audience:
        tx.execute("DELETE FROM accounts WHERE connector_id = ? AND audience != ?", new.id, new.audience)
    # Until its tools have been listed, the names in its policy cannot be checked.
    diff = registry.register(tx, new.id, settings.type, contracts, settings if new.listing else Terms())
    detail = {
        "origins": new.audience.split(),
        "tools": len(contracts),
        "added": len(diff.added),
        "changed": len(diff.changed),
        "removed": len(diff.removed),
        "policy": settings.model_dump(mode="json", include=set(Terms.model_fields), exclude_defaults=True),
    }
    audit.record(tx, actor, "connector.added" if is_new else "connector.changed", new.id, detail=detail)
    return diff


def set_upload(tx: Tx, id: str, sealed: str | None) -> None:
    tx.execute("DELETE FROM connector_uploads WHERE connector_id = ?", id)
    if sealed:
        tx.execute("INSERT INTO connector_uploads VALUES (?, ?)", id, sealed)


def set_problem(tx: Tx, id: str, problem: str | None) -> None:
    tx.execute("UPDATE connectors SET problem = ? WHERE id = ?", problem, id)


def remove(tx: Tx, id: str, actor: str) -> None:
    if tx.execute("DELETE FROM connectors WHERE id = ?", id):
        registry.unregister(tx, id)
        audit.record(tx, actor, "connector.removed", id)


def _stored(row: Row) -> Stored:
    id, sealed, shape, terms, listing, audience, facts, problem = row
    return Stored(id, sealed, shape, terms, listing, audience, FACTS.validate_json(facts), problem)
