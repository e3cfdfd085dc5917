"""The real Alertmanager, straight into the inbox."""

import shutil
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import requests
import yaml

from tests.inbox.sending import SECRET, channel, deliveries, input_of
from tests.stub import eventually, free_port

PROGRAM = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="This needs prometheus-alertmanager on PATH.")


@pytest.fixture(scope="module")
def settings():
    return {"inbox": [channel("alerts", scheme="alertmanager")]}


@pytest.fixture
def alertmanager(baize, tmp_path):
    hook = {"url": f"{baize.url}/v0/inbox/alerts", "http_config": {"authorization": {"credentials": SECRET}}}
    timing = {"group_wait": "1ms", "group_interval": "200ms", "repeat_interval": "300ms"}
    config = {
        "route": {"receiver": "baize", "group_by": ["alertname"], **timing},
        "receivers": [{"name": "baize", "webhook_configs": [hook]}],
    }
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(config))
    listen = f"127.0.0.1:{free_port()}"
    command = [PROGRAM, "--config.file=alertmanager.yml", "--storage.path=.", "--cluster.listen-address="]

    def is_ready():
        with suppress(requests.RequestException):
            return requests.get(f"http://{listen}/-/ready", timeout=5).ok

    with subprocess.Popen([*command, f"--web.listen-address={listen}"], cwd=tmp_path) as process:
        try:
            eventually(is_ready)
            yield lambda alert: requests.post(f"http://{listen}/api/v2/alerts", json=[alert], timeout=30)
        finally:
            process.kill()


def test_firing_and_resolving_each_start_one_run_and_repeats_none(baize, alertmanager):
    def accepted(number):
        return eventually(lambda: deliveries(baize, "alerts", outcome="accepted")[::-1][number - 1 :])[0]

    def now():
        return datetime.now(UTC).isoformat()

    alert = {
        "labels": {"alertname": "DiskFull", "instance": "db1"},
        "annotations": {"summary": "db1 is full"},
    }
    started = now()
    alertmanager(alert | {"startsAt": started}).raise_for_status()
    firing = accepted(1)
    assert eventually(lambda: deliveries(baize, "alerts", outcome="repeat"))[0]["run_id"] == firing["run_id"]
    alertmanager(alert | {"startsAt": started, "endsAt": now()}).raise_for_status()
    resolved = accepted(2)
    alertmanager(alert | {"startsAt": now()}).raise_for_status()
    again = accepted(3)

    assert [one["event"] for one in (firing, resolved, again)] == ["firing", "resolved", "firing"]
    assert resolved["title"] == "resolved DiskFull: db1 is full"
    assert '"instance":"db1"' in input_of(baize, firing)
    runs = [baize.wait(one["run_id"], "succeeded") for one in (firing, resolved, again)]
    assert len({run["conversation_id"] for run in runs}) == 1
    assert len(baize.get("/v0/runs")["items"]) == 3
