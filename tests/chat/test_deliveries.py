from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import Parcel
from baize.store.database import Store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("outbox") / "baize.db")) as store:
        yield store


def add(tx, line):
    deliveries.add(tx, "hook", Parcel(line, "kind", None, ""))


STEPS = st.tuples(
    st.sampled_from(["add", "add", "remove", "give_up", "postpone", "revive"]), st.integers(0, 9)
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(STEPS, max_size=30))
def test_whatever_happens_each_waiting_line_has_exactly_one_row_due(store, steps):
    with store.write() as tx:
        tx.execute("DELETE FROM outbox")
        for step, pick in steps:
            rows = tx.all("SELECT * FROM outbox")
            if step == "add" or not rows:
                add(tx, "ab"[pick % 2])
            elif step == "remove":
                deliveries.remove(tx, rows[pick % len(rows)]["id"])
            elif (row := rows[pick % len(rows)])["state"] == "dead":
                deliveries.revive(tx, row)
            elif step == "give_up":
                deliveries.give_up(tx, row["id"], "no")
            else:
                deliveries.postpone(tx, row["id"], "later", 1)
            heads = tx.all("SELECT state, count(due_at) FROM outbox GROUP BY state, line")
            assert all(count == (state == "waiting") for state, count in heads)


def test_a_delivery_costs_the_same_behind_a_long_backlog(store):
    def instructions(tx, line):
        ticks = []
        tx._connection.set_progress_handler(lambda: ticks.append(1), 1)
        add(tx, line)
        add(tx, line)
        deliveries.due(tx, "hook", 1)
        deliveries.give_up(tx, deliveries.next_in(tx, "hook", line).id, "no")
        deliveries.remove(tx, deliveries.next_in(tx, "hook", line).id)
        tx._connection.set_progress_handler(None, 0)
        return len(ticks)

    with store.write() as tx:
        alone = instructions(tx, "first")
        for line in range(2000):
            add(tx, str(line))
        assert instructions(tx, "last") < 1.5 * alone
