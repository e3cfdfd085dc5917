"""People and the tokens that they prove themselves with. Only a token's hash is stored."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

from baize.access import audit
from baize.access.roles import Role, User
from baize.errors import Conflict, Invalid, NotFound, Unauthorized
from baize.store.database import Reader, Store, Tx
from baize.store.stamps import Time, moment, new_id

NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,63}")
LINK_LIFE_S = 24 * 3600
SESSION_LIFE_S = 30 * 24 * 3600


class Kind(StrEnum):
    API = "api"
    ENVIRONMENT = "environment"  # BAIZE_ADMIN_TOKEN
    LINK = "link"
    SESSION = "session"


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    kind: Kind
    label: str
    created_at: Time


@dataclass(frozen=True, slots=True)
class Issued:
    """The only time that a token is seen."""

    id: str
    token: str


class Users:
    def __init__(self, store: Store, public_url: str) -> None:
        self._store = store
        self._public_url = public_url

    def bootstrap(self, admin_token: str | None) -> str | None:
        """Makes sure that there is a way in. Returns a sign-in link if it took one."""
        admin_token = (admin_token or "").strip()  # A blank one would let in a request that has none.
        with self._store.write() as tx:
            first = not _has_an_admin(tx)
            if first or admin_token:
                tx.execute("INSERT OR IGNORE INTO users VALUES ('admin', ?, ?)", Role.ADMIN, time.time())
            digest = _hash(admin_token) if admin_token else b""
            tx.execute("DELETE FROM tokens WHERE kind = ? AND hash != ?", Kind.ENVIRONMENT, digest)
            if admin_token and not tx.one("SELECT 1 FROM tokens WHERE hash = ?", digest):
                _issue(tx, "admin", Kind.ENVIRONMENT, "BAIZE_ADMIN_TOKEN", token=admin_token)
            return self._link(tx, "admin") if first and not admin_token else None

    def by_bearer(self, token: str) -> User | None:
        return self._holder(token, Kind.API, Kind.ENVIRONMENT)

    def by_session(self, token: str) -> User | None:
        return self._holder(token, Kind.SESSION)

    def find(self, name: str) -> User | None:
        row = self._store.one("SELECT name, role FROM users WHERE name = ?", name.lower())
        return User(row["name"], Role(row["role"])) if row else None

    def get(self, name: str) -> User:
        if user := self.find(name):
            return user
        raise NotFound("user", name)

    def everyone(self) -> list[User]:
        return [
            User(name, Role(role))
            for name, role in self._store.all("SELECT name, role FROM users ORDER BY name")
        ]

    def put(self, name: str, role: Role, actor: str) -> User:
        """Adds the user, or changes their role."""
        name = name.lower()
        if not NAME.fullmatch(name):
            raise Invalid("A name is up to 64 letters, digits and . _ @ + - signs.", field="name")
        with self._store.write() as tx:
            existed = tx.execute("UPDATE users SET role = ? WHERE name = ?", role, name)
            if not existed:
                tx.execute("INSERT INTO users VALUES (?, ?, ?)", name, role, time.time())
            else:
                _keep_an_admin(tx)
            audit.record(tx, actor, "user.changed" if existed else "user.added", name, detail={"role": role})
        return User(name, role)

    def remove(self, name: str, actor: str) -> None:
        name = self.get(name).name
        with self._store.write() as tx:
            tx.execute("DELETE FROM users WHERE name = ?", name)
            _keep_an_admin(tx)
            audit.record(tx, actor, "user.removed", name)

    def tokens(self, name: str) -> list[Token]:
        rows = self._store.all(
            "SELECT * FROM tokens WHERE user = ? AND coalesce(expires_at > ?, 1) ORDER BY created_at",
            *(self.get(name).name, time.time()),
        )
        return [Token(row["id"], Kind(row["kind"]), row["label"], moment(row["created_at"])) for row in rows]

    def issue(self, name: str, label: str, actor: str) -> Issued:
        name = self.get(name).name
        with self._store.write() as tx:
            issued = _issue(tx, name, Kind.API, label)
            audit.record(tx, actor, "token.issued", name, detail={"id": issued.id, "label": label})
        return issued

    def revoke(self, name: str, token_id: str, actor: str) -> None:
        """Also ends the sessions that signed in with it."""
        name = self.get(name).name
        with self._store.write() as tx:
            kind = tx.value("DELETE FROM tokens WHERE id = ? AND user = ? RETURNING kind", token_id, name)
            if not kind:
                raise NotFound("token", token_id)
            if kind == Kind.ENVIRONMENT:
                raise Conflict("This token comes from BAIZE_ADMIN_TOKEN. Change or unset that, and restart.")
            audit.record(tx, actor, "token.revoked", name, detail={"id": token_id})

    def link(self, name: str, actor: str) -> str:
        """A sign-in link that works once, within a day."""
        name = self.get(name).name
        with self._store.write() as tx:
            audit.record(tx, actor, "link.issued", name)
            return self._link(tx, name)

    def sign_in(self, token: str) -> str:
        """Trades a bearer token, or the token of a link, for a session's."""
        with self._store.write() as tx:
            tx.execute("DELETE FROM tokens WHERE expires_at < ?", time.time())
            row = tx.one("SELECT * FROM tokens WHERE hash = ? AND kind != ?", _hash(token), Kind.SESSION)
            if not row:
                raise Unauthorized(
                    "That token or link is wrong, used or expired. An admin can issue another."
                )
            spent = tx.execute("DELETE FROM tokens WHERE id = ? AND kind = ?", row["id"], Kind.LINK)
            parent = None if spent else row["id"]
            return _issue(tx, row["user"], Kind.SESSION, life_s=SESSION_LIFE_S, parent=parent).token

    def sign_out(self, token: str) -> None:
        with self._store.write() as tx:
            tx.execute("DELETE FROM tokens WHERE hash = ? AND kind = ?", _hash(token), Kind.SESSION)

    def _link(self, tx: Tx, name: str) -> str:
        return f"{self._public_url}/ui/sign-in?token={_issue(tx, name, Kind.LINK, life_s=LINK_LIFE_S).token}"

    def _holder(self, token: str, *kinds: Kind) -> User | None:
        row = self._store.one(
            "SELECT name, role, kind FROM tokens JOIN users ON name = user"
            " WHERE hash = ? AND coalesce(expires_at > ?, 1)",
            *(_hash(token), time.time()),
        )
        return User(row[0], Role(row[1])) if row and row[2] in kinds else None


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.strip().encode()).digest()


def _issue(
    tx: Tx,
    user: str,
    kind: Kind,
    label: str = "",
    *,
    life_s: int | None = None,
    parent: str | None = None,
    token: str | None = None,
) -> Issued:
    issued, now = Issued(new_id("tok"), token or f"bz_{secrets.token_urlsafe(32)}"), time.time()
    tx.execute(
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(_hash(issued.token), issued.id, user, kind, label, parent, now, life_s and now + life_s),
    )
    return issued


def _has_an_admin(db: Reader) -> bool:
    return bool(db.one("SELECT 1 FROM users WHERE role = ?", Role.ADMIN))


def _keep_an_admin(db: Reader) -> None:
    if not _has_an_admin(db):
        raise Conflict("That would leave no admin. Make someone else an admin first.")
