from flask import Response

from baize.access import audit
from baize.access.audit import Entry, Filter
from baize.access.roles import May
from baize.store.pages import Page
from baize.web.downloads import AuditExport, audit_file
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


class AuditQuery(Filter, Paging):
    pass


@routes("GET /v0/audit", May.SEE_ALL)
def search(parts: Parts, query: AuditQuery) -> Page[Entry]:
    """Search the audit trail, newest first."""
    return audit.search(parts.store, query, query.limit, query.cursor)


@routes("GET /v0/audit/export", May.SEE_ALL)
def export(parts: Parts, query: AuditExport) -> Response:
    """Download the audit trail as JSON Lines or CSV."""
    return audit_file(parts.store, query)
