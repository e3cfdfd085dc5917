from flask import render_template

from baize.access.roles import May, User
from baize.console.navigation import Link
from baize.runs import approvals
from baize.runs.service import only_of
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()
links = [Link("Approvals", "ui.approvals.index", May.ENTER)]


@routes("GET /ui/approvals", May.ENTER)
def index() -> str:
    return render_template("base.html")


@routes("GET /ui/approvals/count", May.ENTER)
def count(parts: Parts, user: User) -> str:
    return f"{approvals.count_pending(parts.store, only_of(user)):,}"
