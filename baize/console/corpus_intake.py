"""How cases come and go: sampling, import and export."""

from collections.abc import Iterator

from flask import Response, render_template, request, url_for
from pydantic import BaseModel

from baize.access.roles import May, User
from baize.console import corpus_form
from baize.console.answers import go
from baize.console.timeline import delivery_title
from baize.corpus import sampling, transfer
from baize.corpus.sampling import RunWindow, Sample
from baize.corpus.transfer import MOST_UPLOAD_BYTES, Export
from baize.errors import Invalid, Refusal
from baize.evidence.case import Code
from baize.evidence.packages import Package, read_packages
from baize.evidence.report import Result
from baize.store.event_types import EVENT_TYPES
from baize.web.downloads import download
from baize.web.parts import Parts
from baize.web.routes import Routes, given

routes = Routes()


class Upload(BaseModel):
    replace: bool = False


@routes("GET /ui/evaluation/sample", May.SEE_ALL)
def candidates(parts: Parts, query: RunWindow) -> str:
    return render_template(
        "corpus/sample.html",
        found=sampling.candidates(parts.store, query),
        title=lambda run: delivery_title(parts.store, run.id) or run.input,
        query=query,
        agents=[agent.id for agent in parts.agents.all()],
        cells=corpus_form.shown({"protocol": "V1"}) | {"tools": [{}, {}]},
        codes=list(Code),
        event_types=EVENT_TYPES,
        tools=parts.registry.catalog().tools,
    )


@routes("POST /ui/evaluation/sample", May.APPROVE)
def sample(parts: Parts, user: User) -> Response:
    form = given(request.form)
    names = [field.alias or name for name, field in RunWindow.model_fields.items()]
    asked = {name: form[name] for name in (*names, "max_n", "seed", "mode") if name in form}
    template = corpus_form.submitted(request.form) if form.get("mode") == "score" else {}
    batch = sampling.sample(parts.store, parts.corpus, Sample.read(asked | template), user.name)
    said = (
        f"Drew {batch.sampled} of {batch.candidates}: {batch.created} added, {batch.skipped} already there."
    )
    if batch.errors:
        raise Invalid("\n".join([said, *batch.errors]))
    return go(url_for("ui.corpus.index"), said)


@routes("GET /ui/evaluation/files", May.SEE_ALL)
def files(parts: Parts) -> str:
    return render_template("corpus/files.html", summary=parts.corpus.summary())


@routes("GET /ui/evaluation/export", May.SEE_ALL)
def export(parts: Parts, query: Export) -> Response:
    return download(*query.file(parts.corpus))


@routes("POST /ui/evaluation/import", May.APPROVE, max_bytes=MOST_UPLOAD_BYTES)
def take_in(parts: Parts, user: User, body: Upload) -> str:
    uploads = [(file.filename, file.read()) for file in request.files.getlist("files") if file.filename]
    if not uploads:
        raise Invalid("Choose a file.", field="files")

    def packages() -> Iterator[Package | Result]:
        for name, data in uploads:
            try:
                yield from read_packages(data, name)
            except Refusal as refusal:
                yield Result(name, error=refusal.message)

    tally = transfer.take_in(parts.store, parts.corpus, packages(), user.name, replacing=body.replace)
    return render_template("corpus/imported.html", tally=tally, summary=parts.corpus.summary())
