"""The skill in a request, for both doors."""

from flask import request

from baize.errors import Invalid
from baize.skills.files import MOST_UPLOAD_BYTES, read_upload
from baize.skills.pack import Pack

MOST_BYTES = MOST_UPLOAD_BYTES + 4096  # With the form around the file.


def uploaded() -> Pack:
    if not (file := request.files.get("file")):
        raise Invalid("Send a .md or a .zip in the multipart field `file`.", field="file")
    return read_upload(file.read(), file.filename or "")
