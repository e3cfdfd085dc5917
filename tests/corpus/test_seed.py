import threading

import pytest
import requests
from playwright.sync_api import expect
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from baize.demo import model, tickets
from baize.demo.seed import seed
from tests.browser import look
from tests.corpus.cases import EVAL
from tests.harness import Baize

AUTHORIZATION = {"Authorization": f"Bearer {tickets.TOKEN}"}


@pytest.fixture(scope="module")
def samples():
    both = DispatcherMiddleware(tickets.create_app(), {"/model": model.create_app(pause_s=0)})
    server = make_server("127.0.0.1", 0, both, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture(scope="module")
def demo(samples, tmp_path_factory):
    connector = {"id": "tickets", "type": "openapi", "spec": f"{samples}/openapi.json", "base_url": samples}
    config = {
        "model": {"base_url": f"{samples}/model/v1", "name": model.NAME},
        "agents": [{"id": "ticket-agent"}],
        "connectors": [connector | {"auth": {"mode": "static", "static": {"headers": AUTHORIZATION}}}],
    }
    with Baize(tmp_path_factory.mktemp("demo"), config) as baize:
        seed(baize.url, baize.token)
        yield baize


def test_the_demo_starts_with_good_and_bad_cases_and_nothing_pending(demo, samples):
    assert [(case["outcome"], *case["codes"]) for case in demo.get(f"{EVAL}/cases")["items"]] == [
        ("pass",),
        ("fail", "PAR"),
        ("fail", "NO_ACTION", "FORBID"),
        ("fail", "NO_ACTION"),
        ("pass",),
        ("pass",),
        ("draft",),
    ]
    assert demo.get(f"{EVAL}/calibration-summary")["agreement_rate"] == 2 / 3
    assert demo.get("/v0/hitl/pending")["count"] == 0
    sent = requests.get(f"{samples}/_requests", headers=AUTHORIZATION, timeout=60).json()["requests"]
    written = sorted(request["path"] for request in sent if request["method"] != "GET")
    assert written == ["/tickets/3", "/tickets/4", "/tickets/7"]


def test_its_pages_can_be_tried_at_once(demo, signed_in):
    page = signed_in(demo, "/ui/evaluation")
    look(page, "corpus-demo")
    page.get_by_role("link", name="Remote access sessions").click()
    expect(page.locator("#call-2 .finding").last).to_contain_text("create_ticket (call 2) was attempted")
    look(page, "corpus-demo-case")
