from contextlib import closing
from itertools import count

import pytest

from baize.access.vault import Vault
from baize.connectors.check import reach
from baize.connectors.line import Host
from baize.connectors.settings import DeclaredConnector
from baize.store.database import Store
from tests.gitea import gitea  # noqa: F401
from tests.harness import ROOT, Server, Tickets

NUMBERS = count(1)


class Service(Tickets):
    """A ticket service of a test's own, behind a connector whose tools start with `prefix`."""

    def __init__(self, baize, **options):
        super().__init__(**options)
        self.baize, self.id = baize, f"c{next(NUMBERS)}"
        self.path = f"/v0/connectors/{self.id}"

    def tool(self, name):
        return f"{self.id}_{name}"

    def settings(self, **more):
        source = {} if more.keys() & {"spec", "spec_url"} else {"spec_content": self.spec}
        return source | {"base_url": self.url, "prefix": f"{self.id}_"} | more

    def put(self, expect=200, **more):
        return self.baize.put(self.path, self.settings(**more), expect)

    def read(self, name="get_ticket", expect=200, **arguments):
        arguments = arguments or ({"id": 1} if name == "get_ticket" else {})
        return self.baize.post(f"/v0/tools/{self.tool(name)}/try", {"arguments": arguments}, expect)


@pytest.fixture
def service(baize):
    with Service(baize) as service:
        yield service
        baize.request("DELETE", service.path)


@pytest.fixture
def stranger():
    """Another origin."""
    with Server() as stranger:
        stranger.usual = lambda seen: {}
        yield stranger


@pytest.fixture
def check(tmp_path, tickets):
    with closing(Store(tmp_path / "baize.db")) as store:
        host = Host(store, Vault(tmp_path, "key"), "", tmp_path, {})
        usual = {"id": "tickets", "spec": ROOT / "tests" / "tickets.yaml", "base_url": tickets.url}
        yield lambda **more: reach(host, DeclaredConnector.model_validate(usual | more))
        assert not any(store.value(f"SELECT count(*) FROM {t}") for t in ("connectors", "tools", "audit"))
        assert not tickets.writes()
