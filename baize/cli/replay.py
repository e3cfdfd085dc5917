"""`baize eval replay` and `baize eval skill`: a candidate against cases, with no write sent."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NoReturn

import click

from baize.cli.options import config_option, load_config, opened
from baize.cli.score import finish, format_option

if TYPE_CHECKING:
    from baize.config import Config
    from baize.corpus.replay.bench import Entry
    from baize.corpus.replay.candidate import Candidate
    from baize.web.parts import Parts

_NEEDED_OFFLINE = ("model", "models", "agents", "skills_dir", "mask_keys")
_PATH = click.Path(path_type=Path, readable=False)
_SHARED = (
    config_option,
    click.option("--agent", "agent_id", help="The agent that plays every case. [default: the case's own]"),
    click.option("--system", "prompt", type=click.File(encoding="utf-8-sig"), help="A file with the prompt."),
    click.option("--model", help="A key of `models`. [default: the agent's]"),
    click.option("--case", "case_ids", multiple=True, metavar="ID", help="Only this case. May be repeated."),
    click.option("--trials", type=int, metavar="K", help="Play each case K times, and report pass^K."),
    click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="Of a trial. [default: 300]"),
    click.option("--concurrency", type=int, metavar="N", help="Cases in progress at once. [default: 50]"),
    format_option,
)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.command()
@click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
@_shared_options
@click.option("--skill", "skills", multiple=True, type=_PATH, help="Load this folder, .md or .zip as well.")
@click.option("--live-reads", is_flag=True, help="Send a read that has no recording to the real service.")
def replay(
    paths: tuple[Path, ...],
    file: Path | None,
    skills: tuple[Path, ...],
    case_ids: tuple[str, ...],
    form: str,
    **options: Any,
) -> None:
    """Run recorded cases again with the file's model, agents, skills and tool descriptions.

    Tools answer from each case's recording, and no write is sent. Each PATH is a file or folder of packages,
    and then no database or service is needed. With no PATH, the stored corpus is replayed.

    Exit status: 0 nothing got worse, 1 some regressed or are inconclusive, 2 some input was unusable.
    """
    offline = bool(paths) and not options["live_reads"]
    descriptions: dict[str, str] = {}

    def adapt(written: dict[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
        descriptions.update(_descriptions(written))
        return _without_services(written, environment) if offline else written

    config = load_config(file, adapt)

    from baize.corpus.replay import selection
    from baize.evidence.packages import count_lines, read_paths
    from baize.skills.files import read_path

    drafts = [read_path(path).named for path in skills]
    candidate = _candidate(options | {"drafts": drafts, "tool_descriptions": descriptions})
    with _scratch(config) if offline else _connected(config) if paths else opened(config) as parts:
        if paths:
            entries = _chosen(read_paths(paths), case_ids)
            _play(parts, candidate, entries, len(case_ids) or count_lines(paths), form)
        ids = selection.stored_ids(parts.store, case_ids or None, None)
        _play(parts, candidate, selection.stored(parts.corpus, ids), len(ids), form)


@click.command()
@click.argument("name", metavar="ID_OR_PATH")
@_shared_options
def skill(name: str, file: Path | None, case_ids: tuple[str, ...], form: str, **options: Any) -> None:
    """Run a skill's EVAL.yaml with the real model and real reads. Writes are stubbed.

    Name an installed skill, or give the folder or .zip of one.

    Exit status: 0 all passed, 1 some failed or are inconclusive, 2 some input was unusable.
    """
    with _connected(load_config(file)) as parts:
        from baize.corpus.replay.selection import evaluation
        from baize.skills.files import read_path

        is_path = name not in parts.skills.current() and (Path(name).exists() or "/" in name)
        pack = read_path(Path(name)) if is_path else parts.skills.get(name)
        candidate, cases = evaluation(pack, case_ids, _candidate(options))
        _play(parts, candidate, cases, len(cases), form)


def _candidate(options: dict[str, Any]) -> "Candidate":
    from baize.corpus.replay.candidate import Candidate
    from baize.web.routes import validated

    if prompt := options.pop("prompt"):
        try:
            options["system"] = prompt.read()
        except UnicodeDecodeError:
            raise click.BadParameter("Save the file as UTF-8.", param_hint="--system") from None
    return validated(Candidate, {name: value for name, value in options.items() if value is not None})


def _chosen(entries: Iterable["Entry"], ids: tuple[str, ...]) -> Iterator["Entry"]:
    from baize.evidence.report import Result

    missing = dict.fromkeys(ids)
    for entry in entries:
        if not ids or entry.id in ids:
            missing.pop(entry.id or "", None)
            yield entry
    yield from (Result(id, error=f"There is no case {id!r} in these files.") for id in missing)


def _play(
    parts: "Parts", candidate: "Candidate", entries: Iterable["Entry"], total: int | None, form: str
) -> NoReturn:
    from tqdm import tqdm

    from baize.corpus.replay.report import render

    finished = parts.replays.bench.match(candidate).play(entries)
    bar = tqdm(finished, total=total, unit=" cases", leave=False, disable=not sys.stderr.isatty())
    played = {position: one.comparison for position, one in bar}
    comparisons = [played[position] for position in sorted(played)]
    finish([one.result() for one in comparisons], form, render(comparisons, form))


@contextmanager
def _scratch(config: "Config") -> Iterator["Parts"]:
    with (
        TemporaryDirectory(prefix="baize-replay-") as folder,
        opened(config.model_copy(update={"data_dir": Path(folder)})) as parts,
    ):
        yield parts


@contextmanager
def _connected(config: "Config") -> Iterator["Parts"]:
    """With today's tools: the service's own, or where it has never run, those of the file."""
    if config.database.exists():
        with opened(config) as parts:
            if parts.registry.catalog().tools:
                yield parts
                return
    with _scratch(config) as parts:
        parts.connectors.start()
        yield parts


def _descriptions(written: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for connector in _entries(written, "connectors"):
        edits = connector.get("tools")
        for name, edit in edits.items() if isinstance(edits, dict) else ():
            if isinstance(edit, dict) and edit.get("description"):
                yield name, edit["description"]


def _without_services(written: dict[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """Leaves out what only a running service needs, so that its secrets need not be set."""
    from baize.config import Config
    from baize.errors import Invalid
    from baize.tools.masking import MASK
    from baize.variables import expand

    for agent in _entries(written, "agents"):
        for name, value in agent["pin"].items() if isinstance(agent.get("pin"), dict) else ():
            try:
                expand(value, name, environment)
            except Invalid:
                agent["pin"][name] = MASK
    # A misspelt key stays, to be refused.
    return {
        key: part for key, part in written.items() if key in _NEEDED_OFFLINE or key not in Config.model_fields
    }


def _entries(written: dict[str, Any], key: str) -> list[dict[str, Any]]:
    listed = written.get(key)
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
