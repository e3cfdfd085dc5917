import copy
import json

import pytest

from tests.harness import Baize, call, script, usual_config
from tests.stub import Answer

SECRET = "the-connector-s3cret"
AUTH = {"mode": "static", "static": {"headers": {"X-Key": SECRET}}}


@pytest.fixture(scope="module")
def baize(tmp_path_factory, _model, _tickets):
    config, env = usual_config(_model, _tickets, workers=2), {"BAIZE_CONNECTOR_KEY": "from-the-environment"}
    with Baize(tmp_path_factory.mktemp("baize"), config, env=env) as server:
        yield server
        assert "Traceback" not in server.log, server.log


def headers(given):
    return {"auth": {"static": {"headers": given}}}


def test_every_worker_sees_a_change_at_once(baize, service):
    for key in ("first-key", "second-key"):
        service.put(auth={"static": {"headers": {"X-Key": key}}})
        service.seen.clear()
        for run in [baize.start(script(call(service.tool("get_ticket"), id=1))) for _ in range(12)]:
            baize.wait(run, "succeeded")
        assert [seen.headers["X-Key"] for seen in service.seen] == [key] * 12
    baize.request("DELETE", service.path, expect=204)
    for _ in range(6):
        assert service.read(expect=404)["error"]["code"] == "tool_not_found"


def test_a_reimport_shows_what_changed_and_keeps_edits(baize, service):
    assert len(service.put(spec_url=f"{service.url}/openapi.json")["catalog_diff"]["added"]) == 7
    baize.patch(f"/v0/tools/{service.tool('get_ticket')}", {"description": "Ours.", "require_approval": True})
    paths = service.spec["paths"]
    paths["/tickets/{id}"]["get"]["summary"] = "Theirs."
    paths["/ping"] = {"get": {"operationId": "ping"}}
    paths["/broken"] = {"get": {"operationId": "broken", "parameters": [{"$ref": "#/nowhere"}]}}
    del paths["/refunds"]
    again = baize.post(f"{service.path}/reimport")
    assert again["catalog_diff"] == {
        "added": [service.tool("ping")],
        "removed": [service.tool("refund")],
        "changed": [service.tool("get_ticket")],
        "exemptions_dropped": [],
    }
    assert [one["operation"] for one in again["skipped"]] == ["GET /broken"]
    tool = baize.get(f"/v0/tools/{service.tool('get_ticket')}")
    assert (tool["description"], tool["require_approval"]) == ("Ours.", True)


def test_a_description_behind_auth_resolves_its_neighbours(service):
    files = {
        "/api/main.json": {"openapi": "3.0.0", "paths": {"/a": {"$ref": "part.json"}}},
        "/api/part.json": {"get": {"operationId": "from_the_neighbour"}},
    }
    service.before = lambda seen: files[seen.path] if seen.headers["X-Key"] == SECRET else Answer({}, 401)
    assert "401" in service.put(400, spec=f"{service.url}/api/main.json")["error"]["message"]
    (tool,) = service.put(spec=f"{service.url}/api/main.json", auth=AUTH)["tools"]
    assert tool["name"] == service.tool("from_the_neighbour")


@pytest.mark.parametrize(
    ("change", "status", "code", "words"),
    [
        ({"spec_content": "<html>"}, 400, "invalid_spec", "HTML"),
        ({"prefix": ""}, 409, "tool_conflict", "prefix"),
        ({"auto_approve": ["refnd"]}, 400, "invalid_request", "no tool 'refnd'"),
        ({"timeout": 5}, 400, "invalid_request", "timeout"),
        ({"spec": "tests/tickets.yaml"}, 400, "invalid_request", "only the configuration file"),
        ({"tls": {"ca_file": "ca.pem"}}, 400, "invalid_request", "only the configuration file"),
        ({"type": "mcp", "spec": None, "mcp": {"command": "true"}}, 400, "invalid_request", "or a command"),
        (headers({"X": "${BAIZE_ADMIN_TOKEN}"}), 400, "invalid_request", "only variables"),
        (headers({"X": "${BAIZE_CONNECTOR_NO}"}), 400, "invalid_request", "not set"),
        (headers({"X": "a\r\nB: c"}), 400, "invalid_request", "line break"),
        (headers({"Other": "[masked]"}), 400, "invalid_request", "no stored secret"),
        ({"auth": {"schemes": {"key": {"token": "t"}}}}, 400, "invalid_request", "no such security scheme"),
    ],
)  # fmt: skip
def test_a_failed_put_changes_nothing(baize, service, change, status, code, words):
    service.put(auth=AUTH)
    before = baize.get(service.path), baize.get("/v0/tools"), baize.get("/v0/audit")
    error = service.put(status, **change)["error"]
    assert error["code"] == code
    assert words in error["message"]
    assert (baize.get(service.path), baize.get("/v0/tools"), baize.get("/v0/audit")) == before


