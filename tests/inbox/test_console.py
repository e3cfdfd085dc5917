import pytest

from tests.browser import Console, look
from tests.inbox.sending import SECRET, channel, from_github, issue, post


@pytest.fixture(scope="module")
def settings():
    only = {"event": "issues", "payload.action": "opened"}
    return {"inbox": [channel("forge", scheme="github", only=only, rate_per_minute=1), channel("quiet")]}


def test_the_page_shows_each_delivery_as_it_comes_and_why_it_started_nothing(baize, signed_in):
    from playwright.sync_api import expect

    page = signed_in(baize, "/ui/channels")
    page.get_by_role("link", name="forge").click()
    expect(page.get_by_text("Nothing here yet")).to_be_visible()
    opened = issue(7, "<script>alert(1)</script> in the search box")
    run = from_github(baize, "forge", "issues", opened)["run_id"]
    from_github(baize, "forge", "issues", opened, 200)
    from_github(baize, "forge", "issues", issue(7, "Search is slow") | {"action": "labeled"}, 200)
    from_github(baize, "forge", "issues", issue(8, "One too many"), 429)
    post(baize, "forge", {}, {}, 401)
    for reason in (
        'payload.action is "labeled"',
        "The limit is 1 a minute",
        "X-Hub-Signature-256 is missing",
    ):
        expect(page.get_by_text(reason)).to_be_visible()
    look(page, "channel")
    assert SECRET not in page.content()
    page.get_by_role("link", name="Accepted", exact=True).click()
    expect(page.locator("#deliveries li")).to_have_count(1)
    page.get_by_role("link", name="<script>alert(1)</script>").click()
    expect(page).to_have_url(f"{baize.url}/ui/runs/{run}")
    look(page, "channel-run")
    baize.wait(run, "succeeded")
    page.goto("/ui/evaluation/sample")
    expect(page.locator("#candidates a").first).to_contain_text("in the search box")
    expect(page.locator("#candidates")).not_to_contain_text("A webhook arrived")
    page.goto("/ui/channels")
    expect(page.get_by_text("Nothing received yet")).to_be_visible()
    look(page, "channels")


def test_a_caller_sees_no_channels(baize):
    assert Console(baize.user("cal", "caller")).get("/ui/channels/inbox/forge").status_code == 403
    assert Console(baize).get("/ui/channels/inbox/nope").status_code == 404
