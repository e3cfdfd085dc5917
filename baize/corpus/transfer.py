"""Cases as files, in the form that the offline scorer reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import gevent
from pydantic import BaseModel, Field

from baize import jsontext
from baize.access import audit
from baize.corpus.service import BATCH, Corpus
from baize.errors import Invalid, TooLarge
from baize.evidence.packages import Package
from baize.evidence.report import Result
from baize.evidence.timeline import calls_of
from baize.jsontext import Json
from baize.store.database import Store, Tx

MOST_UPLOAD_BYTES = 64 * 2**20
MOST_ERRORS = 100

# An id is part of a URL and of a file's name.
_ID = re.compile(r"\w[\w .:@=+#-]{0,199}")


class Export(BaseModel):
    drafts: bool = Field(True, description="The offline scorer reports a draft as an error.")

    def file(self, corpus: Corpus) -> tuple[Iterator[bytes], str, str]:
        """Its content, name and type."""
        return json_lines(corpus.packages(drafts=self.drafts)), "corpus.jsonl", "application/jsonl"


@dataclass(slots=True)
class Imported:
    """`skipped` had an id that is taken. `errors` has the first 100 of the `failed`."""

    created: int = 0
    replaced: int = 0
    skipped: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        stored = f"{self.created} added, {self.replaced} replaced"
        return f"{stored}, {self.skipped} already there, {self.failed} unusable"

    def fail(self, message: str) -> None:
        self.failed += 1
        if len(self.errors) < MOST_ERRORS:
            self.errors.append(message)


def exported(package: Package) -> Json:
    return {"case": package.case.written(), "events": package.events}


def json_lines(packages: Iterable[Package]) -> Iterator[bytes]:
    return (jsontext.encode(exported(package)) + b"\n" for package in packages)


def take_in(
    store: Store, corpus: Corpus, given: Iterable[Package | Result], actor: str, *, replacing: bool
) -> Imported:
    """An unusable package is reported, and the others are still stored."""
    tally = Imported()
    usable = _usable(corpus, given, tally)
    while batch := list(islice(usable, BATCH)):
        with store.write() as tx:
            if stored := [package.id for package in batch if _put(tx, corpus, package, replacing, tally)]:
                audit.record(tx, actor, "case.imported", stored[0], detail={"cases": stored})
    return tally


def _usable(corpus: Corpus, given: Iterable[Package | Result], tally: Imported) -> Iterator[Package]:
    for package in given:
        gevent.sleep()
        if isinstance(package, Result):
            tally.fail(package.error or package.id)
            continue
        try:
            calls_of(package.events)
            masked = corpus.masked(package)
            # Named by its content, the same file can be imported twice without doubling.
            id = masked.case.id or f"case_{jsontext.digest(exported(masked))[:21]}"
            if not _ID.fullmatch(id):
                raise Invalid("case.id: use at most 200 letters, digits, spaces and . : @ = + # - _")
        except Invalid as error:
            tally.fail(f"{package.source}: {error.message}")
        else:
            yield Package(masked.case.model_copy(update={"id": id}), masked.events, package.source)


def _put(tx: Tx, corpus: Corpus, package: Package, replacing: bool, tally: Imported) -> bool:
    taken = bool(tx.one("SELECT 1 FROM cases WHERE id = ?", package.id))
    if taken and not replacing:
        tally.skipped += 1
        return False
    try:
        corpus.put(tx, package)
    except TooLarge as error:
        tally.fail(f"{package.source}: {error.message}")
        return False
    tally.replaced += taken
    tally.created += not taken
    return True
