"""Plugins and the execution callback, by what the other side receives."""

import json
import os
import re
import subprocess
import sys

import pytest
import requests
from standardwebhooks import Webhook

from baize.access.vault import Vault
from baize.connectors.callback_urls import CallbackUrls
from tests.harness import ROOT, Server, call, script
from tests.stub import DROP, Answer, eventually, free_port, new_secret

SECRET, KEY = new_secret(), "plugin-key-0123456789"
OPEN = {"type": "object", "additionalProperties": True}
TOOLS = [
    {"name": "deploy", "description": "Deploys.", "input_schema": OPEN},
    {"name": "note", "input_schema": OPEN},
    {"name": "jobs/look up", "input_schema": OPEN, "annotations": {"read_only": True}},
    {"name": "broken", "input_schema": {"type": "array"}},
]


class Plugin(Server):
    def usual(self, seen):
        return {"tools": TOOLS} if seen.method == "GET" else {"content": {"done": True}}

    @property
    def calls(self):
        return [seen for seen in self.seen if seen.method == "POST"]


@pytest.fixture(scope="module")
def _plugin():
    with Plugin() as plugin:
        yield plugin


@pytest.fixture
def plugin(_plugin, baize):
    _plugin.seen.clear()
    _plugin.before = lambda seen: None
    return _plugin


@pytest.fixture(scope="module")
def settings(_plugin):
    auth = {"static": {"headers": {"X-Api-Key": KEY}}}
    common = {"auth": auth, "signing_secret": SECRET}
    ops = {"id": "ops", "type": "http", "base_url": f"{_plugin.url}/ops/", "follow_ups": True}
    relay = {"id": "relay", "spec": str(ROOT / "tests" / "tickets.yaml")}
    relay["execution_callback_url"] = f"{_plugin.url}/execute?code=function-key-0123456789"
    return {"connectors": [ops | common | {"auto_approve": ["note"]}, relay | common]}


def report(url, expect=204, **body):
    response = requests.post(url, json={"name": "progress"} | body, timeout=30)
    assert response.status_code == expect, response.text
    return response


def reported(client, plugin):
    """A run that has ended, and the callback URL that its call was given."""
    run = client.run(script(call("note")))
    return run, plugin.calls[-1].json["context"]["callback_urls"]["event"]


def follow(baize, run, url, text="Tell them.", key="k"):
    report(url, follow_up=text, idempotency_key=key)
    return baize.events(run, "plugin.callback")[-1]["follow_up_run_id"]


def test_a_read_runs_at_once_under_the_plugins_own_name(baize, plugin):
    run = baize.run(script(call("jobs_look_up", q="é")))
    (seen,) = plugin.calls
    assert (seen.target, seen.json["arguments"]) == ("/ops/v0/tools/jobs%2Flook%20up/invoke", {"q": "é"})
    assert baize.results(run)[0]["content"] == {"done": True}


def test_the_approver_sees_the_frozen_request_and_the_rest_is_added_at_the_send(baize, plugin):
    run = baize.run(script(call("deploy", build=7)), "waiting_human")
    (approval,) = baize.pending(run)
    assert json.loads(approval["request"]["body"]) == {"arguments": {"build": 7}}
    assert not plugin.calls
    baize.approve(run)
    (seen,) = plugin.calls
    body = Webhook(SECRET).verify(seen.body, dict(seen.headers))
    context, headers = body["context"], seen.headers
    assert (body["arguments"], context["run_id"], context["agent_id"]) == ({"build": 7}, run, "agent")
    assert context["idempotency_key"] == headers["Idempotency-Key"] == headers["webhook-id"]
    assert (headers["X-Baize-Protocol"], headers["X-Baize-Run-Id"], headers["X-Api-Key"]) == ("v0", run, KEY)
    record = json.dumps([approval, baize.events(run)])
    assert not any(secret in record for secret in (KEY, "token=", headers["webhook-signature"]))


