"""Figures, their targets, and the table."""

import os
import platform
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        over = self.at_most is not None and self.value > self.at_most
        return over or (self.at_least is not None and self.value < self.at_least)

    def row(self) -> str:
        target = verdict = ""
        for words, bound in (("at most", self.at_most), ("at least", self.at_least)):
            if bound is not None:
                target, verdict = f"{words} {self._amount(bound)}", "**missed**" if self.missed else "met"
        return f"| {self.work} | {self._amount(self.value)} | {target} | {verdict} |"

    def _amount(self, value: float) -> str:
        decimals = min(max(2 - floor(log10(abs(value))), 0), 3) if value else 0
        return f"{round(value, decimals):,g} {self.unit}".strip()


def table(figures: Iterable[Figure]) -> str:
    return "\n".join(["| Work | Figure | Target | |", "|---|--:|---|---|", *(one.row() for one in figures)])


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    return (
        f"{cpu}, {len(os.sched_getaffinity(0))} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB,"
        f" Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}."
        f" Other programs used {psutil.cpu_percent(1):.0f}% of the machine at the start."
    )


def percentile(values: Sequence[float], rank: int) -> float:
    return sorted(values)[ceil(len(values) * rank / 100) - 1]
