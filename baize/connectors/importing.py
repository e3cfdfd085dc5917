"""Asks a connector's kind for its tools, and makes the row that would be stored."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

from baize import jsontext
from baize.connectors import kinds, schemes, settings_secrets, stored
from baize.connectors.cautions import Caution, cautions
from baize.connectors.discovery import Discovery, Facts
from baize.connectors.line import Host, Line
from baize.connectors.settings import ConnectorSettings
from baize.connectors.stored import Stored
from baize.store.database import Store, Tx
from baize.tools import registry
from baize.tools.contract import Contract
from baize.tools.policy import Terms
from baize.tools.registry import CatalogDiff

_NOT_SHAPING = {*Terms.model_fields, "timeout_s", "tls", "signing_secret", "follow_ups", "auth"}


@dataclass(frozen=True, slots=True)
class Import:
    row: Stored
    settings: ConnectorSettings
    contracts: Sequence[Contract]
    recipients: set[str]

    @property
    def cautions(self) -> list[Caution]:
        enabled = (one for one in self.contracts if self.settings.declare(one.name).get("enabled", True))
        return cautions(enabled, self.row.audience, self.row.facts.unused_patterns)

    def save(self, tx: Tx, actor: str) -> CatalogDiff:
        """Changes nothing if nothing is new."""
        before = stored.find(tx, self.row.id)
        if before and jsontext.digest(replace(before, problem=self.row.problem)) == jsontext.digest(self.row):
            if before.problem != self.row.problem:
                stored.set_problem(tx, self.row.id, self.row.problem)
            return CatalogDiff()
        return stored.save(tx, self.row, self.settings, self.contracts, actor)

    def rehearse(self, store: Store) -> CatalogDiff:
        """What saving would change, or its refusal."""
        with suppress(_Undo), store.write() as tx:
            diff = self.save(tx, "")
            raise _Undo
        return diff


class _Undo(Exception):
    pass


def discover(
    host: Host,
    id: str,
    settings: ConnectorSettings,
    sealed: str | None = None,
    upload: bytes | None = None,
    announced: Discovery | None = None,
) -> Import:
    """Raises Down or Invalid. Stores nothing."""
    before, (shape, terms) = stored.find(host.store, id), _digests(settings)
    # Both are read now: another worker may store other tools while the kind is at work.
    same = before if before and before.shape == shape and before.terms == terms else None
    known = registry.contracts_of(host.store, id) if same else []
    with closing(Line(id, settings, host, same.facts if same else None, upload=upload)) as line:
        found = announced or kinds.discover(line)
    contracts, facts = (found.contracts, found.facts) if found else (known, line.facts)
    schemes.check(settings.auth.schemes, facts.security_schemes)
    listing = same.listing if same and not found else jsontext.digest(contracts)
    line = Line(id, settings, host, facts)
    row = Stored(id, sealed, shape, terms, listing, line.audience, facts)
    return Import(row, settings, contracts, line.recipients)


def last_known(
    tx: Tx, host: Host, id: str, settings: ConnectorSettings, problem: str | None, sealed: str | None = None
) -> Import:
    """Today's policy over the stored tools, unless they came from another place or another selection."""
    before, (shape, terms) = stored.find(tx, id), _digests(settings)
    if before and before.shape == shape:
        facts, listing, contracts = before.facts, before.listing, registry.contracts_of(tx, id)
        if before.terms != terms:  # The same files may make other tools now.
            facts = replace(facts, sources={})
    else:
        facts, listing, contracts = Facts(), "", []
    line = Line(id, settings, host, facts)
    row = Stored(id, sealed, shape, terms, listing, line.audience, facts, problem)
    return Import(row, settings, contracts, line.recipients)


def is_outdated(row: Stored, settings: ConnectorSettings) -> bool:
    return row.shape != _digests(settings)[0]


def _digests(settings: ConnectorSettings) -> tuple[str, str]:
    shown = settings_secrets.hidden(settings)
    shaping = {name: value for name, value in sorted(shown.items()) if name not in _NOT_SHAPING}
    return jsontext.digest(shaping), jsontext.digest((version("baize-runtime"), shown))
