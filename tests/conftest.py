import os
from contextlib import ExitStack
from itertools import count

import pytest

from tests.harness import Baize, Model, Tickets, usual_config

pytest_plugins = ["tests.browser"]
IDS = count(1000)

# A 135M model takes a minute to install and convert, so these run only when one is named.
collect_ignore = [] if "BAIZE_TEST_LLAMA_URL" in os.environ else ["model/test_llama.py"]


@pytest.fixture(scope="session")
def _model():
    with Model() as model:
        yield model


@pytest.fixture(scope="session")
def _tickets():
    with Tickets() as tickets:
        yield tickets


def _fresh(server):
    server.seen.clear()
    yield server
    server.before = lambda seen: None


@pytest.fixture
def model(_model):
    yield from _fresh(_model)


@pytest.fixture
def tickets(_tickets):
    yield from _fresh(_tickets)


@pytest.fixture
def id():
    """A ticket that no other test uses."""
    return next(IDS)


@pytest.fixture(scope="module")
def settings():
    """Override this in a module to add to the configuration of its `baize`; see `usual_config`."""
    return {}


@pytest.fixture(scope="module")
def baize(tmp_path_factory, _model, _tickets, settings):
    """One server for the whole module."""
    with Baize(tmp_path_factory.mktemp("baize"), usual_config(_model, _tickets, **settings)) as server:
        yield server
        assert "Traceback" not in server.log, server.log


@pytest.fixture
def launch(tmp_path_factory, model, tickets):
    """Starts a server for this test alone."""
    with ExitStack() as servers:

        def start(plain=False, env=None, **settings):
            config = usual_config(model, tickets, **settings)
            return servers.enter_context(
                Baize(tmp_path_factory.mktemp("baize"), config, plain=plain, env=env)
            )

        yield start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every counterpart, so there a skipped test is a failure."""
    report = yield
    if report.skipped and os.environ.get("BAIZE_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
