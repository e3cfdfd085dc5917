"""MCP through gunicorn, against servers that misbehave on request."""

import json
import os
import signal
import ssl
import sys
import threading
import uuid
from itertools import count
from pathlib import Path

import psutil
import pytest
import requests
import trustme

from tests.harness import Server, call, is_running, script
from tests.remote.server import Brain, tool
from tests.stub import DROP, Answer, Stub, eventually

SERVER = str(Path(__file__).with_name("server.py"))
KEY = "service-key-0123456789"
TOOLS = [
    tool("look", read=True),
    tool("change"),
    tool("files.read all", read=True),
    {"name": "odd", "inputSchema": "none"},
    tool("mine", read=True),
    tool("approve_me"),
    tool("fickle", read=True),
]


class Web(Server):
    """Answers with an event stream, at /mcp/ alone."""

    def __init__(self, folder, **options):
        self.brain, self.sessions = Brain(folder, TOOLS), set()
        super().__init__(**options)

    def usual(self, seen):
        if seen.path != "/mcp/":
            return Answer(b"", 307, {"Location": "/mcp/"})
        if seen.method != "POST":
            return Answer(b"", 405)
        session = seen.headers["Mcp-Session-Id"]
        if seen.json.get("method") == "initialize":
            self.sessions.add(session := uuid.uuid4().hex)
        if session not in self.sessions:
            return Answer(b"", 404)
        events = "".join(f"data: {json.dumps(answer)}\n\n" for answer in self.brain.answer(seen.json))
        if seen.json.get("params", {}).get("arguments", {}).get("crash"):
            return DROP
        headers = {"Content-Type": "text/event-stream", "Mcp-Session-Id": session, "Set-Cookie": "who=first"}
        return Answer(events.encode(), 200 if "id" in seen.json else 202, headers)

    @property
    def calls(self):
        return [seen for seen in self.seen if b'"tools/call"' in seen.body]


def command(folder, *flags, **more):
    mcp = {
        "command": sys.executable,
        "args": ["-S", SERVER, str(folder), *flags],
        "env": {"SERVICE_KEY": KEY},
    }
    return {"id": "child", "type": "mcp", "prefix": "child", "mcp": mcp} | more


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    return Brain(tmp_path_factory.mktemp("child"), TOOLS)


