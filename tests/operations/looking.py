"""Looking at a server from outside."""

import sqlite3
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families


def database(baize):
    return baize.folder / "data" / "baize.db"


def query(path, sql, *values):
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
        return connection.execute(sql, values).fetchall()


def status(baize, run):
    return baize.get(f"/v0/runs/{run}")["status"]


def metrics(client):
    """`{(name, label values...): value}`, as Prometheus's own parser reads them."""
    text = client.request("GET", "/metrics", expect=200).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(one.name.removeprefix("baize_"), *one.labels.values()): one.value for one in samples}
