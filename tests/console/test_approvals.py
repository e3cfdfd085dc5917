import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser import Console, look
from tests.harness import call, close_ticket, script
from tests.stub import Answer


@pytest.fixture(scope="module")
def settings():
    rule = {"tools": ["refund"], "approvals": 2, "reason": "Refunds need two people."}
    return {"connector": {"rules": [rule]}}


@pytest.fixture
def card(baize, signed_in):
    """Starts a run, and opens its first card."""

    def open_card(input, client=baize):
        approval = baize.pending(baize.start(input))[0]
        return signed_in(client, f"/ui/approvals/{approval['approval_id']}"), approval["run_id"]

    return open_card


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def change(id, **fields):
    return script(call("get_ticket", id=id), call("update_ticket", id=id, **fields))


def test_a_card_shows_the_change_and_one_click_sends_it_once(card, tickets, id):
    page, _ = card(change(id, status="closed", priority=1, queue="hardware"))
    expect(page.get_by_role("link", name=f"Printer {id}")).to_have_attribute(
        "href", f"{tickets.url}/view/{id}"
    )
    rows = ["Now: open → New: closed", "1 already so", "Now: unknown → New: hardware"]
    expect(page.locator(".changes > dd")).to_have_text([re.compile(row.replace(" ", r"\s*")) for row in rows])
    look(page, "card")
    page.get_by_text("The exact request").click()
    expect(page.locator(".code")).to_contain_text(re.compile(rf"PATCH \S+/tickets/{id}\s.*hardware", re.S))
    page.get_by_role("button", name="Approve", exact=True).dblclick()
    expect(page.locator("#verdict")).to_contain_text("Outcome: applied")
    assert [seen.json for seen in tickets.writes(id)] == [
        {"status": "closed", "priority": 1, "queue": "hardware"}
    ]
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("Approved by admin")
    look(page, "card-decided")


def test_the_outcome_of_a_slow_write_arrives_while_the_notice_has_the_focus(card, tickets, id):
    page, _ = card(close_ticket(id))
    release = threading.Event()

    def hold(seen):
        if seen.method == "PATCH":
            release.wait(60)

    tickets.before = hold
    try:
        press(page, "Approve")
        expect(page.locator("#verdict")).to_contain_text("Outcome: in progress")
        expect(page.locator("#verdict")).to_be_focused()
    finally:
        release.set()
        tickets.before = lambda seen: None
    expect(page.locator("#verdict")).to_contain_text("Outcome: applied")
    expect(page.locator("#verdict")).to_be_focused()


def test_nothing_on_a_card_is_hidden(card, tickets, id):
    tickets.ticket(id)["title"] = "三楼打印机离线，" * 12
    page, _ = card(
        change(
            id,
            title="A\u202eB\u200b\x1b",
            queue="很长 " * 900,
            assignees=["李雷", "x" * 120],
            password="hunter2",
        )
    )
    expect(page.locator(".changes .unseen")).to_have_text(["U+202E", "U+200B", "U+001B"])
    expect(page.locator(".changes")).to_contain_text("2,700 characters")
    assert "hunter2" not in page.locator(".changes").inner_html()
    look(page, "card-awkward")


def test_a_small_change_in_a_long_text_is_marked(card, tickets, id):
    text = "Pay the invoice to the account {}, as agreed with the customer last week."
    tickets.ticket(id)["title"] = text.format("DE-1180")
    page, _ = card(change(id, title=text.format("DE-7780")))
    expect(page.locator(".differs")).to_have_text(["11", "77"])
    look(page, "card-text")


def test_revising_needs_a_comment_and_rejecting_ends_the_run(baize, card, tickets, id):
    page, run = card(close_ticket(id))
    press(page, "Revise")
    expect(page.locator(".field .refusal")).to_contain_text("what to do differently")
    page.get_by_label("Comment").fill("Ask the owner first.")
    press(page, "Revise")
    expect(page.locator("#verdict")).to_contain_text("Sent back for revision")
    baize.wait(run, "succeeded")
    expect(page.locator("#verdict")).to_contain_text("admin: “Ask the owner first.”")
    expect(page.locator("#verdict")).to_contain_text("not sent. The run has ended with no new card.")
    page, run = card(close_ticket(id))
    press(page, "Reject")
    expect(page.locator("#verdict")).to_contain_text("not sent")
    baize.wait(run, "rejected")
    assert not tickets.writes(id)


