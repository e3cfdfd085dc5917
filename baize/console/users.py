from flask import Response, render_template, url_for
from pydantic import BaseModel, Field

from baize.access.roles import May, Role, User
from baize.console.answers import go
from baize.console.navigation import Link
from baize.errors import Conflict
from baize.web.parts import Parts
from baize.web.routes import Routes

ROLES = [
    (Role.VIEWER, "Viewer: sees everything, changes nothing"),
    (Role.CALLER, "Caller: starts runs, sees their own"),
    (Role.OPERATOR, "Operator: sees everything, runs and approves"),
    (Role.ADMIN, "Admin: also changes settings"),
]

routes = Routes()
links = [Link("Users", "ui.users.index", May.CONFIGURE)]


class RoleForm(BaseModel):
    role: Role


class NewUser(RoleForm, str_strip_whitespace=True):
    name: str


class NewToken(BaseModel):
    label: str = Field("", max_length=200)


@routes("GET /ui/users", May.CONFIGURE)
def index(parts: Parts) -> str:
    return render_template("users/index.html", people=parts.users.everyone(), roles=ROLES)


@routes("POST /ui/users", May.CONFIGURE)
def add(parts: Parts, user: User, body: NewUser) -> Response:
    if parts.users.find(body.name):
        raise Conflict("There is already a user with this name.", field="name")
    added = parts.users.put(body.name, body.role, user.name)
    return go(url_for(".show", name=added.name), f"{added.name} is added. Send them a sign-in link.")


@routes("GET /ui/users/<name>", May.CONFIGURE)
def show(parts: Parts, name: str) -> str:
    return render_template(
        "users/show.html", person=parts.users.get(name), tokens=parts.users.tokens(name), roles=ROLES
    )


@routes("POST /ui/users/<name>", May.CONFIGURE)
def change(parts: Parts, user: User, name: str, body: RoleForm) -> Response:
    person = parts.users.put(parts.users.get(name).name, body.role, user.name)
    demoted_self = person.name == user.name and not person.may(May.CONFIGURE)
    url = url_for("ui.runs.index") if demoted_self else url_for(".show", name=name)
    return go(url, f"{person.name} now has the role {person.role}.")


@routes("POST /ui/users/<name>/remove", May.CONFIGURE)
def remove(parts: Parts, user: User, name: str) -> Response:
    parts.users.remove(name, user.name)
    return go(url_for(".index"), f"{name} is removed.")


@routes("POST /ui/users/<name>/tokens", May.CONFIGURE)
def issue(parts: Parts, user: User, name: str, body: NewToken) -> str:
    token = parts.users.issue(name, body.label, user.name).token
    return _issued(parts, name, token, "Copy this token now. It is not shown again.")


@routes("POST /ui/users/<name>/links", May.CONFIGURE)
def link(parts: Parts, user: User, name: str) -> str:
    url = parts.users.link(name, user.name)
    return _issued(parts, name, url, f"Send this link to {name}. It works once, within a day.")


@routes("POST /ui/users/<name>/tokens/<id>/revoke", May.CONFIGURE)
def revoke(parts: Parts, user: User, name: str, id: str) -> Response:
    parts.users.revoke(name, id, user.name)
    return go(url_for(".show", name=name), "It is revoked.")


def _issued(parts: Parts, name: str, secret: str, advice: str) -> str:
    person, tokens = parts.users.get(name), parts.users.tokens(name)
    return render_template("users/tokens.html", person=person, tokens=tokens, secret=secret, advice=advice)