def test_the_execution_callback_gets_every_call_of_its_connector(baize, plugin):
    run = baize.run(script(call("get_ticket", id=3), call("update_ticket", id=3, status="closed")), None)
    assert "function-key" not in json.dumps(baize.pending(run))
    baize.approve(run)
    assert {seen.target for seen in plugin.calls} == {"/execute?code=function-key-0123456789"}
    (seen,) = [seen for seen in plugin.calls if seen.json["tool"] == "update_ticket"]
    body = Webhook(SECRET).verify(seen.body, dict(seen.headers))
    url = body.pop("callback_urls")["event"]
    assert body == {
        "tool": "update_ticket",
        "arguments": {"id": 3, "status": "closed"},
        "run_id": run,
        "agent_id": "agent",
        "idempotency_key": seen.headers["Idempotency-Key"],
    }
    report(url)
    assert "follow_ups: true" in report(url, 403, follow_up="Go on.", idempotency_key="k").text


@pytest.mark.parametrize(
    ("answer", "content", "is_error"),
    [
        (Answer(b"", 204), {}, False),
        (Answer({}), {}, False),
        ({"content": [1], "is_error": False, "error": None}, {"data": [1]}, False),
        ({"content": {"why": "busy"}, "is_error": True}, {"why": "busy"}, True),
        (
            {"error": {"code": "busy", "retryable": True}},
            {"error": {"code": "busy", "retryable": True}},
            True,
        ),
        (Answer({"error": "no"}, 422), {"error": {"message": "no"}, "http_status": 422}, True),
        (Answer({"detail": "no"}, 404), {"detail": "no", "http_status": 404}, True),
        (Answer(b"", 307, {"Location": "/elsewhere"}), {"http_status": 307}, True),
    ],
)
def test_an_answer_that_is_clear_settles_a_write(baize, plugin, answer, content, is_error):
    plugin.before = lambda seen: answer
    (result,) = baize.results(baize.run(script(call("note"))))
    assert (result["content"], result["is_error"], len(plugin.calls)) == (content, is_error, 1)


@pytest.mark.parametrize(
    "answer",
    [
        Answer(b"<html>Sign in</html>"),
        Answer(b'{"content": {"a"'),
        Answer(b"null"),
        Answer([]),
        {"success": False},
        {"content": {}, "is_error": "false"},
        {"content": "x" * 5_000_001},
        Answer({"error": {"code": "crash"}}, 500),
        DROP,
    ],
    ids=range(9),
)
def test_any_other_answer_leaves_a_write_in_doubt(baize, plugin, answer):
    plugin.before = lambda seen: answer
    run = baize.start(script(call("note")))
    (doubt,) = baize.pending(run)
    assert (doubt["kind"], len(plugin.calls)) == ("in_doubt", 1)
    plugin.before = lambda seen: None
    baize.decide(doubt, "resend")
    baize.wait(run, "succeeded")
    assert len({seen.json["context"]["idempotency_key"] for seen in plugin.calls}) == 1


def test_a_plugin_that_echoes_its_call_leaks_neither_key_nor_callback_url(baize, plugin):
    plugin.before = lambda seen: {"content": {"got": seen.json, "as": seen.headers["X-Api-Key"]}}
    run, url = reported(baize, plugin)
    assert not any(secret in json.dumps(baize.events(run)) for secret in (KEY, url[-64:]))


def test_a_report_becomes_a_masked_event(baize, plugin):
    run, url = reported(baize, plugin)
    report(url, type="job", payload={"percent": 50, "password": "hunter22", "as": KEY})
    payload = {"percent": 50, "password": "[masked]", "as": "[masked]"}
    assert baize.events(run, "plugin.callback") == [
        {"name": "progress", "type": "job", "payload": payload, "connector_id": "ops"}
    ]


