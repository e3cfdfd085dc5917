import pytest
import requests
from playwright.sync_api import expect

from tests.browser import Console, look


def test_a_link_survives_being_fetched_and_works_once(baize, visitor):
    link = baize.post("/v0/users/admin/links", expect=201)["url"]
    assert requests.get(link).ok
    first, second = visitor(baize.url), visitor(baize.url)
    first.goto(link)
    first.get_by_role("button", name="Sign in").click()
    expect(first).to_have_url(f"{baize.url}/ui/runs")
    second.goto(link)
    second.get_by_role("button", name="Sign in").click()
    expect(second.locator(".refusal")).to_contain_text("wrong, used or expired")


def test_signing_in_returns_to_the_page_that_was_asked_for(baize, visitor):
    page = visitor(baize.url)
    page.goto("/ui/runs?status=failed")
    token = page.get_by_label("Token")
    token.fill("wrong")
    token.press("Enter")
    expect(page.locator(".field .refusal")).to_be_visible()
    expect(token).to_have_value("wrong")
    look(page, "sign-in")
    token.fill(baize.token)
    token.press("Enter")
    expect(page).to_have_url(f"{baize.url}/ui/runs?status=failed")


@pytest.mark.parametrize("next", ["https://example.org/ui/", "//example.org/ui/", "/v0/me", "/ui/\nx"])
def test_signing_in_leads_nowhere_else(baize, next):
    form = {"token": baize.token, "next": next}
    answer = requests.post(f"{baize.url}/ui/sign-in", form, allow_redirects=False)
    assert answer.headers["Location"] == "/ui/runs"
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert "SameSite=Lax" in answer.headers["Set-Cookie"]


def test_a_change_needs_the_proof_of_its_own_session(baize):
    mine, other = Console(baize), Console(baize)
    for form in ({}, {"csrf": other.csrf}):
        assert mine.session.post(f"{baize.url}/ui/sign-out", form).status_code == 403
    foreign = {"Sec-Fetch-Site": "same-site"}
    assert (
        requests.post(f"{baize.url}/ui/sign-in", {"token": baize.token}, headers=foreign).status_code == 403
    )
    assert "default-src 'self'" in mine.get("/ui/runs").headers["Content-Security-Policy"]
    cookies = mine.session.cookies.copy()
    assert mine.post("/ui/sign-out").ok
    assert requests.get(f"{baize.url}/ui/runs", cookies=cookies, allow_redirects=False).status_code == 303


def test_a_lost_connection_and_a_lost_sign_in_are_announced(baize, signed_in):
    page = signed_in(baize.user("leaver", "viewer"))
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    baize.request("DELETE", "/v0/users/leaver", expect=204)
    expect(page.locator("#signed-out")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


def test_an_unknown_page_says_so(baize, signed_in):
    page = signed_in(baize, "/ui/nowhere")
    expect(page.get_by_role("heading")).to_have_text("Not found")
    look(page, "error")
