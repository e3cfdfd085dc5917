import json

import pytest
from playwright.sync_api import expect

from tests.browser import Console, look
from tests.harness import call, script
from tests.stub import Answer

SECRET = "Bearer typed-in-the-console"
AUTH = {"static": {"headers": {"Authorization": SECRET, "X-Other": "another-secret"}}}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_upload_is_previewed_saved_edited_disabled_and_removed(baize, service, signed_in):
    service.spec["paths"]["/admin/tokens"] = {"get": {"operationId": "list_tokens"}}
    service.spec["paths"]["/<b>"] = {"get": {"parameters": [{"$ref": "#/nowhere"}]}}
    page = signed_in(baize, "/ui/new-connector")
    page.get_by_label("Name", exact=True).fill(service.id)
    file = {
        "name": "api.txt",
        "mimeType": "text/plain",
        "buffer": json.dumps(service.spec).encode("utf-8-sig"),
    }
    page.get_by_label("Or its file").set_input_files(file)
    page.get_by_label("Base URL").fill(service.url)
    page.get_by_label("Its value").fill(SECRET)
    press(page, "Preview")
    expect(page.get_by_role("alert").last).to_contain_text("already has a tool")
    page.get_by_text("Choose and name the tools").click()
    page.get_by_label("Prefix").fill(f"{service.id}_")
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("3 reads and 5 writes")
    expect(page.locator("#preview")).to_contain_text("GET /<b>")
    look(page, "connector-preview")
    baize.request("GET", service.path, expect=404)
    press(page, "Save connector")
    expect(page.get_by_role("status")).to_have_text(f"{service.id} is saved.")

    page.get_by_role("link", name="Edit").click()
    assert "typed-in" not in page.content()
    page.get_by_label("Exclude").fill("/admin/*")
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("1 tool removed")
    press(page, "Save connector")
    press(page, "Disable")
    expect(page.get_by_text("no agent can call its tools")).to_be_visible()
    press(page, "Enable")
    expect(page.get_by_role("status")).to_contain_text("is enabled")
    service.read()
    assert service.seen[-1].headers["Authorization"] == SECRET
    press(page, "Remove")
    expect(page.get_by_role("status")).to_contain_text("is removed")
    look(page, "connectors")


def test_a_reimport_shows_its_diff_and_rules_are_added_and_removed(baize, service, signed_in):
    service.put(spec=f"{service.url}/openapi.json")
    page = signed_in(baize, f"/ui/connectors/{service.id}")
    page.get_by_text("Add a rule").click()
    page.get_by_role("textbox", name="Tools").fill(service.tool("refund"))
    page.get_by_label("When").fill("amount: {op: gt, value: 1000}")
    page.get_by_label("Then").select_option("deny")
    press(page, "Add rule")
    expect(page.get_by_text("amount > 1000")).to_be_visible()
    refund = script(call(service.tool("refund"), amount=2000))
    assert baize.results(baize.run(refund))[0]["content"]["error"]["code"] == "denied_by_policy"
    service.spec["paths"]["/admin"] = {"get": {"operationId": "ping"}}
    press(page, "Re-import")
    expect(page.get_by_text("1 tool added")).to_be_visible()
    page.get_by_text("Add a rule").click()
    look(page, "connector")
    press(page, "Remove rule")
    expect(page.get_by_text("The rule is removed.")).to_be_visible()
    baize.run(refund, "waiting_human")


def test_tools_are_searched_tried_and_given_a_policy(baize, signed_in, tickets):
    page = signed_in(baize, "/ui/tools")
    look(page, "tools")
    page.get_by_role("searchbox").fill("get_t")
    press(page, "Filter")
    page.get_by_role("link", name="get_ticket").click()
    page.get_by_label("id", exact=True).fill("7")
    press(page, "Send the read")
    expect(page.locator("#result")).to_contain_text("Printer 7 is offline")
    look(page, "tool-read")

    page.goto("/ui/tools/refund")
    expect(page.get_by_text("Try it")).to_have_count(0)
    page.get_by_text("The record that it changes", exact=True).click()
    page.get_by_label("Read it with").fill("get_ticket")
    page.get_by_label("That read's arguments").fill("id: customer")
    page.get_by_label("Volatile fields").fill("seen_at, views")
    page.get_by_label("Read before write").select_option("warn")
    page.get_by_label("Description for the model").fill("<b>Money</b> back.")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("refund is saved.")
    look(page, "tool-write")
    tool = baize.get("/v0/tools/refund")
    assert tool["read_first"] == {"tool": "get_ticket", "arguments": {"id": "customer"}, "fields": {}}
    assert (tool["volatile"], tool["read_before_write"]) == (["seen_at", "views"], "warn")
    assert (tool["description"], tool["require_approval"]) == ("<b>Money</b> back.", True)


