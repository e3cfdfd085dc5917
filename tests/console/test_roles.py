"""What the console shows to each role. tests/test_routes.py walks who may call what."""

import re

import pytest

from baize import console
from baize.access.roles import GRANTS, May, Role
from baize.web.routes import routes_in
from tests.browser import Console
from tests.harness import close_ticket

ROUTES = routes_in(console)


def somewhere(route):
    return re.sub(r"<[\w:]+>", "0", route.path)


def test_every_change_needs_the_csrf_proof(baize):
    session = Console(baize).session
    for route in (route for route in ROUTES if route.may and route.method != "GET"):
        assert session.request(route.method, baize.url + somewhere(route)).status_code == 403, route.path


@pytest.mark.parametrize("role", Role)
def test_no_page_offers_a_link_that_its_reader_may_not_follow(baize, role, id):
    client = baize.user(f"b-{role}", role)
    starter = client if May.RUN in GRANTS[role] else baize
    baize.approve(starter.start(close_ticket(id)))
    starter.run(close_ticket(id), "waiting_human")
    browser, found = Console(client), ["/ui/runs"]
    for path in found:
        answer = browser.get(path)
        assert answer.status_code < 400, path
        for link in re.findall(r'(?:href|hx-get)="(/ui/(?!static)[^"?#]*)', answer.text):
            if link not in found:
                found.append(link)
    assert any(path.startswith("/ui/approvals/apr_") for path in found)


def test_a_caller_finds_nothing_of_other_peoples(baize, id):
    (approval,) = baize.pending(run := baize.start(close_ticket(id)))
    card, state = approval["approval_id"], baize.wait(run)
    caller, viewer = Console(baize.user("cal", "caller")), Console(baize.user("vi", "viewer"))
    for path in (
        f"/ui/runs/{run}",
        f"/ui/runs/{run}/live",
        f"/ui/runs/{run}/calls/{approval['tool_call_id']}",
        f"/ui/runs/{run}/approvals/{card}/live",
        f"/ui/approvals/{card}",
        f"/ui/conversations/{state['conversation_id']}",
    ):
        assert (caller.get(path).status_code, viewer.get(path).status_code) == (404, 200), path
    for path in ("/ui/runs", "/ui/approvals", "/ui/conversations?everyone=1"):
        assert (str(id) in caller.get(path).text.partition("<ul")[2], str(id) in viewer.get(path).text) == (
            False,
            True,
        )
    own = baize.user("cal", "caller").run("Hello")
    assert caller.get(f"/ui/runs/{own}/approvals/{card}/live").status_code == 404
    assert caller.post(f"/ui/runs/{run}/stop").status_code == 404
