"""What every template can use."""

from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from flask import Flask, g, request, url_for

from baize.access.roles import May
from baize.assets import ROOT
from baize.console import answers, filters, navigation
from baize.console.session import Sessions
from baize.runs import approvals
from baize.runs.service import only_of
from baize.web.parts import Parts

YEAR_S = 365 * 24 * 3600


def install(app: Flask, parts: Parts) -> None:
    @cache
    def version(name: str) -> int:
        return int((ROOT / "static" / name).stat().st_mtime)

    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = YEAR_S  # Each address carries its file's version.
    app.context_processor(lambda: {"user": g.get("user")})
    templates = app.jinja_env
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters.update(filters.ALL)
    templates.globals.update(
        May=May,
        sections=navigation.declared(),
        asset=lambda name: url_for("static", filename=name, v=version(name)),
        csrf=Sessions(parts).csrf,
        take_notice=answers.take_notice,
        waiting=lambda: approvals.count_pending(parts.store, only_of(g.user)),
        here=here,
        is_filtered=lambda: any(value for name, value in request.args.items() if name != "cursor"),
    )


def here(**changes: Any) -> str:
    """This page's address, with some of its query changed. None removes a part."""
    query = request.args.to_dict() | changes
    return request.script_root + quote(request.path) + "?" + urlencode({k: v for k, v in query.items() if v})
