"""The stored corpus from the command line. The service may be running meanwhile."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from baize.cli.options import ACTOR, config_option, load_config, opened
from baize.cli.score import finish, format_option, with_progress


@click.command()
@config_option
@format_option
def gate(file: Path | None, form: str) -> None:
    """Score every confirmed case of the stored corpus.

    Exit status: 0 all as expected, 1 some are not, 2 some could not be scored or there is no confirmed case.
    """
    with opened(load_config(file)) as parts:
        results = [package.scored() for package in with_progress(parts.corpus.packages(inputs=False), ())]
        if drafts := parts.corpus.drafts():
            click.echo(f"Drafts, which are not scored: {drafts}", err=True)
    if not results:
        click.echo("Error: The corpus has no confirmed case. Add some in the console, or import.", err=True)
    finish(results, form)


@click.command()
@click.argument("ids", nargs=-1, metavar="[CASE_ID]...")
@click.option("--output", "-o", type=click.File("wb"), default="-", help="A .jsonl file. [default: stdout]")
@click.option("--drafts/--no-drafts", default=True, show_default=True, help="Drafts cannot be scored.")
@config_option
def export(ids: tuple[str, ...], output: BinaryIO, drafts: bool, file: Path | None) -> None:
    """Write cases, or the whole corpus, as JSON Lines without secrets."""
    with opened(load_config(file)) as parts:
        from baize.corpus.transfer import json_lines

        # First, as a wrong id must not empty the file.
        named = [parts.corpus.get(id) for id in ids]
        output.writelines(json_lines(named or parts.corpus.packages(drafts=drafts)))


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--replace", is_flag=True, help="Overwrite the cases whose ids are taken.")
@config_option
def take_in(paths: tuple[Path, ...], replace: bool, file: Path | None) -> None:
    """Add packages from files or folders to the stored corpus.

    Exit status: 0, or 2 if some were unusable. The others are still added.
    """
    with opened(load_config(file)) as parts:
        from baize.corpus import transfer
        from baize.evidence.packages import read_paths
        from baize.evidence.report import printable

        packages = with_progress(read_paths(paths), paths)
        tally = transfer.take_in(parts.store, parts.corpus, packages, ACTOR, replacing=replace)
    for error in tally.errors:
        click.echo(f"Error: {printable(error)}", err=True)
    click.echo(str(tally))
    sys.exit(2 if tally.failed else 0)
