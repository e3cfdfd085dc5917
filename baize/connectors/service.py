"""The connectors of one worker: their invokers, and the imports that run in the background."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import gevent
from gevent import Greenlet
from gevent.pool import Group

from baize import jsontext
from baize.connectors import importing, kinds, settings_api, stored
from baize.connectors.accounts import Accounts
from baize.connectors.discovery import Discovery, Down
from baize.connectors.line import Host, Line
from baize.connectors.settings import ConnectorSettings, DeclaredConnector
from baize.connectors.stored import FILE, Stored
from baize.errors import Conflict, Invalid, NotFound, Refusal, Unavailable
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools import registry
from baize.tools.contract import Context, Contract, Invoker, Result
from baize.tools.registry import CatalogDiff

START_WAIT_S = 10  # For a connector without known tools.
RESTART_WAIT_S = 3
MAX_RETRY_S = 60
SLOW = "It has not listed its tools yet."

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Refusing:
    """The invoker of a connector that is gone, or whose settings cannot be read."""

    refusal: Refusal

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        raise Invalid(self.refusal.message, self.refusal.code)

    def lacks_login(self, user: str | None) -> bool:
        return False

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        return Result.failure(self.refusal.code, f"Nothing was sent. {self.refusal.message}")

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True, eq=False)
class _Open:
    revision: str
    line: Line
    invoker: Invoker


class Connectors:
    def __init__(self, host: Host, declared: Sequence[DeclaredConnector]) -> None:
        self.host = host
        self.declared = {settings.id: settings for settings in declared}
        self.accounts = Accounts(host.store, host.vault)
        self._store = host.store
        self._version = -1
        self._revisions: dict[str, str] = {}
        self._open: dict[str, _Open] = {}
        self._unclosed: set[_Open] = set()
        self._background = Group()
        self._announced: dict[str, tuple[str | None, Discovery] | None] = {}  # Lists yet to be stored.

    def invoker(self, id: str) -> Invoker:
        """As of the catalog's current version. Never raises, and never yields."""
        if (version := registry.version(self._store)) != self._version:
            self._version, self._revisions = version, stored.revisions(self._store)
            for name, old in list(self._open.items()):
                if old.revision != self._revisions.get(name):
                    del self._open[name]
                    # Calls that are on their way keep their connection.
                    self._background.add(gevent.spawn_later(old.line.settings.timeout_s, self._close, old))
        if id not in self._open:
            try:
                line = self.line(id)
                self._open[id] = _Open(self._revisions.get(id, ""), line, kinds.invoker(line))
            except Refusal as refusal:
                return Refusing(refusal)
            self._unclosed.add(self._open[id])
        return self._open[id].invoker

    def exists(self, id: str) -> bool:
        return stored.find(self._store, id) is not None

    def row(self, id: str) -> Stored:
        if not (row := stored.find(self._store, id)):
            raise NotFound("connector", id)
        return row

    def written(self, row: Stored) -> ConnectorSettings:
        """The settings as they were given."""
        if row.sealed:
            return ConnectorSettings.model_validate(jsontext.loads(self.host.vault.unseal(row.sealed)))
        if row.id not in self.declared:
            raise Unavailable(
                f"The connector {row.id!r} is not in this worker's configuration. Restart Baize."
            )
        return self.declared[row.id]

    def settings(self, id: str) -> ConnectorSettings:
        """As they are in force. Raises a Refusal."""
        return self._in_force(self.row(id))

    def line(self, id: str) -> Line:
        """A new one, for the caller to close."""
        row, announce = self.row(id), partial(self._announce, id, self._revisions.get(id))
        return Line(id, self._in_force(row), self.host, row.facts, tools_changed=announce)

    def reimport(self, id: str, actor: str, announced: Discovery | None = None) -> CatalogDiff:
        """With the settings as they are. Raises a Refusal, and then nothing has changed."""
        row = self.row(id)
        settings = self._in_force(row)
        upload = settings_api.stored_upload(self.host, id)
        found = importing.discover(self.host, id, settings, row.sealed, upload, announced)
        self._refuse_a_move(row, found)
        with self._store.write() as tx:
            if not (now := stored.find(tx, id)) or now.sealed != row.sealed:
                raise Conflict("The connector changed just now. Look at it again.")
            return found.save(tx, actor)

    def start(self) -> None:
        """Makes the database agree with the file. Raises Invalid for a mistake in the file."""
        rows = {row.id: row for row in stored.every(self._store)}
        for id in [id for id, row in rows.items() if row.in_file and id not in self.declared]:
            with self._store.write() as tx:
                stored.remove(tx, id, FILE)
        first = {id: self._background.spawn(self._import_declared, id) for id in self.declared}
        unknown = [job for id, job in first.items() if id not in rows or not rows[id].listing]
        local = [job for id, job in first.items() if _is_local(self.declared[id])]
        gevent.joinall(list(first.values()), timeout=RESTART_WAIT_S)
        gevent.joinall(unknown, timeout=START_WAIT_S - RESTART_WAIT_S)
        gevent.joinall(local)
        for id, job in first.items():
            refusal = job.get() if job.ready() else Down(SLOW)
            if isinstance(refusal, Conflict):  # The other connector may have given up the name by now.
                refusal = self._import_declared(id)
            if isinstance(refusal, Down):
                refusal = self._keep_last_known(id, refusal, job)
            if isinstance(refusal, Unavailable):
                raise refusal
            if refusal:
                raise Invalid(f"connectors.{id}: {refusal.message}")

    def close(self) -> None:
        self._background.kill()
        for opened in list(self._unclosed):
            self._close(opened)

    def _in_force(self, row: Stored) -> ConnectorSettings:
        written = self.written(row)
        return written if row.in_file else settings_api.expanded(written, self.host.environment)

    def _close(self, opened: _Open) -> None:
        self._unclosed.discard(opened)
        opened.invoker.close()
        opened.line.close()

    def _refuse_a_move(self, before: Stored, found: importing.Import) -> None:
        """Whoever serves a description must not be able to redirect the connector's secrets."""
        settings = found.settings
        if _is_local(settings) or before.shape != found.row.shape:
            return
        moved = found.recipients - Line(before.id, settings, self.host, before.facts).recipients
        if before.listing and moved and (settings.auth.static.headers or settings.auth.schemes):
            raise Down(
                f"The description now names {', '.join(sorted(moved))}, where the credentials never went. "
                "If that is right, set it as `base_url` or `token_url`."
            )

    def _import_declared(self, id: str) -> Refusal | None:
        settings, found = self.declared[id], None
        try:
            if settings.enabled or _is_local(settings):  # A disabled service is left alone.
                found = importing.discover(self.host, id, settings)
                if before := stored.find(self._store, id):
                    self._refuse_a_move(before, found)
            with self._store.write() as tx:
                stored.set_upload(tx, id, None)
                (found or importing.last_known(tx, self.host, id, settings, None)).save(tx, FILE)
        except Refusal as refusal:
            return refusal
        return None

    def _keep_last_known(
        self, id: str, down: Down, attempt: "Greenlet[..., Refusal | None]"
    ) -> Refusal | None:
        try:
            with self._store.write() as tx:
                if attempt.ready() and attempt.value is None:
                    return None
                importing.last_known(tx, self.host, id, self.declared[id], down.message).save(tx, FILE)
        except Refusal as refusal:
            return refusal
        log.warning("The connector %s keeps its last known tools and is tried again. %s", id, down.message)
        self._background.spawn(self._retry, id, attempt)
        return None

    def _retry(self, id: str, attempt: "Greenlet[..., Refusal | None]") -> None:
        refusal, pause_s = attempt.get(), 1
        while refusal:
            self._note(id, refusal)
            gevent.sleep(pause_s)
            refusal, pause_s = self._import_declared(id), min(pause_s * 2, MAX_RETRY_S)
        self._note(id, None)

    def _note(self, id: str, refusal: Refusal | None) -> None:
        problem, row = refusal.message if refusal else None, stored.find(self._store, id)
        if row and row.problem != problem:
            with suppress(Unavailable), self._store.write() as tx:
                stored.set_problem(tx, id, problem)

    def _announce(self, id: str, revision: str | None, found: Discovery) -> None:
        if id not in self._announced:
            self._background.spawn(self._catch_up, id)
        self._announced[id] = revision, found

    def _catch_up(self, id: str) -> None:
        try:
            while latest := self._announced[id]:
                self._announced[id] = None
                revision, found = latest
                try:
                    if revision == stored.revisions(self._store).get(id):  # Or it is of a former server.
                        self.reimport(id, f"connector:{id}", found)
                except Refusal as refusal:
                    self._note(id, refusal)
                gevent.sleep(1)  # A server that keeps announcing changes costs one import a second.
        finally:
            del self._announced[id]


def _is_local(settings: ConnectorSettings) -> bool:
    return settings.type == "openapi" and not isinstance(settings.location, str)
