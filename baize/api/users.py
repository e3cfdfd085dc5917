from dataclasses import dataclass

from pydantic import BaseModel, Field

from baize.access.roles import May, Role, User
from baize.access.users import Issued, Token
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


class UserSettings(BaseModel, extra="forbid"):
    role: Role


class NewToken(BaseModel, extra="forbid"):
    label: str = Field("", max_length=200)


@dataclass
class UserList:
    users: list[User]


@dataclass
class TokenList:
    tokens: list[Token]


@dataclass
class SignInLink:
    url: str


@routes("GET /v0/me", May.ENTER)
def me(user: User) -> User:
    """Whose token this is."""
    return user


@routes("GET /v0/users", May.CONFIGURE)
def index(parts: Parts) -> UserList:
    """List users."""
    return UserList(parts.users.everyone())


@routes("PUT /v0/users/<name>", May.CONFIGURE)
def put(parts: Parts, user: User, name: str, body: UserSettings) -> User:
    """Add a user, or change their role."""
    return parts.users.put(name, body.role, user.name)


@routes("DELETE /v0/users/<name>", May.CONFIGURE)
def remove(parts: Parts, user: User, name: str) -> None:
    """Remove a user, with their tokens and connected accounts."""
    parts.users.remove(name, user.name)


@routes("GET /v0/users/<name>/tokens", May.CONFIGURE)
def tokens(parts: Parts, name: str) -> TokenList:
    """List a user's tokens, links and sessions."""
    return TokenList(parts.users.tokens(name))


@routes("POST /v0/users/<name>/tokens", May.CONFIGURE, status=201)
def issue(parts: Parts, user: User, name: str, body: NewToken) -> Issued:
    """Issue a token, which is shown only now."""
    return parts.users.issue(name, body.label, user.name)


@routes("DELETE /v0/users/<name>/tokens/<id>", May.CONFIGURE)
def revoke(parts: Parts, user: User, name: str, id: str) -> None:
    """Revoke a token, link or session."""
    parts.users.revoke(name, id, user.name)


@routes("POST /v0/users/<name>/links", May.CONFIGURE, status=201)
def link(parts: Parts, user: User, name: str) -> SignInLink:
    """Issue a sign-in link that works once, within a day."""
    return SignInLink(parts.users.link(name, user.name))