def test_a_variable_for_connectors_is_read(service):
    service.put(auth={"static": {"headers": {"X-Key": "${BAIZE_CONNECTOR_KEY}"}}})
    service.read()
    assert service.seen[-1].headers["X-Key"] == "from-the-environment"


def test_secrets_are_in_no_reply_log_or_file(baize, service):
    reply = service.put(auth=AUTH, spec_url=f"{service.url}/openapi.json?key={SECRET}")
    service.read()
    shown = [reply, baize.get(service.path), baize.get("/v0/connectors"), baize.get("/v0/audit"), baize.log]
    assert SECRET not in json.dumps(shown)
    assert not any(SECRET.encode() in file.read_bytes() for file in (baize.folder / "data").glob("baize.db*"))


def test_a_key_in_the_path_of_a_url_is_hidden_and_kept(baize, service):
    service.before = lambda seen: service.spec
    shown = service.put(spec=f"{service.url}/s/0123456789abcdef0123456789abcdef/openapi.json")
    assert shown["spec"] == f"{service.url}/s/[masked]/openapi.json"
    baize.put(service.path, shown)
    assert service.seen[0].path == service.seen[1].path


@pytest.mark.parametrize("from_url", [False, True])
def test_what_get_returns_can_be_put_back(baize, service, from_url):
    source = {"spec_url": f"{service.url}/openapi.json?key=abc"} if from_url else {}
    service.put(auth=AUTH, tools={service.tool("refund"): {"enabled": False}}, **source)
    shown = baize.get(service.path)
    baize.put(service.path, shown | {"timeout_s": 5})
    assert baize.get(service.path) == shown | {"timeout_s": 5}
    service.read()
    assert service.seen[-1].headers["X-Key"] == SECRET
    assert all(seen.query == {"key": ["abc"]} for seen in service.seen[:-1])


@pytest.mark.parametrize("way", ["base_url", "spec", "server", "callback"])
def test_a_stored_secret_does_not_move_to_another_origin(baize, service, stranger, way):
    service.put(auth=AUTH)
    stranger.usual = lambda seen: service.spec
    change = {
        "base_url": {"base_url": stranger.url},
        "spec": {"base_url": stranger.url, "spec_content": None, "spec": f"{stranger.url}/openapi.json"},
        "server": {"base_url": None, "spec_content": service.spec | {"servers": [{"url": stranger.url}]}},
        "callback": {"execution_callback_url": stranger.url},
    }[way]
    assert (
        "Enter it again" in baize.put(service.path, baize.get(service.path) | change, 400)["error"]["message"]
    )
    assert not stranger.seen


def test_a_description_cannot_move_the_credentials(baize, service, stranger):
    service.put(auth=AUTH, base_url=None, spec=f"{service.url}/openapi.json")
    service.spec["servers"] = [{"url": stranger.url}]
    assert stranger.url in baize.post(f"{service.path}/reimport", expect=400)["error"]["message"]
    assert not service.read()["is_error"]
    assert not stranger.seen


def test_a_connector_can_be_disabled_while_it_is_down(baize, service):
    service.put(spec=f"{service.url}/openapi.json")
    service.before = lambda seen: Answer({}, 503)
    assert not any(tool["enabled"] for tool in baize.patch(service.path, {"enabled": False})["tools"])
    (result,) = baize.results(baize.run(script(call(service.tool("get_ticket"), id=1))))
    assert result["content"]["error"]["code"] == "unknown_tool"
    assert all(tool["enabled"] for tool in baize.patch(service.path, {"enabled": True})["tools"])


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE"])
def test_a_declared_connector_belongs_to_the_file(baize, service, method):
    body = service.settings() if method == "PUT" else {}
    refusal = baize.request(method, "/v0/connectors/tickets", body, expect=409).json()
    assert "configuration file" in refusal["error"]["message"]
    assert baize.get("/v0/connectors/tickets")["in_file"]


