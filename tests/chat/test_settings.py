import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from baize import config
from baize.errors import Invalid
from tests.harness import ROOT

HOOK = {"id": "a", "url": "https://example.com/", "secret": "whsec_c2VjcmV0"}
ADAPTER = {"id": "a", "agent_id": "agent", "secret": "s", "outbound_url": "https://example.com/"}
SLACK = {"agent_id": "agent", "bot_token": "xoxb-1", "signing_secret": "s"}
BUILD = """
import contextlib, pathlib, sys
from baize import config, service
parts = service.build(config.load(pathlib.Path(sys.argv[1])), contextlib.ExitStack())
parts.chat.check(parts.agents)
print("slack_sdk" in sys.modules)
"""


def written(folder, settings):
    usual = {"model": {"base_url": "http://127.0.0.1:1/v1", "name": "m"}, "agents": [{"id": "agent"}]}
    (path := folder / "baize.yaml").write_text(yaml.safe_dump(usual | settings))
    return path


def build(path, prelude=""):
    return subprocess.run([sys.executable, "-c", prelude + BUILD, path], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"webhooks": [HOOK | {"secret": "not base64!"}]}, "webhooks.0.secret: must be whsec_"),
        ({"webhooks": [HOOK | {"url": "example.com"}]}, "webhooks.0.url: write a URL"),
        ({"webhooks": [HOOK | {"events": ["run.end"]}]}, "'run.end' matches no event"),
        ({"webhooks": [HOOK, HOOK]}, "used twice"),
        ({"chat": [ADAPTER | {"secret": " "}]}, "chat.0.secret"),
        ({"chat": [ADAPTER | {"id": "Slack"}]}, "kept for the Slack app"),
        ({"slack": SLACK | {"bot_token": "xapp-1"}}, "starts with xoxb-"),
        ({"slack": SLACK | {"approvals_channel": "#ops"}}, "the channel's ID"),
    ],
)
def test_a_setting_that_could_not_work_stops_the_start(tmp_path, settings, message):
    with pytest.raises(Invalid, match=message):
        config.load(written(tmp_path, settings))


def test_the_sdk_is_imported_only_for_slack(tmp_path):
    assert build(written(tmp_path, {"chat": [ADAPTER], "webhooks": [HOOK]})).stdout == "False\n"


def test_slack_without_its_extra_says_what_to_install(tmp_path):
    hidden = "import sys; sys.modules['slack_sdk'] = None"
    assert 'pip install "baize-runtime[slack]"' in build(written(tmp_path, {"slack": SLACK}), hidden).stderr


def test_a_messenger_needs_an_agent_that_exists(tmp_path):
    assert "chat.a.agent_id" in build(written(tmp_path, {"chat": [ADAPTER | {"agent_id": "b"}]})).stderr


def test_the_manifest_names_routes_that_exist_and_nothing_runs_unconfigured(baize):
    settings = yaml.safe_load((ROOT / "docs" / "slack-manifest.yaml").read_text())["settings"]
    for feature in ("event_subscriptions", "interactivity"):
        answer = baize.post(urlsplit(settings[feature]["request_url"]).path, expect=404)
        assert answer["error"]["code"] == "channel_not_found"
    assert not (baize.folder / "data" / "outbox.lock").exists()
