"""The figures for Prometheus. All come from the database, so any worker gives those of the whole service."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from baize.operations import backlog, tally
from baize.operations.counting import BOUNDS_S, Name
from baize.runs.decisions import Choice
from baize.runs.lifecycle import ENDINGS
from baize.store.database import Store

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

# Each label's values start at zero, or `increase()` would miss the first of a kind.
BY_AGENT: dict[Name, tuple[str, str, str, Sequence[str]]] = {
    Name.RUNS: ("runs_ended", "Runs that ended.", "status", list(ENDINGS)),
    Name.DECISIONS: ("decisions", "Approvals that were settled.", "decision", [*Choice, "expired"]),
    Name.WRITES: ("writes", "Writes of the runs that ended.", "outcome", ["applied", "failed"]),
    Name.TOKENS: (
        "tokens",
        "Tokens, as the model reported them.",
        "kind",
        ["prompt", "completion", "summary"],
    ),
}
BY_TOOL = {
    Name.CALLS: ("tool_calls", "Calls that got a result."),
    Name.CALL_ERRORS: ("tool_errors", "Calls whose result was an error or a refusal."),
    Name.CALL_S: ("tool_seconds", "Time spent in calls."),
}
HISTOGRAMS = {
    (Name.DURATIONS, Name.DURATION_S): ("run_duration_seconds", "From a run's request to its end."),
    (Name.WAITS, Name.WAIT_S): ("approval_wait_seconds", "From an approval's card to its decision."),
}


@dataclass(frozen=True, eq=False)
class Figures(Collector):
    store: Store
    agents: Sequence[str]

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._gauges()

    def _counters(self) -> Iterator[Metric]:
        sums: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        agents = set(self.agents)
        for key, value in tally.read(self.store, tally.EVER).items():
            sums[key.name][key.agent, key.label] = value
            agents.add(key.agent)
        known = sorted(agents - {""})
        for name, (title, text, label, values) in BY_AGENT.items():
            counter = CounterMetricFamily(f"baize_{title}", text, labels=["agent", label])
            for labels, value in ({(one, of): 0.0 for one in known for of in values} | sums[name]).items():
                counter.add_metric(labels, value)
            yield counter
        for name, (title, text) in BY_TOOL.items():
            counter = CounterMetricFamily(f"baize_{title}", text, labels=["tool"])
            for (_, tool), value in sums[name].items():
                counter.add_metric([tool], value)
            yield counter
        for (buckets, total), (title, text) in HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"baize_{title}", text, labels=["agent"])
            for agent in known:
                counts = accumulate(sums[buckets].get((agent, str(bound)), 0) for bound in BOUNDS_S)
                rising = list(zip(map(floatToGoString, BOUNDS_S), counts, strict=True))
                histogram.add_metric([agent], rising, sums[total].get((agent, ""), 0))
            yield histogram

    def _gauges(self) -> Iterator[Metric]:
        now, path = backlog.measure(self.store), self.store.path
        connectors = self.store.all("SELECT id, problem IS NOT NULL FROM connectors")
        counted = "SELECT count(*) FROM outbox WHERE state = ?"
        outbox = {state: self.store.value(counted, state) for state in ("waiting", "dead")}
        files = {"database": path, "wal": path.with_name(f"{path.name}-wal")}
        sizes = {name: file.stat().st_size for name, file in files.items() if file.exists()}
        yield _gauge("runs_unfinished", "Runs that have not ended.", "status", now.runs)
        yield _gauge("approvals_pending", "Cards that wait for a person.", "kind", now.approvals)
        yield _gauge(
            "connector_down", "1 if its tools could not be listed.", "connector", dict(map(tuple, connectors))
        )
        yield _gauge("outbox", "Webhooks and chat messages that have not left.", "state", outbox)
        yield _gauge("storage_bytes", "The size of the database's files.", "file", sizes)
        for title, text, value in (
            ("oldest_approval_seconds", "How long the oldest card has waited.", now.oldest_approval_s),
            ("disk_free_bytes", "Free space where the database is.", shutil.disk_usage(path).free),
        ):
            yield GaugeMetricFamily(f"baize_{title}", text, value)


def _gauge(title: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"baize_{title}", text, labels=[label])
    for name, value in values.items():
        gauge.add_metric([name], value)
    return gauge
