"""From a frozen run to an installed skill, in a browser, against `baize demo`."""

import pytest
import requests
from playwright.sync_api import expect

from baize.demo import tickets as desk
from tests.browser import look
from tests.demo.running import running_demo
from tests.replay.cases import finished

HASTY = "You look after the ticket queue. Skip the read."


@pytest.fixture
def demo(tmp_path):
    with running_demo(tmp_path) as client:
        yield client


def received(demo):
    headers = {"Authorization": f"Bearer {desk.TOKEN}"}
    return requests.get(f"{demo.desk}/_requests", headers=headers, timeout=60).json()["requests"]


def test_a_bad_prompt_is_caught_and_a_drafted_skill_mends_it(demo, signed_in):
    demo.approve(demo.start("Close ticket 1", "ticket-agent"))
    page = signed_in(demo, "/ui/evaluation")

    def click(role, name):
        page.get_by_role(role, name=name, exact=True).first.click()

    click("link", "Sample")
    click("button", "Sample")
    page.wait_for_url(lambda url: "/sample" not in url)
    page.goto("/ui/evaluation")
    page.get_by_role("link", name="Close ticket 1").click()
    click("button", "Confirm and score")
    expect(page.locator("#verdict")).to_contain_text("Pass")
    before = received(demo)

    page.goto("/ui/evaluation")
    click("link", "Replay")
    page.get_by_label("Prompt of").fill(HASTY)
    look(page, "replay-start")
    click("button", "Replay")
    expect(page.get_by_role("link", name="JUnit")).to_be_visible()
    regressed = page.locator("#results li", has_text="Regressed")
    expect(regressed.locator(".badge.mono")).to_have_text(["NO_ACTION", "PAR", "NO_ACTION", "PAR", "PAR"])
    look(page, "replay-report")

    regressed.get_by_role("link", name="Close ticket 1").click()
    expect(page.locator(".faulty")).to_contain_text("Refused by the guard")
    look(page, "replay-result")
    click("link", "Draft a skill")
    click("button", "Polish with the model")
    expect(page.locator(".refusal")).to_contain_text("the draft is unchanged")
    look(page, "replay-draft")
    click("button", "Replay the corpus with it")
    expect(page.get_by_text("No case got worse.")).to_be_visible()
    expect(page.locator("#count-regressed .figure")).to_have_text("0")
    assert demo.get("/v0/skills")["skills"] == []
    look(page, "replay-green")

    click("button", "Install")
    expect(page.get_by_role("heading", level=1)).to_have_text("update-ticket-status")
    assert [skill["has_eval"] for skill in demo.get("/v0/skills")["skills"]] == [True]
    installed = finished(demo, system=HASTY)  # Now the model has to load the skill for itself.
    assert set(installed["changes"]) == {"fixed", "unchanged"}
    assert before
    assert received(demo) == before
    assert demo.get("/v0/hitl/pending")["count"] == 0
    look(page, "replay-installed")
