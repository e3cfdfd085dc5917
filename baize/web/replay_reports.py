"""A replay's report as a file, for both doors."""

from flask import Response
from pydantic import BaseModel

from baize.corpus.replay.job import State
from baize.corpus.replay.jobs import Replays
from baize.corpus.replay.report import Format, render
from baize.errors import Conflict
from baize.web.downloads import download

_FILES = {
    "text": ("txt", "text/plain"),
    "json": ("json", "application/json"),
    "junit": ("xml", "application/xml"),
    "markdown": ("md", "text/markdown"),
}


class ReportQuery(BaseModel):
    format: Format = "json"


def report_file(replays: Replays, id: str, wanted: ReportQuery) -> Response:
    """A part of a report could pass a gate that the whole would not."""
    if (job := replays.get(id)).state is not State.FINISHED:
        message = (
            f"The replay is {job.state}, with {job.done} of {job.total} cases played, so it has no report."
        )
        raise Conflict(message, "not_finished")
    text = render([one for _, one in replays.results(id)], wanted.format)
    suffix, mimetype = _FILES[wanted.format]
    return download(text.encode(errors="replace"), f"{id}.{suffix}", mimetype)