def test_a_callback_url_holds_for_its_run_its_connector_and_an_hour(baize, plugin):
    (run, url), (other, _) = reported(baize, plugin), reported(baize, plugin)
    urls = CallbackUrls(Vault(baize.folder / "data", None), baize.url)
    now = int(url.split(".")[-2]) - 3600
    report(urls.issue(run, "ops", now - 3000)["event"])
    assert "expired" in report(urls.issue(run, "ops", now - 3601)["event"], 401).text
    later = url.replace(str(now + 3600), str(now + 9000))
    for wrong in (url.replace(run, other), url.replace("=ops", "=relay"), later, url[:-1], url.split("?")[0]):
        report(wrong, 401)
    assert (len(baize.events(run, "plugin.callback")), baize.events(other, "plugin.callback")) == (1, [])


def test_reports_are_bounded_in_form_size_and_number(baize, plugin):
    run, url = reported(baize, plugin)
    report(url, 400, name="")
    report(url, 400, follow_up="Without a key.")
    report(url, 413, payload="x" * 65536)
    report(url, payload="x" * 65000)
    with requests.Session() as session:
        statuses = [session.post(url, json={"name": "tick"}).status_code for _ in range(500)]
    assert statuses == [204] * 499 + [429]
    baize.wait(follow(baize, run, url), "succeeded")


def test_a_follow_up_is_one_run_of_the_same_person_and_conversation(baize, plugin):
    ann = baize.user("ann", "caller")
    run, url = reported(ann, plugin)
    child = ann.wait(follow(baize, run, url), "succeeded")
    assert child["conversation_id"] == ann.wait(run)["conversation_id"]
    assert child["input"] == "[Follow-up from the service ops, not from a person]\nTell them."
    report(url, follow_up="Tell them.", idempotency_key="k")
    assert "idempotency_conflict" in report(url, 409, follow_up="Another.", idempotency_key="k").text
    assert len(ann.get("/v0/runs")["items"]) == 2
    assert len(baize.events(run, "plugin.callback")) == 1


def test_follow_ups_have_no_exemptions_and_end_three_deep(baize, plugin):
    run, url = reported(baize, plugin)
    for _ in range(3):
        run = follow(baize, run, url, script(call("note")))
        baize.approve(run)
        url = plugin.calls[-1].json["context"]["callback_urls"]["event"]
    assert "3 deep" in report(url, 409, follow_up="More.", idempotency_key="k").text


def test_follow_ups_wait_in_line_and_a_run_takes_five(baize, plugin):
    run = baize.run(script(call("note"), call("deploy")), "waiting_human")
    url = plugin.calls[0].json["context"]["callback_urls"]["event"]
    children = [follow(baize, run, url, key=str(key)) for key in range(5)]
    assert "5 follow-ups" in report(url, 409, follow_up="More.", idempotency_key="6").text
    assert {baize.get(f"/v0/runs/{child}")["status"] for child in children} == {"queued"}
    baize.approve(run)
    baize.wait(children[-1], "succeeded")


def test_a_cancelled_run_takes_no_follow_up(baize, plugin):
    run = baize.run(script(call("note"), call("deploy")), "waiting_human")
    baize.post(f"/v0/runs/{run}/cancel")
    url = plugin.calls[0].json["context"]["callback_urls"]["event"]
    assert "not_active" in report(url, 409, follow_up="Go on.", idempotency_key="k").text


def test_the_plugin_in_the_docs_works_as_printed(launch, tmp_path):
    text = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)[1]
    (tmp_path / "plugin.py").write_text(text)
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "flask", "--app", "plugin", "run", "--port", str(port)]

    def refuses_strangers():
        try:
            return requests.get(f"{url}/v0/tools", timeout=5).status_code == 401
        except requests.ConnectionError:
            return False

    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"SIGNING_SECRET": SECRET}) as receiver:
        try:
            eventually(refuses_strangers)
            baize = launch(
                connectors=[{"id": "ops", "type": "http", "base_url": url, "signing_secret": SECRET}]
            )
            run = baize.start(script(call("restart", service="mail")))
            baize.approve(run)
        finally:
            receiver.terminate()
    assert baize.results(run)[0]["content"] == {"restarted": "mail"}
    assert [event["name"] for event in baize.events(run, "plugin.callback")] == ["restarting"]
