"""Files that both doors hand out."""

from collections.abc import Iterable
from typing import Literal

from flask import Response

from baize.access import audit_export
from baize.access.audit import Filter
from baize.store.database import Reader


class AuditExport(Filter):
    format: Literal["jsonl", "csv"] = "jsonl"


def download(content: Iterable[bytes] | bytes, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def audit_file(db: Reader, wanted: AuditExport) -> Response:
    if wanted.format == "csv":
        return download(audit_export.spreadsheet(db, wanted), "audit.csv", "text/csv")
    return download(audit_export.json_lines(db, wanted), "audit.jsonl", "application/jsonl")