def test_an_import_points_out_admin_and_secret_bearing_operations(service):
    spec = copy.deepcopy(service.spec)
    spec["paths"] |= {
        "/admin/users": {"get": {"operationId": "a"}},
        "/x": {"get": {"operationId": "listApiKeys"}},
    }
    warnings = {one["code"]: one["tools"] for one in service.put(spec_content=spec)["warnings"]}
    assert warnings.keys() == {"admin", "secrets"}
    assert warnings["admin"] == [service.tool("a")]


def test_tools_are_searched_and_paged(baize):
    assert baize.get("/v0/tools", q="Refund")["tools"][0]["name"] == "refund"
    assert baize.get("/v0/tools", q="remove tickets")["tools"][0]["name"] == "delete_ticket"
    assert baize.get("/v0/tools", q="zebra")["tools"] == []
    first = baize.get("/v0/tools", limit=4)
    rest = baize.get("/v0/tools", limit=4, cursor=first["next_cursor"])
    assert first["tools"] + rest["tools"] == baize.get("/v0/tools")["tools"]
    assert rest["next_cursor"] is None


def test_only_a_free_read_can_be_tried(service):
    deny = {"tools": [service.tool("get_ticket")], "when": {"id": 2}, "action": "deny"}
    service.put(
        require_approval=[service.tool("list_tickets")], auto_approve=[service.tool("refund")], rules=[deny]
    )
    service.read("refund", 403, amount=1)
    service.read("list_tickets", 403)
    service.read("get_ticket", 403, id=2)
    service.read("get_ticket", 400, id="seven")
    assert not service.seen


def test_only_an_admin_configures(baize, service):
    operator = baize.user("olga", "operator")
    operator.put(service.path, service.settings(), 403)
    operator.patch("/v0/tools/refund", {"require_approval": False}, 403)
    operator.post("/v0/tools/list_tickets/try", {}, 403)
    operator.request("GET", "/v0/connectors/tickets", expect=403)


@pytest.mark.parametrize("empty", [None, ""])
def test_a_field_that_is_sent_empty_is_an_absent_one(service, empty):
    unused = dict.fromkeys(("type", "spec", "spec_url", "execution_callback_url", "require_approval"), empty)
    parts = {
        "auth": {"mode": empty, "static": None},
        "tls": {"ca_file": empty},
        "mcp": {"url": empty, "args": []},
    }
    answer = service.put(**unused, **parts, spec_content=service.spec, base_url=f" {service.url}\n")
    assert (answer["tool_count"], answer["base_url"]) == (7, service.url)


def test_connectors_are_paged(baize, service):
    service.put()
    first = baize.get("/v0/connectors", limit=1)
    rest = baize.get("/v0/connectors", cursor=first["next_cursor"])
    assert (len(first["connectors"]), rest["next_cursor"]) == (1, None)
    assert first["connectors"] + rest["connectors"] == baize.get("/v0/connectors")["connectors"]


def test_a_secret_in_a_descriptions_url_is_not_kept_or_shown_with_its_neighbours(baize, service):
    key, item = "k3y" + "x" * 24, {"get": {"operationId": "there"}}
    service.spec["paths"] |= {"/there": {"$ref": "parts/there.json"}, "/gone": {"$ref": "gone.json"}}
    files = {
        f"/{key}/api.json": service.spec,
        f"/{key}/parts/there.json": item,
        f"/{key}/page": Answer(b"<p>"),
    }
    service.before = lambda seen: files.get(seen.path)
    answer = service.put(spec_url=f"{service.url}/{key}/api.json")
    assert (answer["tool_count"], len(answer["skipped"])) == (8, 1)
    item["get"]["operationId"] = "renamed"
    assert baize.post(f"{service.path}/reimport")["catalog_diff"]["added"] == [service.tool("renamed")]
    shown = str(answer) + str(service.put(400, spec_url=f"{service.url}/{key}/page"))
    assert key not in shown
    assert not [
        file for file in (baize.folder / "data").glob("baize.db*") if key.encode() in file.read_bytes()
    ]
