"""The offline scorer: `baize eval score` and `scripts/evidence_eval.py`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

import click

if TYPE_CHECKING:
    from baize.evidence.report import Result

T = TypeVar("T")

# Not checked by click: an unusable file belongs in the report, beside the cases that could be scored.
_PATH = click.Path(path_type=Path, readable=False)

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "junit", "markdown"], case_sensitive=False),
    default="text",
    show_default=True,
    help="The form of the report.",
)


@click.command()
@click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
@click.option("--case", "case_file", type=_PATH, help="One case, a list of cases, or an EVAL.yaml.")
@click.option("--id", "case_id", help="Which case of --case to score.")
@click.option("--events", "events_file", type=_PATH, help="The run's events.")
@click.option("--state", "state_file", type=_PATH, help="The snapshot that expect_state checks.")
@format_option
def score(
    paths: tuple[Path, ...],
    case_file: Path | None,
    case_id: str | None,
    events_file: Path | None,
    state_file: Path | None,
    form: str,
) -> None:
    """Score recorded runs by rule, with no server, database or network.

    Each PATH is a file or folder of packages in JSON, JSON Lines or YAML. A package is {case, events}, or
    {case, messages, error_pattern} for OpenAI chat messages.

    Exit status: 0 all as expected, 1 some failed, 2 some input was unusable.
    """
    from baize.errors import Refusal
    from baize.evidence.packages import Package, assemble, read_paths
    from baize.evidence.report import Result

    if paths and not (case_file or case_id or events_file or state_file):
        entries = with_progress(read_paths(paths), paths)
        results = [entry.scored() if isinstance(entry, Package) else entry for entry in entries]
    elif case_file and events_file and not paths:
        try:
            results = [assemble(case_file, case_id, events_file, state_file).scored()]
        except Refusal as error:
            results = [Result(case_id or str(case_file), error=error.message)]
    else:
        raise click.UsageError("Give either PATH..., or --case FILE with --events FILE.")
    finish(results, form)


def with_progress(entries: Iterable[T], paths: Sequence[Path]) -> Iterable[T]:
    """A progress bar on a terminal. It knows its end where the files are JSON Lines."""
    if not sys.stderr.isatty():
        return entries
    from tqdm import tqdm

    from baize.evidence.packages import count_lines

    return tqdm(entries, total=count_lines(paths), unit=" cases", leave=False)


def finish(results: Sequence["Result"], form: str, report: str | None = None) -> NoReturn:
    """Prints the report, by default the scorer's own, and exits with its status."""
    from baize.evidence.report import exit_status, printable, render

    click.echo((report or render(results, form)).encode(errors="replace"))
    if not sys.stdout.isatty():
        # The report went to a file or a pipe, where nobody may look for the cause of status 2.
        for result in results:
            if result.outcome == "error":
                click.echo(f"Error: {printable(result.error)}", err=True)
    sys.exit(exit_status(results))
