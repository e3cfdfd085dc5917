from flask import Response, render_template, request, url_for

from baize.access.roles import May, User
from baize.connectors import login, overview
from baize.connectors.login import Proof
from baize.console.answers import go
from baize.console.navigation import Link
from baize.console.tools import typed_arguments
from baize.web.parts import Parts
from baize.web.routes import Routes, validated

routes = Routes()
links = [Link("My account", "ui.accounts.index", May.RUN)]


@routes("GET /ui/accounts", May.RUN)
def index(parts: Parts, user: User) -> str:
    found = overview.accounts(parts.connectors, parts.registry.catalog(), user.name)
    return render_template("accounts/index.html", accounts=found)


@routes("POST /ui/accounts/<id>", May.RUN)
def connect(parts: Parts, user: User, id: str) -> Response:
    entered = {name: request.form.get(name) or None for name in ("token", "username", "password")}
    proof = validated(Proof, entered | {"arguments": typed_arguments()})
    login.connect(parts.connectors, id, user.name, proof)
    return go(url_for(".index"), f"Your account at {id} is connected.")


@routes("POST /ui/accounts/<id>/remove", May.RUN)
def disconnect(parts: Parts, user: User, id: str) -> Response:
    parts.connectors.accounts.remove(id, user.name)
    return go(url_for(".index"), f"Your account at {id} is disconnected.")
