import asyncio
import inspect
import sys
import time
import traceback
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmark import report
from benchmark.lab import Lab
from benchmark.processes import ROOT
from benchmark.report import Figure
from benchmark.scenarios import calls, capacity, catalog, evaluation, history, idle, inbox, runs, scoring

Scenario = Callable[[Lab], AsyncIterator[Figure]]
SCENARIOS: dict[str, Scenario] = {
    "headline": runs.headline,
    "tools": runs.many_tools,
    "history": history.history,
    "flight": capacity.flight,
    "waiting": capacity.waiting,
    "inbox": inbox.inbox,
    "idle": idle.idle,
    "github": catalog.github,
    "catalog": catalog.catalog,
    "calls": calls.calls,
    "compaction": calls.compaction,
    "corpus": evaluation.corpus,
    "replay": evaluation.replay,
    "scoring": scoring.scoring,
}
LISTING = "\n".join(f"{name:11} {inspect.getdoc(run).splitlines()[0]}" for name, run in SCENARIOS.items())


@click.command(epilog=f"\b\n{LISTING}")
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)), metavar="[SCENARIO]...")
@click.option(
    "--cache", type=Path, default=ROOT / ".bench", help="For peers and downloads. [default: .bench]"
)
def main(names: tuple[str, ...], cache: Path) -> None:
    """Run the named scenarios, or all, and print a Markdown table. Progress goes to stderr.

    Exit status: 0 every target was met, 1 some were missed, 2 a scenario went wrong.
    """
    started, figures, failed = time.monotonic(), [], []
    heading = report.machine()
    for name in names or SCENARIOS:
        click.echo(f"{time.monotonic() - started:4.0f} s  {name}", err=True)
        with TemporaryDirectory(prefix="baize-bench-") as folder:
            try:
                asyncio.run(_collect(SCENARIOS[name], Lab(Path(folder), cache.resolve()), figures))
            except Exception:
                traceback.print_exc()
                failed.append(name)
    click.echo(f"{heading} The run took {time.monotonic() - started:.0f} s.\n\n{report.table(figures)}")
    if failed:
        click.echo(f"\nThese scenarios went wrong, and their figures are incomplete: {', '.join(failed)}.")
    sys.exit(2 if failed else int(any(figure.missed for figure in figures)))


async def _collect(scenario: Scenario, lab: Lab, figures: list[Figure]) -> None:
    async with lab:
        async for figure in scenario(lab):
            click.echo(f"        {figure.row()}", err=True)
            figures.append(figure)


main(prog_name="scripts/bench")
