import csv
import io
import json
import re

import pytest
import requests

from baize.access.vault import Vault
from baize.errors import Unavailable
from tests.harness import ADMIN_TOKEN, Baize, Client, close_ticket, usual_config


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {ADMIN_TOKEN}", "Bearer é"])
def test_nothing_works_without_a_valid_token(baize, header):
    response = requests.get(f"{baize.url}/v0/runs", headers={"Authorization": header}, timeout=30)
    assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")


def test_a_caller_sees_only_their_own_work(baize, id):
    ann, bo, viewer = baize.user("ann", "caller"), baize.user("bo", "caller"), baize.user("vi", "viewer")
    run = ann.wait(ann.start(close_ticket(id)), "waiting_human")
    assert ann.get("/v0/me") == {"name": "ann", "role": "caller"}
    for reader, sees in ((ann, 1), (bo, 0), (viewer, 1)):
        lists = reader.get("/v0/runs")["items"], reader.get("/v0/conversations")["items"]
        assert [*map(len, lists), reader.get("/v0/hitl/pending")["count"]] == [sees] * 3
    for path in ("", "/events", "/stream", "/approvals"):
        bo.request("GET", f"/v0/runs/{run['id']}{path}", expect=404)
    bo.request("GET", f"/v0/conversations/{run['conversation_id']}/messages", expect=404)
    bo.post(f"/v0/runs/{run['id']}/cancel", expect=404)
    bo.post("/v0/runs", {"agent_id": "agent", "input": "x", "conversation_id": run["conversation_id"]}, 403)
    bo.post("/v0/runs", {"agent_id": "agent", "input": "x", "conversation_id": "ch_taken"}, 403)
    for client in (ann, viewer):
        client.post(f"/v0/runs/{run['id']}/resume", {"decision": "approve"}, 403)
    viewer.post(f"/v0/runs/{run['id']}/cancel", expect=403)
    ann.post(f"/v0/runs/{run['id']}/cancel")


def test_tokens_are_stored_hashed_and_can_be_revoked(baize):
    baize.put("/v0/users/Cy", {"role": "operator"})
    issued = baize.post("/v0/users/cy/tokens", {"label": "ci"}, 201)
    cy = Client(baize.url, issued["token"])
    assert cy.get("/v0/me")["name"] == "cy"
    stored = b"".join(file.read_bytes() for file in (baize.folder / "data").glob("baize.db*"))
    assert issued["token"].encode() not in stored
    assert ADMIN_TOKEN.encode() not in stored
    baize.request("DELETE", f"/v0/users/cy/tokens/{issued['id']}", expect=204)
    cy.request("GET", "/v0/me", expect=401)


def test_a_sign_in_link_is_no_bearer_token(baize):
    token = baize.post("/v0/users/admin/links", expect=201)["url"].rpartition("=")[2]
    Client(baize.url, token).request("GET", "/v0/me", expect=401)


def test_the_last_admin_stays(baize):
    baize.put("/v0/users/admin", {"role": "viewer"}, 409)
    baize.request("DELETE", "/v0/users/admin", expect=409)


def test_the_command_line_manages_users_of_a_running_service(baize):
    assert "/ui/sign-in?token=" in baize.cli("user", "add", "dee", "--role", "Viewer").stdout
    latin = baize.cli("user", "token", "dee", "--label", "caf\udce9")
    assert (latin.returncode, latin.stdout, latin.stderr[-10:]) == (2, "", "to UTF-8.\n")
    dee = Client(baize.url, baize.cli("user", "token", "dee").stdout.strip())
    baize.cli("user", "role", "dee", "caller")
    assert dee.get("/v0/me") == {"name": "dee", "role": "caller"}
    assert "dee\tcaller" in baize.cli("user", "list").stdout
    baize.cli("user", "remove", "dee")
    dee.request("GET", "/v0/me", expect=401)
    assert baize.cli("user", "token", "dee").stderr == "Error: There is no user 'dee'.\n"


def test_a_first_start_without_a_token_prints_one_link_and_a_changed_token_replaces_the_old(launch):
    server = launch(env={"BAIZE_ADMIN_TOKEN": ""}, workers=2)
    server.request("GET", "/v0/me", expect=401)
    for token in ("first-token", "second-token"):
        server.env["BAIZE_ADMIN_TOKEN"] = server.token = token
        assert server.restart().get("/v0/me")["role"] == "admin"
    Client(server.url, "first-token").request("GET", "/v0/me", expect=401)
    assert len(re.findall(r"/ui/sign-in\?token=", server.log)) == 1


def test_a_new_user_inherits_nothing_from_a_removed_one_of_that_name(baize, id):
    key, body = {"Idempotency-Key": "first"}, {"agent_id": "agent", "input": close_ticket(id)}
    old = baize.user("kim", "caller").request("POST", "/v0/runs", body, headers=key).json()
    baize.wait(old["run_id"], "waiting_human")
    baize.request("DELETE", "/v0/users/kim", expect=204)
    kim = baize.user("kim", "caller")
    assert kim.get("/v0/runs")["items"] == kim.get("/v0/conversations")["items"] == []
    assert kim.get("/v0/hitl/pending")["count"] == 0
    kim.request("GET", f"/v0/runs/{old['run_id']}", expect=404)
    kim.post("/v0/runs", body | {"conversation_id": old["conversation_id"]}, 403)
    assert kim.request("POST", "/v0/runs", body, headers=key).json()["run_id"] != old["run_id"]
    assert baize.wait(old["run_id"], "waiting_human")["user"] == "kim (removed)"


def test_the_audit_trail_is_searched_and_exported(baize, id):
    eve = baize.user("eve", "operator")
    eve.decide(baize.pending(baize.start(close_ticket(id)))[0], comment='工单, "ok"')
    baize.put("/v0/agents/other", {"system": "s"})
    for query in ({"actor": "EVE"}, {"resource": f"/tickets/{id}"}, {"tool": "update_ticket"}):
        (entry,) = baize.get("/v0/audit", **query)["items"]
        assert (entry["actor"], entry["action"]) == ("eve", "approval.approve")
    lines = baize.request("GET", "/v0/audit/export").content.splitlines()
    assert {"user.added", "token.issued", "agent.added"} <= {json.loads(line)["action"] for line in lines}
    sheet = baize.request("GET", "/v0/audit/export?format=csv&actor=eve").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(sheet))
    assert json.loads(row["detail"])["comment"] == '工单, "ok"'


def test_secrets_open_only_with_their_key(tmp_path):
    sealed = Vault(tmp_path, None).seal("hunter2")
    assert (tmp_path / "secret.key").stat().st_mode & 0o777 == 0o600
    assert Vault(tmp_path, None).unseal(sealed) == "hunter2"
    with pytest.raises(Unavailable, match="another key"):
        Vault(tmp_path, "a phrase").unseal(sealed)


def test_a_blank_admin_token_is_no_token_and_a_user_added_first_leaves_a_way_in(tmp_path, model, tickets):
    server = Baize(tmp_path, usual_config(model, tickets), env={"BAIZE_ADMIN_TOKEN": " "})
    server.file.write_text(json.dumps(server.config))
    assert server.cli("user", "add", "ann").returncode == 0
    with server:
        assert requests.get(f"{server.url}/v0/me", headers={"Authorization": "Bearer"}).status_code == 401
        assert "/ui/sign-in?token=" in server.log