def test_a_person_connects_their_own_account(baize, service, signed_in):
    fields = {"email": {"type": "string"}, "password": {"type": "string"}, "scopes": {"type": "array"}}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    service.spec["paths"]["/login"] = {"post": {"operationId": "login", "requestBody": body}}
    service.put(
        require_login=True, auth={"personal": {"login": {"tool": service.tool("login"), "token": "jwt"}}}
    )
    service.before = lambda seen: Answer({}, 401)
    ann = baize.user("ann", "caller")
    page = signed_in(ann, "/ui/accounts")
    page.get_by_label("email").fill("ann@example.com")
    page.get_by_label("scopes").fill('["read"]')
    page.locator("[type=password]").first.fill("007")
    press(page, "Log in")
    expect(page.get_by_text("The login failed.")).to_be_visible()
    look(page, "accounts")
    service.before = lambda seen: {"jwt": "anns-jwt"}
    press(page, "Log in")
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    assert service.seen[-1].json == {"email": "ann@example.com", "password": "007", "scopes": ["read"]}
    ann.run(script(call(service.tool("list_tickets"))))
    assert service.seen[-1].headers["Authorization"] == "Bearer anns-jwt"
    press(page, "Disconnect")
    expect(page.get_by_text("Not connected")).to_be_visible()


def test_saving_an_untouched_form_keeps_every_setting(baize, service, signed_in):
    rules = [
        {"tools": [service.tool("refund")], "when": {"customer": "1e3", "amount": None}, "action": "deny"}
    ]
    service.put(type="openapi", auth=AUTH, rules=rules, exclude=["DELETE"], timeout_s=5, enabled=False)
    before, page = baize.get(service.path), signed_in(baize, f"/ui/connectors/{service.id}/edit")
    press(page, "Preview")
    press(page, "Save connector")
    expect(page.get_by_role("status")).to_contain_text("is saved")
    assert baize.get(service.path) == before


def test_a_declared_connector_says_so_and_cannot_be_changed(baize):
    console = Console(baize)
    assert "belongs to the configuration file" in console.get("/ui/connectors/tickets").text
    assert console.get("/ui/connectors/tickets/edit").status_code == 409
    assert console.post("/ui/connectors/tickets/switch", {"enabled": "false"}).status_code == 409


def test_a_stale_policy_form_is_refused(baize):
    form = {"seen": "earlier", "enabled": "true", "effect": "write", "read_before_write": "enforce"}
    assert Console(baize).post("/ui/tools/delete_ticket", form).status_code == 409
    assert baize.get("/v0/tools/delete_ticket")["require_approval"]


@pytest.mark.parametrize("type", ["mcp", "http"])
def test_each_kind_has_a_form(baize, type):
    assert f'name="type" value="{type}"' in Console(baize).get("/ui/new-connector", type=type).text


def test_a_viewer_sees_tools_and_changes_nothing(baize):
    console = Console(baize.user("vera", "viewer"))
    assert "Rests on" in console.get("/ui/tools/update_ticket").text
    assert console.post("/ui/tools/list_tickets/try").status_code == 403
    assert console.get("/ui/connectors").status_code == 403


def test_a_plugin_is_previewed_saved_and_tried(baize, service):
    tool = {"name": "ping", "input_schema": {"type": "object"}, "annotations": {"read_only": True}}
    service.before = lambda seen: {"tools": [tool]} if seen.method == "GET" else {"content": {"said": "pong"}}
    console, form = (
        Console(baize),
        {"id": service.id, "is_new": "true", "type": "http", "base_url": service.url},
    )
    assert "1 read and 0 writes" in console.post("/ui/new-connector/preview", form).text
    assert console.post("/ui/connectors", form).ok
    assert console.post("/ui/connectors", form).json()["field"] == "id"
    assert "Send the read" in console.get("/ui/tools/ping").text
    assert "pong" in console.post("/ui/tools/ping/try").text
