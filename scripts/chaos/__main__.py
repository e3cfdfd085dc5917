"""python -m scripts.chaos storm | soak. Exits with 1 if anything was violated."""

import shutil
import sys
import tempfile
from pathlib import Path

import click
from tqdm import tqdm

from scripts.chaos import check, soak, storm

seed_option = click.option("--seed", default=1, show_default=True)


@click.group()
def main():
    """Each command starts its own server and stubs on loopback."""


@main.command("storm")
@seed_option
@click.option("--runs", default=5000, show_default=True, type=click.IntRange(1, 100_000))
@click.option("--faults", default=200, show_default=True, type=click.IntRange(1, 10_000))
def run_storm(seed, runs, faults):
    """Kill, stall and reload two workers under load, then compare the logs."""
    folder = Path(tempfile.mkdtemp(prefix="baize-storm-"))
    with tqdm(total=faults, unit="fault", mininterval=5) as bar:
        records, signals, misbehaviour = storm.storm(folder, seed, runs, faults, bar.update)
    _describe({"process faults": signals, "network faults": misbehaviour} | storm.tally(records))
    _conclude(check.violations(records), folder)


@main.command("soak")
@seed_option
@click.option("--minutes", default=20.0, show_default=True, type=click.FloatRange(0.1, 24 * 60))
@click.option("--rate", default=4.0, show_default=True, type=click.FloatRange(0.1, 50), help="Runs a second.")
def run_soak(seed, minutes, rate):
    """Hold a steady load, and fail if memory, descriptors or the WAL grow."""

    def show(sample):
        click.echo(
            "{seconds:7.0f} {runs:6} {memory_mb:9.1f} {descriptors:11} {wal_mb:6.1f}".format(**vars(sample))
        )

    folder = Path(tempfile.mkdtemp(prefix="baize-soak-"))
    click.echo("seconds   runs memory MB descriptors WAL MB")
    samples, records = soak.soak(folder, seed, minutes * 60, rate, show)
    _describe(storm.tally(records))
    _conclude(check.violations(records) | {"growth": list(soak.growth(samples))}, folder)


@main.command("parsers")
@seed_option
@click.option("--inputs", default=5000, show_default=True, help="For each parser.")
@click.argument("names", nargs=-1)
def run_parsers(seed, inputs, names):
    """Feed damaged input to the parsers, or to those named."""
    from scripts.chaos import parsers

    found = {}
    for name in names or parsers.TARGETS:
        accepted, found[f"failures of {name}"] = parsers.fuzz(parsers.TARGETS[name], seed, inputs)
        click.echo(f"{name}: {inputs} inputs, {accepted} accepted")
    _conclude(found)


@main.command("doors")
@seed_option
@click.option("--scale", default=50, show_default=True, help="Examples for each operation, and so on.")
@click.argument("names", nargs=-1)
def run_doors(seed, scale, names):
    """Fuzz a server: `contract` (Schemathesis), `console`, `bodies` and `runs`, or those named."""
    from scripts.chaos import doors, stage

    folder, found = Path(tempfile.mkdtemp(prefix="baize-doors-")), {}
    for name in names or doors.FUZZERS:
        (folder / name).mkdir()
        fuzz, inputs = doors.FUZZERS[name]
        with stage.stage(folder / name) as staged:
            routes = fuzz(staged, seed, inputs * scale)
        reached = f"{len(routes & staged.reached)} of {len(routes)} routes"
        click.echo(f"{name}: {staged.requests} requests; {reached} accepted at least one")
        click.echo(f"  The others: {', '.join(sorted(routes - staged.reached)) or 'none'}")
        found[f"failures of {name}"] = staged.failures
    _conclude(found, folder)


def _describe(counts):
    for name, counter in counts.items():
        total = "" if name == "writes" else f" {counter.total()}"
        click.echo(f"{name}{total}: " + ", ".join(f"{what} {times}" for what, times in counter.most_common()))


def _conclude(found, folder=None):
    for kind, cases in found.items():
        click.echo(f"{kind}: {len(cases)}" + "".join(f"\n  {case}" for case in cases[:30]))
    if any(found.values()):
        sys.exit(f"The server's log and database are in {folder}" if folder else 1)
    if folder:
        shutil.rmtree(folder)


main()
