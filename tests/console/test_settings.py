import csv

from playwright.sync_api import expect

from tests.browser import Console, look
from tests.harness import Client, close_ticket


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_agent_is_added_changed_and_removed(baize, signed_in):
    page, prompt = signed_in(baize, "/ui/new-agent"), "\n你负责工单。\n</textarea> " + "Be brief. " * 40
    page.get_by_label("Prompt").fill(prompt)
    page.get_by_label("Tools").fill("get_*\nlist_tickets")
    for name, problem in (("agent", "already an agent"), ("two words", "should match")):
        page.get_by_label("Name").fill(name)
        press(page, "Save")
        expect(page.locator(".field:has([name=id]) .refusal")).to_contain_text(problem)
    page.get_by_label("Name").fill("reader")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("reader is saved.")
    look(page, "agent")
    page.reload()
    expect(page.get_by_role("status")).to_have_count(0)
    page.get_by_label("Pinned").fill('{"queue": "三楼"}')
    press(page, "Save")
    expect(page.get_by_role("status")).to_be_visible()
    saved = baize.get("/v0/agents/reader")
    assert (saved["system"], saved["tools"], saved["pin"]) == (
        prompt,
        ["get_*", "list_tickets"],
        {"queue": "三楼"},
    )
    page.goto("/ui/agents")
    look(page, "agents")
    page.get_by_role("link", name="reader").click()
    press(page, "Remove")
    expect(page.locator(".item")).to_have_count(1)
    page.locator(".item").click()
    expect(page.locator("main")).to_contain_text("belongs to the configuration file")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    look(page, "agent-declared")


def test_an_emptied_list_of_tools_means_none(baize):
    form = {"id": "idle", "model": "default", "max_steps": 4, "tools": ""}
    assert Console(baize).post("/ui/agents", form).ok
    assert baize.get("/v0/agents/idle")["tools"] == []


def test_a_user_gets_a_role_a_token_and_a_link(baize, signed_in, visitor):
    name = "maria.fernanda.de-la-cruz+on-call@operations.example.org"
    page = signed_in(baize, "/ui/users")
    page.get_by_label("Name").fill(name.title() + " ")
    press(page, "Add user")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    page.get_by_label("Role").select_option("operator")
    press(page, "Change role")
    expect(page.get_by_role("status")).to_contain_text("operator")
    page.get_by_label("What an API token is for").fill("值班脚本")
    press(page, "Make a token")
    maria = Client(baize.url, page.locator("#tokens pre").inner_text())
    assert maria.get("/v0/me") == {"name": name, "role": "operator"}
    press(page, "Make a sign-in link")
    expect(page.locator("#tokens pre")).to_contain_text("/ui/sign-in")
    look(page, "user")
    hers = visitor(baize.url, viewport={"width": 360, "height": 740})
    hers.goto(page.locator("#tokens pre").inner_text())
    press(hers, "Sign in")
    press(hers, "Menu")
    expect(hers.get_by_role("link", name="Audit")).to_be_visible()
    expect(hers.get_by_role("link", name="Users")).to_have_count(0)
    look(hers, "menu")
    page.locator(".item", has_text="值班脚本").get_by_role("button").click()
    expect(page.get_by_role("status")).to_have_text("It is revoked.")
    maria.request("GET", "/v0/me", expect=401)
    page.goto("/ui/users")
    look(page, "users")


def test_adding_a_name_twice_changes_no_role_and_the_last_admin_stays(baize):
    console = Console(baize)
    assert console.post("/ui/users", {"name": "Admin", "role": "viewer"}).json()["field"] == "name"
    assert "no admin" in console.post("/ui/users/admin/remove").json()["message"]


def test_the_audit_trail_is_searched_and_exported(baize, signed_in, id):
    lin = baize.user("lin", "operator")
    lin.approve(baize.start(close_ticket(id)))
    baize.approve(baize.start(close_ticket(id + 5000)))
    page = signed_in(baize, "/ui/audit")
    look(page, "audit")
    for label, wanted in (("Person", "Lin"), ("Record", f"/tickets/{id} ")):
        page.goto("/ui/audit?tool=update_ticket")
        expect(page.locator(".item")).to_have_count(2)
        page.get_by_label(label).fill(wanted)
        press(page, "Filter")
        expect(page.locator(".item")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["actor"], row["action"]) for row in rows] == [("lin", "approval.approve")]
    page.get_by_role("link", name="Approved").click()
    expect(page.locator("#verdict")).to_contain_text("Approved by lin")