def test_a_revision_leads_to_the_next_attempt(card, id):
    attempts = [call("update_ticket", id=id, status=status) for status in ("closed", "pending")]
    page, _ = card(script(call("get_ticket", id=id), *attempts))
    page.get_by_label("Comment").fill("Only pending.")
    press(page, "Revise")
    page.get_by_role("link", name="Go to the next approval").click()
    expect(page.locator(".changes .new")).to_contain_text("pending")
    expect(page.locator(".writes .badge")).to_have_text("Not sent")


def test_an_edit_of_an_unread_record_is_explained_to_the_person(card, tickets, id):
    page, _ = card(close_ticket(id))
    page.get_by_text("Edit and approve").click()
    page.get_by_label("id", exact=True).fill(str(id + 10**6))
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_hidden()
    press(page, "Approve with these values")
    expect(page.locator(".refusal")).to_contain_text("a record that the agent has not read")
    assert not tickets.writes(id + 10**6)


def test_an_edit_changes_only_what_was_touched(baize, card, tickets, id):
    page, run = card(change(id, title="a\r\nb\0", status="closed", priority=2, queue="x", password="hunter2"))
    page.get_by_label("Comment").fill("Not closed yet")
    page.get_by_text("Edit and approve").click()
    page.get_by_label("status").first.select_option("pending")
    page.get_by_label("Leave out queue").check()
    priority = page.get_by_label("priority", exact=True)
    priority.fill("high")
    press(page, "Approve with these values")
    expect(page.locator(".field .refusal")).to_contain_text("Write a number")
    look(page, "card-edit")
    priority.fill("3")
    priority.press("Enter")
    page.get_by_text("Fields that the agent left out").click()
    page.get_by_label("assignees").fill('["ana"]')
    press(page, "Approve with these values")
    expect(page.locator("#verdict")).to_contain_text("Outcome of the newer card: applied")
    expect(page.locator("#verdict")).to_contain_text("The values below were not sent")
    expected = {
        "title": "a\r\nb\0",
        "status": "pending",
        "priority": 3,
        "password": "hunter2",
        "assignees": ["ana"],
    }
    assert [seen.json for seen in tickets.writes(id)] == [expected]
    assert [one["comment"] for one in baize.events(run, "hitl.resumed")] == ["Not closed yet"]


def test_a_replaced_card_takes_no_click_meant_for_the_old_one(baize, signed_in, tickets, id):
    (old,) = baize.pending(run := baize.start(close_ticket(id)))
    page = signed_in(baize, f"/ui/runs/{run}")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    # A finger that comes down once, at the moment when the new card appears.
    page.evaluate(
        """old => document.addEventListener("htmx:afterSwap", () => {
               if (window.pressed) return;
               (window.pressed = document.querySelector(`.card:not(#${old}) [value=approve]`))?.click();
           })""",
        old["approval_id"],
    )
    tickets.ticket(id)["priority"] = 5
    baize.decide(old)
    expect(page.locator(".drift")).to_contain_text("priority")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    assert (page.evaluate("!!window.pressed"), len(baize.pending(run)), tickets.writes(id)) == (True, 1, [])
    look(page, "run-stale")
    page.goto(f"/ui/approvals/{old['approval_id']}")
    expect(page.locator("#verdict")).to_contain_text("changed after the last decision, so nothing was sent")
    look(page, "card-replaced")
    page.get_by_role("link", name="Open the newer card").click()
    press(page, "Approve")
    expect(page.locator("#verdict")).to_contain_text("Approved by")
    baize.wait(run, "succeeded")


