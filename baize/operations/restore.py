"""Puts a copy in the database's place, and allows for all that may have happened since it was made."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

from baize import jsontext
from baize.access import audit
from baize.access.roles import Role
from baize.access.users import Kind, Users
from baize.access.vault import KEY_FILE, Vault
from baize.errors import Conflict, Invalid, Refusal, Unavailable
from baize.jsontext import Json
from baize.operations import backup
from baize.runs import recovery, witness
from baize.runs.workers import Worker
from baize.store.database import Reader, Store

LAST_ACTIVITY = """
SELECT max(at) FROM (SELECT at FROM events WHERE id = (SELECT max(id) FROM events)
    UNION ALL SELECT max(at) FROM audit UNION ALL SELECT max(created_at) FROM runs)
"""
SEALED = """
SELECT 'connector ' || id, sealed FROM connectors WHERE sealed IS NOT NULL
UNION ALL SELECT 'the account of ' || user || ' at ' || connector_id, credential FROM accounts
"""


@dataclass(frozen=True, slots=True)
class Restored:
    as_of: float | None  # The last activity in the copy.
    unfinished: int
    unreadable: list[str]  # Whose stored secrets the key does not open.
    kept: Path | None = None  # The folder with the database that was replaced.
    access_changes: int | None = None  # Repeated from that database. None if it could not tell.


@dataclass(frozen=True, slots=True)
class Restore:
    database: Path
    secret_key: str | None
    actor: str

    def in_place(self) -> Restored:
        """For a database that something else has put back, such as Litestream."""
        with backup.explained("Nothing was changed"):
            self._require_no_worker()
            _check(self.database)
            with closing(Store(self.database)) as store:
                restored = self._settle(store)
            self._hand_over()
        return restored

    def from_file(self, copy: Path) -> Restored:
        folder = self.database.parent
        if copy.exists() and self.database.exists() and copy.samefile(self.database):
            raise Invalid(f"{copy} is the database itself. Use `baize restore --in-place`.")
        with backup.explained("Nothing was restored"):
            _check(copy)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._alone(), backup.staged(copy, folder) as draft:
                with closing(Store(draft)) as store:
                    changes = self._repeat_access_changes(store)
                    restored = self._settle(store)
                kept = self._set_aside()
                backup.move(draft, self.database)
            self._hand_over()
        return replace(restored, kept=kept, access_changes=changes)

    def _settle(self, store: Store) -> Restored:
        as_of = store.value(LAST_ACTIVITY)
        with store.write() as tx:
            unfinished = recovery.after_restore(tx)
            # A link may have been used since, and a session ended. Both are cheap to get again.
            tx.execute("DELETE FROM tokens WHERE kind IN (?, ?)", Kind.LINK, Kind.SESSION)
            tx.execute("DELETE FROM chat_codes")
            tx.execute("PRAGMA application_id = 0")
            audit.record(tx, self.actor, "database.restored", "", detail={"unfinished_runs": unfinished})
        return Restored(as_of, unfinished, self._unreadable(store))

    def _unreadable(self, db: Reader) -> list[str]:
        sealed, folder = db.all(SEALED), self.database.parent
        if not (self.secret_key or (folder / KEY_FILE).exists()):  # A vault would make up a key.
            return [owner for owner, _ in sealed]
        vault = Vault(folder, self.secret_key)
        return [owner for owner, text in sealed if not _opens(vault, text)]

    def _repeat_access_changes(self, store: Store) -> int | None:
        """Someone who was locked out after the copy stays out, if the present database can still say so."""
        people, entries = "SELECT name, created_at FROM users", None
        with suppress(sqlite3.Error), closing(backup.connect(self.database)) as present:
            if set(present.execute(people)) & set(map(tuple, store.all(people))):  # The same installation.
                entries = present.execute(
                    "SELECT actor, action, subject, detail FROM audit WHERE at > ? AND action IN"
                    " ('token.revoked', 'user.removed', 'user.changed', 'chat.unlinked') ORDER BY n",
                    (store.value("SELECT coalesce(max(at), 0) FROM audit"),),
                ).fetchall()
        if entries is None:
            return None
        repeated = 0
        with _stand_in_admin(store):
            for actor, action, name, detail in entries:
                with suppress(Refusal):  # About a user or a token that the copy never had.
                    _repeat(store, actor, action, name, jsontext.loads(detail))
                    repeated += 1
        return repeated

    def _require_no_worker(self) -> None:
        if not (folder := self.database.with_name("workers")).is_dir():
            return
        with closing(Worker(folder)) as me:
            if any(path.stem != me.id and me.is_alive(path.stem) for path in folder.glob("*.lock")):
                raise Conflict(f"Baize is running on {folder.parent}. Stop it first. Nothing was changed.")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """A worker that starts meanwhile waits for this lock before it opens the database."""
        with self.database.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._require_no_worker()
            if _is_open_elsewhere(self.database):
                raise Conflict(
                    f"Another program, such as Litestream, has {self.database} open. Stop it first. "
                    "Nothing was changed."
                )
            yield

    def _set_aside(self) -> Path | None:
        """A log that stayed behind, SQLite's or Litestream's, would be taken for that of the copy."""
        name, folder = self.database.name, self.database.parent
        names = (f".{name}-litestream", f"{name}-shm", f"{name}-wal", f"{name}-journal", name)
        if not (present := [folder / one for one in names if (folder / one).exists()]):
            return None
        kept = Path(mkdtemp(prefix=f"replaced-{backup.stamp()}-", dir=folder))
        for path in present:
            path.rename(kept / path.name)
        return kept

    def _hand_over(self) -> None:
        (count := witness.file_of(self.database)).write_bytes(b"")
        self.database.chmod(0o600)  # Litestream makes it readable for all.
        if os.geteuid() == 0:  # Or after `sudo` the service's own user could not open it.
            owner = self.database.parent.stat()
            for path in (self.database, self.database.with_suffix(".lock"), count):
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _check(path: Path) -> None:
    if not path.is_file():
        raise Invalid(f"There is no file {path}.")
    with (
        backup.explained(f"Nothing was changed, as {path} cannot be read as a database"),
        closing(backup.connect(path)) as connection,
    ):
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_schema")}
        if not tables >= {"runs", "events", "audit", "approvals"}:
            raise Invalid(f"{path} is not a database of Baize. Nothing was changed.")
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise Invalid(f"{path} is damaged ({' '.join(verdict.split())}). Nothing was changed.")


def _is_open_elsewhere(database: Path) -> bool:
    if not (database.exists() and database.stat().st_size):
        return False
    try:
        with closing(backup.connect(database, timeout_s=1)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:  # One that is damaged is the usual reason to restore.
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False


def _repeat(store: Store, actor: str, action: str, name: str, detail: Json) -> None:
    """Each goes into the audit trail again, from where a later restore takes it."""
    users = Users(store, "")
    match action:
        case "token.revoked":
            users.revoke(name, detail["id"], actor)
        case "user.removed":
            users.remove(name, actor)
        case "user.changed":
            users.put(users.get(name).name, Role(detail["role"]), actor)
        case "chat.unlinked":
            with store.write() as tx:
                identity = (detail["channel"], detail["account"], detail["peer"])
                tx.execute("DELETE FROM chat_links WHERE (channel, account, peer) = (?, ?, ?)", *identity)
                audit.record(tx, actor, action, name, detail=detail)


@contextmanager
def _stand_in_admin(store: Store) -> Iterator[None]:
    """The last admin of the copy can then lose the role, as they did to an admin whom the copy lacks."""
    with store.write() as tx:
        tx.execute("INSERT INTO users VALUES ('', ?, 0)", Role.ADMIN)
    yield
    with store.write() as tx:
        tx.execute("DELETE FROM users WHERE name = ''")


def _opens(vault: Vault, sealed: str) -> bool:
    try:
        vault.unseal(sealed)
    except Unavailable:
        return False
    return True
