from flask import Response, render_template

from baize.access import audit
from baize.access.audit import Filter
from baize.access.roles import May
from baize.console.navigation import Link
from baize.web.downloads import AuditExport, audit_file
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()
links = [Link("Audit", "ui.audit.index", May.SEE_ALL)]


class AuditQuery(Filter, Paging, str_strip_whitespace=True):
    pass


class Export(AuditExport, str_strip_whitespace=True):
    pass


@routes("GET /ui/audit", May.SEE_ALL)
def index(parts: Parts, query: AuditQuery) -> str:
    return render_template(
        "audit/index.html", found=audit.search(parts.store, query, query.limit, query.cursor)
    )


@routes("GET /ui/audit/export", May.SEE_ALL)
def export(parts: Parts, query: Export) -> Response:
    return audit_file(parts.store, query)
