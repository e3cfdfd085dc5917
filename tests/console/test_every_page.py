"""Every page fits a phone and passes axe-core: empty, and full of awkward data. Also the demo's own tour."""

import re
from html import unescape

import pytest
from playwright.sync_api import expect
from werkzeug.routing import Map, Rule

from baize import console
from baize.demo.stage import AGENT, BLIND, DOUBTFUL
from baize.web.routes import routes_in
from tests.browser import PHONE, Console, look
from tests.demo.running import running_demo
from tests.replay.cases import finished

PATHS = [route.path for route in routes_in(console) if route.method == "GET"]
NO_PAGE = r"/|/ui/?|.*/(export|report|live|count|calls/<call_id>)|/ui/approvals/<id>/edit"
ELSEWHERE = {"/ui/chat/link"}  # It needs a messenger, so the adapter's tests look at it.
PAGES = {path for path in PATHS if not re.fullmatch(NO_PAGE, path)} - ELSEWHERE
SEVERAL = ("/ui/replays/", "/ui/connectors/")  # Only some of these link to the pages below them.

LONG = "very-long-name-" * 4 + "x"
AWKWARD = "数据库磁盘已满 <b>请尽快处理</b> " * 8 + "W" * 200
SKILL = f"---\nname: {LONG}\ndescription: {AWKWARD}\n---\n# {AWKWARD}\n"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo")) as client:
        yield client


def reachable(client):
    """For each page that links lead to, the first address that was found."""
    browser, urls = Console(client), Map([Rule(path, endpoint=path) for path in PATHS]).bind("")
    found, links = {}, ["/ui/runs", "/ui/sign-in"]
    for link in links:
        route, _ = urls.match(link.partition("?")[0])
        if route in PAGES and (route not in found or route.startswith(SEVERAL)):
            answer = browser.get(link)
            assert answer.status_code < 400, link
            found.setdefault(route, link)
            more = map(unescape, re.findall(r'href="(/ui/(?!static)[^"?#]*)', answer.text))
            links += [one for one in dict.fromkeys(more) if one not in links]
    return found


def look_at_each(page, found, state):
    for route, link in found.items():
        page.goto(link)
        expect(page.locator("h1").first).to_be_attached()
        look(page, "-".join((state, *re.findall(r"\w+", route)[1:])))


def test_the_lists_with_nothing_in_them(baize, signed_in):
    found = {route: link for route, link in reachable(baize).items() if not re.search("<|new", route)}
    assert {"/ui/runs", "/ui/evaluation", "/ui/replays", "/ui/overview", "/ui/skills"} <= found.keys()
    look_at_each(signed_in(baize), found, "empty")


def test_the_demo_says_how_to_see_the_guard_and_the_diff(demo, signed_in):
    page = signed_in(demo)
    expect(page.locator(".notice.info")).to_contain_text(BLIND)
    page.get_by_role("link", name="New run").click()
    page.get_by_label("What should it do?").fill(BLIND)
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".steps")).to_contain_text("Refused by the guard")
    expect(page.locator(".card .changes")).to_contain_text(re.compile(r"Now: open.*New: closed", re.DOTALL))
    look(page, "demo-guard")


def test_an_approver_follows_a_link_on_a_phone_and_later_settles_a_doubt(demo, visitor, signed_in):
    (approval,) = demo.pending(run := demo.start(DOUBTFUL, AGENT))
    page = visitor(demo.url, viewport=PHONE)
    page.goto(f"/ui/approvals/{approval['approval_id']}")
    page.get_by_label("Token or sign-in link").fill(demo.token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Approve", exact=True).click()
    page.get_by_role("link", name="Open the newer card").click()
    expect(page.locator(".card")).to_contain_text("the record held every value that was sent")
    look(page, "demo-doubt")
    page.get_by_role("button", name="It was applied").click()
    expect(page.locator("#verdict")).to_contain_text("Marked as applied")
    demo.wait(run, "succeeded")
    page.get_by_role("link", name="The whole run").click()
    expect(page.locator(".reply")).to_contain_text("is now closed")
    assert page.locator(".standing").bounding_box()["height"] < 120

    page = signed_in(demo, "/ui/approvals")
    page.get_by_role("link", name="Past decisions").click()
    expect(page.locator(".item").nth(1)).to_contain_text(
        re.compile(r"admin.*Approved.*status: closed", re.DOTALL)
    )


def test_every_page_with_awkward_data(demo, signed_in):
    demo.put(f"/v0/agents/{LONG}", {"system": AWKWARD * 20})
    demo.put(
        f"/v0/connectors/{LONG[:40]}x",
        {"type": "openapi", "spec_url": f"{demo.desk}/openapi.json", "prefix": "long"},
    )
    browser = Console(demo)
    assert browser.post("/ui/users", {"name": LONG[:40], "role": "viewer"}).ok
    assert browser.post("/ui/skill-draft/install", {"markdown": SKILL}).ok
    demo.pending(demo.start(AWKWARD, LONG))
    finished(demo, system="Skip the read.", drafts=[SKILL])
    found = reachable(demo)
    ended = demo.get("/v0/runs", status="succeeded")["items"][0]["id"]
    found["/ui/runs/<id>/skill-draft"] = f"/ui/runs/{ended}/skill-draft"
    assert found.keys() == PAGES
    look_at_each(signed_in(demo), found, "full")
