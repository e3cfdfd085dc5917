from flask import render_template

from baize.access.roles import May
from baize.console.navigation import Link
from baize.operations import overview
from baize.operations.overview import Question
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()
links = [Link("Overview", "ui.overview.index", May.SEE_ALL)]


@routes("GET /ui/overview", May.SEE_ALL)
def index(parts: Parts, query: Question) -> str:
    return render_template(
        "overview/index.html", period=query.period, found=overview.of(parts.store, query.period)
    )
