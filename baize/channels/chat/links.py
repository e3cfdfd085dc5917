"""Which user a person in a messenger is.

People link themselves by a round trip: a signed address goes from the chat to the console, and a code from
the console back to the chat. Someone who is talked into opening a forwarded address has given nothing away.
"""

import base64
import re
import secrets
import time
from dataclasses import asdict, astuple, dataclass

from baize import jsontext
from baize.access import audit
from baize.access.roles import May, Role, User
from baize.access.vault import Vault
from baize.errors import Conflict, Invalid, NotFound
from baize.store.database import Reader, Row, Store, Tx
from baize.store.pages import Page, page
from baize.store.stamps import Time, moment, new_id

LIFE_S = 900  # Of an invitation, and of a code.
MOST_TRIES = 5
LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # They spell no word, and none looks like another.
CODE = re.compile(rf"\W*(?:link\s+)?([{LETTERS}]{{4}}-[{LETTERS}]{{4}})\W*", re.IGNORECASE)
WHO = "channel = ? AND account = ? AND peer = ?"


@dataclass(frozen=True, slots=True)
class Identity:
    channel: str
    account: str  # A messenger's ids may repeat from one of an adapter's accounts to another.
    peer: str


@dataclass(frozen=True, slots=True)
class Invitation:
    identity: Identity
    name: str  # What the person calls themselves, which proves nothing.


@dataclass(frozen=True, slots=True)
class ChatLink:
    id: str
    channel: str
    account: str
    peer: str
    user: str
    linked_at: Time


class Links:
    def __init__(self, store: Store, vault: Vault, public_url: str) -> None:
        self._store = store
        self._vault = vault
        self._public_url = public_url

    def search(self, user: User, limit: int, cursor: str | None) -> Page[ChatLink]:
        filters = {"user = ?": None if user.may(May.CONFIGURE) else user.name}
        return page(self._store, "SELECT * FROM chat_links", "n", filters, _link, limit, cursor)

    def add(self, identity: Identity, user: User, actor: str) -> ChatLink:
        with self._store.write() as tx:
            return _add(tx, identity, user.name, actor)

    def remove(self, id: str, actor: User) -> None:
        with self._store.write() as tx:
            row = tx.one("SELECT * FROM chat_links WHERE id = ?", id)
            if not row or not (row["user"] == actor.name or actor.may(May.CONFIGURE)):
                raise NotFound("link", id)
            tx.execute("DELETE FROM chat_links WHERE id = ?", id)
            detail = {name: row[name] for name in ("channel", "account", "peer")}
            audit.record(tx, actor.name, "chat.unlinked", row["user"], detail=detail)

    def invite(self, invitation: Invitation) -> str:
        """What to tell a person who is not linked."""
        facts = (*astuple(invitation.identity), invitation.name, int(time.time() + LIFE_S))
        claim = base64.urlsafe_b64encode(jsontext.encode(facts)).decode().rstrip("=")
        url = f"{self._public_url}/ui/chat/link?token={claim}.{self._vault.sign('chat invitation', claim)}"
        return (
            "I don't know who you are in Baize yet, so I did nothing. "
            f"Open this within {LIFE_S // 60} minutes, sign in, and send me the code that it shows: {url}"
        )

    def read(self, token: str) -> Invitation:
        claim, _, signature = token.partition(".")
        if self._vault.verify("chat invitation", claim, signature):
            channel, account, peer, name, expires_at = jsontext.loads(base64.urlsafe_b64decode(claim + "=="))
            if expires_at > time.time():
                return Invitation(Identity(channel, account, peer), name)
        raise Invalid("This link is incomplete or has expired. Write to the bot again to get a new one.")

    def confirm(self, token: str, user: User) -> str:
        """The code that makes the link, once the identity itself sends it."""
        identity, now = self.read(token).identity, time.time()
        code = "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(2))
        with self._store.write() as tx:
            _require_free(tx, identity)
            tx.execute("DELETE FROM chat_codes WHERE expires_at < ?", now)
            tx.execute(
                "INSERT OR REPLACE INTO chat_codes VALUES (?, ?, ?, ?, ?, 0, ?)",
                *(*astuple(identity), user.name, self._vault.sign("chat code", code), now + LIFE_S),
            )
        return code

    def redeem(self, tx: Tx, identity: Identity, text: str) -> ChatLink | None:
        """Links the identity, if the text is a code that was shown for it."""
        if not (found := CODE.fullmatch(text[:100])):
            return None
        offers = tx.all(
            f"UPDATE chat_codes SET tries = tries + 1 WHERE {WHO} AND tries < ? AND expires_at > ?"
            " RETURNING user, proof",
            *(*astuple(identity), MOST_TRIES, time.time()),
        )
        for user, proof in offers:
            if self._vault.verify("chat code", found[1].upper(), proof):
                return _add(tx, identity, user, user)
        return None


def user_of(db: Reader, identity: Identity) -> User | None:
    """With the role that they have now."""
    row = db.one(
        f"SELECT name, role FROM chat_links JOIN users ON name = user WHERE {WHO}", *astuple(identity)
    )
    return User(row["name"], Role(row["role"])) if row else None


def id_of(db: Reader, identity: Identity) -> str | None:
    """Unlike a user's name, a link's id is never given to someone else."""
    id: str | None = db.value(f"SELECT id FROM chat_links WHERE {WHO}", *astuple(identity))
    return id


def _require_free(db: Reader, identity: Identity) -> None:
    if user_of(db, identity):
        raise Conflict(f"{identity.peer} is already linked. Remove that link first.", field="peer")


def _add(tx: Tx, identity: Identity, user: str, actor: str) -> ChatLink:
    _require_free(tx, identity)
    tx.execute(f"DELETE FROM chat_codes WHERE {WHO}", *astuple(identity))
    (row,) = tx.all(
        "INSERT INTO chat_links VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING *",
        *(new_id("lnk"), *astuple(identity), user, time.time()),
    )
    audit.record(tx, actor, "chat.linked", user, detail=asdict(identity))
    return _link(row)


def _link(row: Row) -> ChatLink:
    _, id, channel, account, peer, user, linked_at = row
    return ChatLink(id, channel, account, peer, user, moment(linked_at))
