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


def _describe(counts):
    for name, counter in counts.items():
        total = "" if name == "writes" else f" {counter.total()}"
        click.echo(f"{name}{total}: " + ", ".join(f"{what} {times}" for what, times in counter.most_common()))


def _conclude(found, folder):
    for kind, cases in found.items():
        click.echo(f"{kind}: {len(cases)}" + "".join(f"\n  {case}" for case in cases[:10]))
    if any(found.values()):
        sys.exit(f"The server's log and database are in {folder}")
    shutil.rmtree(folder)


main()
