from flask import render_template

from baize.access.roles import May
from baize.console.navigation import Link
from baize.web.routes import Routes

routes = Routes()
links = [Link("Runs", "ui.runs.index", May.ENTER)]


@routes("GET /ui/runs", May.ENTER)
def index() -> str:
    return render_template("base.html")


@routes("GET /ui/runs/<id>", May.ENTER)
def show(id: str) -> str:
    return render_template("base.html")
