"""Reads packages and case files. A broken one becomes an error that names the file and the field."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader, BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from baize import documents, jsontext
from baize.documents import MAX_BYTES
from baize.errors import Invalid, Refusal
from baize.evidence.case import Case
from baize.evidence.messages import events_of, opening_of
from baize.evidence.report import Result
from baize.evidence.scoring import score
from baize.evidence.timeline import Event

HARNESS = "evidence-eval"

_LINES = (".jsonl", ".ndjson")
_SUFFIXES = (".json", ".yaml", ".yml", *_LINES)
_SHAPE = "a package is {case, events} or {case, messages, error_pattern}"


@dataclass(frozen=True, slots=True)
class Package:
    """`source` is the file, and the line or position in it."""

    case: Case
    events: list[Event]
    source: str

    @property
    def id(self) -> str:
        return self.case.id or self.source

    def scored(self) -> Result:
        try:
            return Result(self.id, score(self.case, self.events))
        except Invalid as error:
            return Result(self.id, error=f"{self.source}: {error.message}")


def read_paths(paths: Iterable[Path]) -> Iterator[Package | Result]:
    """Packages from files and folders, in order. Whatever is unusable comes as a Result with its error."""
    for path in paths:
        try:
            files = _files(path)
        except Invalid as error:
            yield Result(str(path), error=error.message)
            continue
        for file in files:
            try:
                yield from (_package_or_error(given, source) for given, source in _entries(file))
            except Refusal as error:
                yield Result(str(file), error=error.message)


def count_lines(paths: Iterable[Path]) -> int | None:
    """How many entries `read_paths` will give, where that can be told without parsing."""
    try:
        files = [file for path in paths for file in _files(path)]
        if all(_has_lines(file.name) and file.is_file() for file in files):
            return sum(map(_line_count, files))
    except Invalid:
        pass
    return None


def read_packages(data: bytes, name: str) -> Iterator[Package | Result]:
    """As `read_paths`, for an upload. Raises Invalid if the file as a whole is unusable."""
    if _has_lines(name):
        entries = _lines(BufferedReader(BytesIO(data)), name)
    else:
        entries = iter(_items(_parsed(data, name), name))
    return (_package_or_error(given, source) for given, source in entries)


def package_of(given: Any, source: str) -> Package:
    """Raises Invalid. The events themselves are checked when they are scored, or by `calls_of`."""
    try:
        if not isinstance(given, dict) or "case" not in given:
            raise Invalid(f"case: missing; {_SHAPE}. Score a file of cases alone with --case and --events")
        known = ("case", "messages", "error_pattern") if "messages" in given else ("case", "events")
        if unknown := [key for key in given if key not in known]:
            raise Invalid(f"{unknown[0]}: does not belong here; {_SHAPE}")
        case = Case.read(given["case"], "case")
        if "messages" in given:
            events = events_of(given["messages"], given.get("error_pattern"))
            if opening := opening_of(given["messages"]):
                case = case.model_copy(update={"input_snapshot": opening | (case.input_snapshot or {})})
            return Package(case, [*events], source)
        if not isinstance(given.get("events"), list):
            raise Invalid(f"events: should be a list of events; {_SHAPE}")
        return Package(case, given["events"], source)
    except Invalid as error:
        raise Invalid(f"{source}: {error.message}", field=error.field) from None


def read_cases(data: bytes, name: str) -> list[Case]:
    """One case, a list of them, or an EVAL.yaml. Raises Invalid."""
    cases = [Case.read(given, source) for given, source in _cases(documents.parse(data, name), name)]
    for case_id, count in Counter(case.id for case in cases).items():
        if case_id and count > 1:
            raise Invalid(f"{name}: id: {count} cases are called {case_id!r}; give each its own")
    return cases


def assemble(case_file: Path, case_id: str | None, events_file: Path, state_file: Path | None) -> Package:
    """A package from its parts. Raises Invalid."""
    entries = _cases(_document(case_file), str(case_file))
    chosen = [(given, source) for given, source in entries if case_id in (None, _id_of(given))]
    if len(chosen) != 1:
        ids = ", ".join(_id_of(given) or "(none)" for given, _ in entries[:20])
        problem = f"{len(chosen)} cases are called {case_id!r}" if case_id else "holds several cases"
        raise Invalid(f"{case_file}: {problem}; choose one with --id: {ids}")
    case = Case.read(*chosen[0])
    if missing := case.missing:
        raise Invalid(f"{chosen[0][1]}: the case is a draft: set {', '.join(missing)}")
    if state_file:
        state = _document(state_file)
        if not isinstance(state, list | dict):
            raise Invalid(f"{state_file}: a state snapshot is a list of records or an object")
        case = case.model_copy(update={"state_snapshot": state})
    events = _document(events_file)
    if isinstance(events, dict):
        events = events.get("events")
    if not isinstance(events, list):
        raise Invalid(f"{events_file}: events: should be a list of events")
    return Package(case, events, str(events_file))


def _package_or_error(given: Any, source: str) -> Package | Result:
    if isinstance(given, Invalid):
        return Result(source, error=given.message)
    try:
        return package_of(given, source)
    except Invalid as error:
        case_id = _id_of(given.get("case")) if isinstance(given, dict) else None
        return Result(case_id or source, error=error.message)


def _id_of(case: Any) -> str | None:
    case_id = case.get("id") if isinstance(case, dict) else None
    return str(case_id) if isinstance(case_id, str | int | float) else None


def _cases(document: Any, name: str) -> list[tuple[Any, str]]:
    if isinstance(document, dict) and ("cases" in document or "harness" in document):
        if str(document.get("harness", HARNESS)).strip().lower() != HARNESS:
            raise Invalid(f"{name}: harness: should be {HARNESS}")
        if unknown := [key for key in document if key not in ("harness", "cases")]:
            raise Invalid(f"{name}: {unknown[0]}: does not belong here; the fields are harness and cases")
        document = document.get("cases")
        if not isinstance(document, list):
            raise Invalid(f"{name}: cases: should be a list of cases")
    return [
        (given["case"] if isinstance(given, dict) and "case" in given else given, source)
        for given, source in _items(document, name)
    ]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES and not file.is_dir()
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise Invalid(f"{path}: the folder has no file that ends in {', '.join(_SUFFIXES)}")
    return files


def _entries(file: Path) -> Iterator[tuple[Any, str]]:
    if _has_lines(file.name):
        with _opened(file) as stream:
            yield from _lines(stream, str(file))
    else:
        yield from _items(_document(file), str(file))


def _document(file: Path) -> Any:
    if not _has_lines(file.name):
        with _opened(file) as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _too_large(str(file))
        return _parsed(data, str(file))
    values = [value for value, _ in _entries(file)]
    for value in values:
        if isinstance(value, Invalid):
            raise value
    return values


def _parsed(data: bytes, name: str) -> Any:
    try:
        return documents.parse(data, name)
    except Invalid as error:
        if not error.message.endswith("Extra data."):
            raise
        advice = "For JSON Lines, name the file .jsonl, or send it as application/jsonl."
        raise Invalid(f"{error.message} {advice}") from None


@contextmanager
def _opened(file: Path) -> Iterator[BufferedReader]:
    try:
        with file.open("rb") as stream:
            yield stream
    except OSError as error:
        raise Invalid(f"{file}: cannot be read: {error.strerror}") from None


def _too_large(name: str) -> Invalid:
    limit = f"over {MAX_BYTES >> 20} MiB in one piece"
    return Invalid(f"{name}: {limit}; save it as JSON Lines, with one package a line")


def _line_count(file: Path) -> int:
    with _opened(file) as stream:
        return sum(1 for _ in _filled(stream, str(file)))


def _has_lines(name: str) -> bool:
    return name.lower().endswith(_LINES)


def _items(document: Any, name: str) -> list[tuple[Any, str]]:
    if document in (None, [], {}):
        raise Invalid(f"{name}: the file holds no case")
    if isinstance(document, list):
        return [(item, f"{name}[{position}]") for position, item in enumerate(document)]
    return [(document, name)]


def _lines(stream: BufferedReader, name: str) -> Iterator[tuple[Any, str]]:
    """A broken line comes as an Invalid, so that the lines after it are still read."""
    source = None
    for number, line in _filled(stream, name):
        source = f"{name}:{number}"
        try:
            yield jsontext.loads(line.encode(errors="surrogateescape")), source
        except ValueError as error:
            yield Invalid(f"{source}: not a line of JSON in UTF-8: {error}"), source
    if source is None:
        raise Invalid(f"{name}: the file is empty")


def _filled(stream: BufferedReader, name: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered, and one at a time so that a file can be of any length."""
    encoding = json.detect_encoding(stream.peek(4)[:4])
    with TextIOWrapper(stream, encoding, "surrogateescape") as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_BYTES + 1), ""), 1):
                if len(line) > MAX_BYTES:
                    raise _too_large(name)
                if not line.isspace():
                    yield number, line
        except UnicodeError:
            raise Invalid(f"{name}: this is not UTF-8 text. Save the file as UTF-8") from None