def test_only_the_ticked_writes_are_approved_together(baize, card, tickets, id):
    comments = [call("add_comment", id=id, title=text) for text in ("one", "two", "three")]
    page, run = card(script(call("get_ticket", id=id), comments))
    expect(page.get_by_role("heading", name="What it sends")).to_be_visible()
    look(page, "card-together")
    page.locator(".other", has_text="three").get_by_role("checkbox").uncheck()
    press(page, "Approve this card and those ticked")
    page.get_by_role("link", name="Go to the next approval").click()
    expect(page.locator(".writes .badge")).to_have_text(["Applied", "Applied"])
    assert [seen.json["title"] for seen in tickets.writes(id)] == ["one", "two"]
    assert [one["arguments"]["title"] for one in baize.pending(run)] == ["three"]


def test_a_vote_by_someone_else_shows_without_wiping_a_comment(baize, card):
    ana, bo = baize.user("ana", "operator"), baize.user("bo", "operator")
    page, run = card(script(call("refund", amount=2000, customer="Acme")), ana)
    expect(page.locator(".card")).to_contain_text("2 approvals, not from admin. Refunds need two people.")
    page.get_by_label("Comment").fill("Checked the invoice")
    page.get_by_text("The exact request").click()
    bo.decide(baize.pending(run)[0])
    expect(page.locator(".card")).to_contain_text(re.compile(r"Approved so far\s*bo"))
    expect(page.get_by_label("Comment")).to_have_value("Checked the invoice")
    expect(page.get_by_text("Secrets are masked")).to_be_visible()
    assert 'value="approve"' not in Console(baize).get(f"/ui/runs/{run}").text
    press(page, "Approve")
    expect(page.locator("#verdict")).to_contain_text("Approved by bo and ana")


def test_the_first_of_two_approvers_is_left_with_revise_and_reject(baize, card):
    page, _ = card(script(call("refund", amount=2000, customer="Acme")), baize.user("di", "operator"))
    page.get_by_label("Comment").fill("Checked the invoice")
    press(page, "Approve")
    expect(page.locator(".answers")).to_contain_text("You have approved this")
    expect(page.locator(".card .facts")).to_contain_text("di: “Checked the invoice”")
    expect(page.locator(".choices button")).to_have_text(["Revise", "Reject"])
    expect(page.get_by_role("button", name="Revise")).not_to_be_focused()


@pytest.mark.parametrize(
    ("answer", "outcome", "sent"),
    [
        ("It was applied", "applied", 1),
        ("It was not applied", "not applied", 1),
        ("Send it again", "applied", 2),
    ],
)
def test_a_write_in_doubt_is_settled(baize, signed_in, tickets, id, answer, outcome, sent):
    tickets.before = lambda seen: Answer({}, 504) if seen.method == "PATCH" else None
    baize.approve(run := baize.start(close_ticket(id)), "waiting_human")
    tickets.before = lambda seen: None
    page = signed_in(baize, f"/ui/approvals/{baize.pending(run)[0]['approval_id']}")
    if sent == 2:
        look(page, "card-doubt")
    press(page, answer)
    expect(page.locator("#verdict")).to_contain_text(f"Outcome: {outcome}")
    assert len(tickets.writes(id)) == sent


def test_the_inbox_counts_live_and_opens_by_keyboard(baize, signed_in, id):
    caller = baize.user("cal", "caller")
    other = baize.pending(baize.start(close_ticket(id)))[0]
    page = signed_in(caller, "/ui/approvals")
    expect(page).to_have_title("Approvals · Baize")
    mine = [caller.pending(caller.start(close_ticket(id)))[0] for _ in range(2)]
    expect(page).to_have_title("(2) Approvals · Baize")
    expect(page.locator("#menu .count")).to_have_text("2")
    expect(page.locator("a.item")).to_have_count(2)
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(mine[1]["approval_id"]))
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert page.goto(f"/ui/approvals/{other['approval_id']}").status == 404
    look(signed_in(baize, "/ui/approvals"), "approvals")