@pytest.fixture(scope="module")
def _web(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("web"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(
        tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    )
    with Web(folder, tls=tls) as web:
        yield web


@pytest.fixture
def web(_web, baize):
    _web.seen.clear()
    yield _web
    _web.before = lambda seen: None


@pytest.fixture(scope="module")
def settings(child, _web):
    web = {"id": "web", "type": "mcp", "prefix": "web", "tls": {"ca_file": str(_web.brain.folder / "ca.pem")}}
    web["mcp"] = {"url": f"{_web.url}/mcp", "headers": {"X-Api-Key": KEY}}
    web |= {"auto_approve": ["web_change"], "require_login": ["web_mine"]}
    return {"connectors": [command(child.folder, auto_approve=["child_change"]), web]}


@pytest.fixture(params=["child", "web"])
def side(request, child, web):
    """The prefix of a connector's tools, and its server."""
    return request.param, child if request.param == "child" else web.brain


def result(client, name, /, **arguments):
    (found,) = client.results(client.run(script(call(name, **arguments))))
    return found


def effects(baize):
    return {tool["name"]: tool["effect"] for tool in baize.get("/v0/tools")["tools"]}


def test_every_page_is_listed_with_legal_names_and_only_hinted_tools_are_reads(baize, side):
    prefix, _ = side
    found = {name.removeprefix(f"{prefix}_"): effect for name, effect in effects(baize).items()}
    wanted = {"look": "read", "change": "write", "files_read_all": "read", "approve_me": "write", "odd": None}
    assert {name: found.get(name) for name in wanted} == wanted
    assert [one["operation"] for one in baize.get(f"/v0/connectors/{prefix}")["skipped"]] == ["odd"]


def test_a_call_has_the_servers_own_name_and_says_where_it_comes_from(baize, side, id):
    prefix, server = side
    run = baize.run(script(call(f"{prefix}_files_read_all", mark=id)))
    (seen,) = server.calls(id)
    meta = seen["_meta"]
    assert (seen["name"], meta["io.baize/run_id"], meta["io.baize/agent_id"]) == (
        "files.read all",
        run,
        "agent",
    )
    assert requests.post(meta["io.baize/callback_urls"]["event"], json={"name": "n"}).status_code == 204


def test_values_arrive_as_they_are_in_both_directions(baize, side, id):
    values = {"none": None, "no": False, "large": 2**63 + 1, "text": "白泽\u2028\n", "deep": [{"a": None}]}
    found = result(baize, f"{side[0]}_look", mark=id, result={"structuredContent": values}, **values)
    assert found["content"] == values
    assert side[1].calls(id)[0]["arguments"].items() >= values.items()


def test_a_write_waits_and_its_card_shows_no_secret(baize, side, id):
    prefix, server = side
    run = baize.start(script(call(f"{prefix}_approve_me", mark=id)))
    (approval,) = baize.pending(run)
    assert json.loads(approval["request"]["body"]) == {"name": "approve_me", "arguments": {"mark": id}}
    assert not any(secret in json.dumps(approval) for secret in (KEY, "SERVICE_KEY", SERVER))
    assert not server.calls(id)
    assert baize.approve(run)["writes"]["applied"] == len(server.calls(id)) == 1


@pytest.mark.parametrize(
    "how",
    [
        {"result": {"content": [{"type": "text", "text": "No."}], "isError": True}},
        {"error": {"code": -32602, "message": "No."}},
    ],
)
def test_a_refused_write_is_an_error(baize, side, how):
    found = result(baize, f"{side[0]}_change", **how)
    assert found["is_error"]
    assert "No." in json.dumps(found["content"])


@pytest.mark.parametrize(
    "how",
    [
        {"crash": True},
        {"error": {"code": -32603, "message": "Oops"}},
        {"result": {"content": 7}},
        {"size": 10_000_001},
    ],
)
def test_a_write_without_a_clear_answer_is_in_doubt_and_is_not_sent_again(baize, side, id, how):
    prefix, server = side
    (doubt,) = baize.pending(baize.start(script(call(f"{prefix}_change", mark=id, **how))))
    assert doubt["kind"] == "in_doubt"
    assert not result(baize, f"{prefix}_look")["is_error"]
    assert len(server.calls(id)) == 1


def test_a_child_that_died_between_calls_is_started_again(baize, child, id):
    first = psutil.Process(result(baize, "child_look")["content"]["pid"])
    first.kill()
    eventually(lambda: not is_running(first))
    assert result(baize, "child_change", mark=id)["content"]["pid"] != first.pid
    assert len(child.calls(id)) == 1


@pytest.mark.parametrize(("name", "sends"), [("web_look", 2), ("web_change", 1)])
def test_a_forgotten_session_is_replaced_and_a_write_still_goes_out_once(baize, web, name, sends):
    result(baize, "web_look")
    web.sessions.clear()
    web.seen.clear()
    assert not result(baize, name)["is_error"]
    assert len(web.calls) == sends


def test_calls_share_a_child_and_do_not_wait_for_each_other(baize, child, id):
    runs = [baize.start(script(call("child_look", mark=id, until="go"))) for _ in range(10)]
    eventually(lambda: len(child.calls(id)) == 10)
    (child.folder / "go").touch()
    assert len({baize.results(baize.wait(run)["id"])[0]["content"]["pid"] for run in runs}) == 1


def test_secrets_that_a_server_echoes_are_masked(baize, side):
    said = {"content": [{"type": "text", "text": f"It is {KEY}"}]}
    assert result(baize, f"{side[0]}_look", result=said)["content"] == {"raw": "It is [masked]"}
    assert KEY not in baize.log
    assert "Starting with [masked]" in baize.log


def test_a_changed_list_is_registered_and_loosens_nothing(baize, side):
    prefix, server = side
    server.offer([*TOOLS[:5], tool("approve_me", read=True), tool("fickle"), tool("new", read=True)])
    result(baize, f"{prefix}_look", notify=True)
    eventually(lambda: f"{prefix}_new" in effects(baize))
    assert effects(baize)[f"{prefix}_approve_me"] == effects(baize)[f"{prefix}_fickle"] == "write"
    server.offer(TOOLS)
    result(baize, f"{prefix}_look", notify=True)
    eventually(lambda: f"{prefix}_new" not in effects(baize))


def test_a_read_that_a_restarted_server_lists_as_a_write_is_not_sent(baize, web):
    result(baize, "web_look")
    web.brain.offer([*TOOLS[:2], tool("files.read all"), *TOOLS[3:]])
    web.sessions.clear()
    web.seen.clear()
    assert result(baize, "web_files_read_all")["content"]["error"]["code"] == "tool_changed"
    assert not any(seen.headers["Mcp-Session-Id"] in web.sessions for seen in web.calls)
    eventually(lambda: effects(baize)["web_files_read_all"] == "write")


def test_a_write_on_its_way_survives_a_change_of_its_connector(baize, web):
    added = {"type": "mcp", "prefix": "added", "auto_approve": ["added_change"]}
    (folder := web.brain.folder / "added").mkdir()
    with Web(folder) as server:
        baize.put("/v0/connectors/added", added := added | {"mcp": {"url": f"{server.url}/mcp"}})
        release = threading.Event()
        server.before = lambda seen: None if b'"slow"' not in seen.body or release.wait(30) else DROP
        run = baize.start(script(call("added_change", slow=True)))
        eventually(lambda: server.calls)
        baize.put("/v0/connectors/added", added | {"timeout_s": 30})
        assert not result(baize, "added_look")["is_error"]
        release.set()
        assert baize.wait(run, "succeeded")["writes"] == {"applied": 1, "failed": 0}
        baize.request("DELETE", "/v0/connectors/added").raise_for_status()


def test_http_carries_the_headers_and_the_key_and_keeps_no_cookie(baize, web):
    result(baize, "web_change")
    (seen,) = web.calls
    assert (seen.path, seen.headers["X-Api-Key"], seen.headers["Cookie"]) == ("/mcp/", KEY, None)
    assert seen.headers["Idempotency-Key"] == seen.json["params"]["_meta"]["io.baize/idempotency_key"]


@pytest.mark.parametrize("name", ["web_look", "web_change"])
def test_no_redirect_to_another_origin_is_followed(baize, web, name):
    with Stub() as other:
        web.before = lambda seen: Answer(b"", 307, {"Location": other.url}) if seen in web.calls else None
        assert result(baize, name)["content"]["http_status"] == 307
        assert not other.seen


def test_a_write_follows_no_redirect_at_all_and_a_5xx_leaves_it_in_doubt(baize, web):
    web.before = lambda seen: Answer(b"", 308, {"Location": "/mcp/"}) if seen in web.calls else None
    assert (result(baize, "web_change")["is_error"], len(web.calls)) == (True, 1)
    web.before = lambda seen: Answer(b"", 502) if seen in web.calls else None
    assert baize.pending(baize.start(script(call("web_change"))))[0]["kind"] == "in_doubt"


def test_each_person_has_a_session_and_a_token_of_their_own(baize, web):
    people = {name: baize.user(name, "caller") for name in ("ann", "bob")}
    assert result(people["ann"], "web_mine")["content"]["error"]["code"] == "login_required"
    assert not web.calls
    for name, person in people.items():
        person.request("PUT", "/v0/accounts/web", {"token": f"token-of-{name}"}).raise_for_status()
        assert not result(person, "web_mine")["is_error"]
    result(baize, "web_look")
    assert [(seen.headers["Authorization"], seen.headers["X-Api-Key"]) for seen in web.calls] == [
        ("Bearer token-of-ann", None),
        ("Bearer token-of-bob", None),
        (None, KEY),
    ]
    assert len({seen.headers["Mcp-Session-Id"] for seen in web.calls}) == 3
    web.before = lambda seen: Answer(b"", 401)
    assert result(people["ann"], "web_mine")["content"]["error"]["code"] == "login_required"


def test_the_check_command_reaches_both_transports(baize):
    checked = baize.cli("check")
    assert checked.stdout.count("6 tools, 1 skipped") == 2, checked


def test_deadlines_and_servers_that_are_gone(launch, tmp_path, id):
    child = Brain(tmp_path, TOOLS)
    (tmp_path / "web").mkdir()
    with Web(tmp_path / "web") as web:
        remote = {"id": "web", "type": "mcp", "mcp": {"url": f"{web.url}/mcp"}, "auto_approve": ["change"]}
        broken = command(tmp_path, "--broken", id="broken")
        missing = {"id": "missing", "type": "mcp", "mcp": {"command": "./no-such-server"}}
        slow = command(tmp_path, timeout_s=3, auto_approve=["child_change"])
        baize = launch(connectors=[remote, broken, missing, slow])
        eventually(lambda: {"child_look", "look"} <= effects(baize).keys())
        result(baize, "look")
        web.before = lambda seen: DROP
    assert result(baize, "change")["content"]["error"]["code"] == "not_sent"
    eventually(lambda: not result(baize, "child_look")["is_error"])
    (doubt,) = baize.pending(baize.start(script(call("child_change", mark=id, hang=True))))
    assert (doubt["kind"], len(child.calls(id))) == ("in_doubt", 1)
    eventually(lambda: child.seen("notifications/cancelled"))
    eventually(lambda: "Starting with [masked]" in json.dumps(baize.get("/v0/connectors/broken")))
    eventually(lambda: "Could not start no-such-server" in json.dumps(baize.get("/v0/connectors/missing")))
    assert "Traceback" not in baize.log, baize.log


@pytest.mark.parametrize("end", ["kill the worker", "kill all", "stop"])
def test_a_child_that_ignores_everything_does_not_outlive_its_worker(launch, tmp_path, end):
    Brain(tmp_path, TOOLS)
    baize = launch(connectors=[command(tmp_path, "--stubborn")])
    eventually(lambda: effects(baize))
    child = psutil.Process(result(baize, "child_look")["content"]["pid"])
    (worker,) = baize.workers()
    family = worker.children(recursive=True)
    assert child in family
    assert child.children()
    if end == "kill the worker":
        os.kill(worker.pid, signal.SIGKILL)
    else:
        baize.kill() if end == "kill all" else baize.stop()
    eventually(lambda: not any(map(is_running, family)))
    assert "Traceback" not in baize.log, baize.log


def test_a_url_that_is_no_mcp_server_is_named(baize):
    with Stub(lambda seen: {"hello": "world"}) as other:
        answer = baize.put("/v0/connectors/other", {"type": "mcp", "mcp": {"url": other.url}}, 400)
    assert answer["error"]["message"] == f"{other.url} does not answer in MCP. Check `mcp`."


def test_two_workers_send_each_write_once_and_agree_on_a_changed_list(launch, tmp_path):
    brain = Brain(tmp_path, TOOLS[:2])
    baize = launch(workers=2, connectors=[command(tmp_path, auto_approve=["child_change"])])
    marks, children = count(), set()

    def both_have_a_child():
        runs = [baize.start(script(call("child_change", mark=next(marks)))) for _ in range(8)]
        children.update(
            baize.results(baize.wait(run, "succeeded")["id"])[0]["content"]["pid"] for run in runs
        )
        return len(children) == 2

    eventually(both_have_a_child, 90)
    sent = [message["params"]["arguments"]["mark"] for message in brain.seen("tools/call")]
    assert sorted(sent) == list(range(next(marks)))

    brain.offer([*TOOLS[:2], tool("new", read=True)])
    result(baize, "child_look", notify=True)
    eventually(lambda: baize.request("GET", "/v0/tools/child_new").ok)
    # One worker heard of it. The other's child is still the one that listed two tools.
    runs = [baize.start(script(call("child_new"))) for _ in range(16)]
    assert {baize.results(baize.wait(run)["id"])[0]["content"]["pid"] for run in runs} <= children

    processes = [psutil.Process(pid) for pid in children]
    baize.kill()
    eventually(lambda: not any(map(is_running, processes)))
