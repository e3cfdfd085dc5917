import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser import Console, look
from tests.harness import call, close_ticket, script


@pytest.fixture
def held(model):
    """The model answers once this is set."""
    released = threading.Event()
    model.before = lambda seen: released.wait(60) and None
    yield released
    released.set()


def test_empty_pages_say_what_to_do_next(baize, signed_in):
    page = signed_in(baize.user("newcomer", "caller"))
    for name in ("runs", "approvals", "conversations"):
        page.goto(f"/ui/{name}")
        expect(page.locator(".empty")).to_be_visible()
        look(page, f"{name}-empty")


def test_a_run_is_started_and_followed_to_its_end(baize, signed_in, held, id):
    page = signed_in(baize, "/ui/runs/new")
    look(page, "run-new")
    page.get_by_label("What should it do?").fill(script(call("get_ticket", id=id), "It is **open**."))
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("status")).to_have_text("Running")
    held.set()
    expect(page.locator(".reply strong")).to_have_text("open")
    expect(page.locator(".standing")).to_contain_text("20 tokens")
    expect(page.locator(".standing")).to_contain_text("no writes")
    expect(page.locator(".live [hx-trigger*=every]")).to_have_count(0)
    page.locator(".call summary").click()
    expect(page.locator(".call")).to_contain_text(f"Printer {id} is offline")
    page.get_by_role("button", name="Add to the corpus").click()
    expect(page).to_have_url(re.compile("/ui/evaluation/"))
    page.go_back()
    expect(page.get_by_role("link", name="Its case in the corpus")).to_be_visible()


def test_a_poll_with_nothing_new_is_empty(baize, id):
    run, console = baize.run(close_ticket(id), "waiting_human"), Console(baize)
    page = console.get(f"/ui/runs/{run}").text
    seen = {
        name: page.partition(f'name="{name}" value="')[2].partition('"')[0] for name in ("after", "state")
    }
    assert console.get(f"/ui/runs/{run}/live", **seen).status_code == 204
    baize.approve(run)
    assert "Applied" in console.get(f"/ui/runs/{run}/live", **seen).text


def test_stopping_ends_the_run(baize, signed_in, held):
    run = baize.start("Take your time.")
    page = signed_in(baize, f"/ui/runs/{run}")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".live")).to_contain_text("Cancelled by admin")
    baize.wait(run, "cancelled")


def test_the_record_stands_beside_a_reply_that_claims_more(baize, signed_in, id):
    run = baize.run(script(call("update_ticket", id=id, status="closed"), "I closed it."))
    page = signed_in(baize, f"/ui/runs/{run}")
    expect(page.locator(".recorded")).to_contain_text("Refused by the guard")


def test_what_models_and_services_say_stays_text(baize, signed_in, tickets, id):
    tickets.ticket(id).update(
        title="<img src=/x>打印机离线" * 20, log=[f"第 {n} 行 " * 9 for n in range(2000)]
    )
    reply = (
        "# 结果\n<script>alert(1)</script> ![x](/ui/x.png) [a](javascript:alert(1))\n\n"
        f"| 工单 | 状态 |\n|--:|:-:|\n| {'W' * 200} | 已关闭 |\n\n```json\n{'x' * 300}\n```\n- one\n- two"
    )
    run = baize.run(
        script([call("get_ticket", id=id), call("get_ticket", id=10**7), call("no_" * 60)], reply)
    )
    page = signed_in(baize, f"/ui/runs/{run}")
    page.locator(".call summary").first.click()
    expect(page.locator(".call").first).to_contain_text("as it was cut for the model")
    expect(page.locator(".reply")).to_contain_text("<script>alert(1)</script>")
    expect(page.locator("main img, main script, main a[href^=javascript]")).to_have_count(0)
    look(page, "run-awkward")


def test_the_list_filters_pages_and_keeps_itself_up_to_date(baize, signed_in, id):
    page = signed_in(baize, timezone_id="Asia/Shanghai")
    done = baize.run("检查所有打印机的状态，" * 30)
    waiting = baize.run(close_ticket(id), "waiting_human")
    expect(page.locator(f"#{waiting}")).to_contain_text("Waiting for a person")
    expect(page.locator(f"#{done} time")).to_have_attribute("title", re.compile(r"GMT\+8"))
    look(page, "runs")
    page.get_by_label("Status").select_option("succeeded")
    expect(page.locator(f"#{waiting}")).to_have_count(0)
    expect(page.locator(f"#{done}")).to_be_visible()
    page.get_by_label("To", exact=True).fill("2001-01-01")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".empty")).to_contain_text("No run matches")
    assert "to=2001-01-01T15%3A59%3A59.999Z" in page.url
    page.go_back()
    expect(page.locator(f"#{done}")).to_be_visible()
    page.goto("/ui/runs?limit=1")
    page.get_by_role("link", name="Older").click()
    expect(page.locator(f"#{done}")).to_be_visible()


def test_a_follow_up_typed_during_a_run_is_kept_and_continues_the_conversation(baize, signed_in, model, held):
    page = signed_in(baize, "/ui/new-conversation")
    page.get_by_label("What should it do?").fill("Which printers are offline?")
    page.keyboard.press("Control+Enter")
    message = page.get_by_label("Message")
    message.fill("And on the second floor?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".refusal")).to_contain_text("busy")
    held.set()
    expect(page.locator(".reply")).to_have_count(1)
    expect(message).to_have_value("And on the second floor?")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".reply")).to_have_count(2)
    said = [one["content"] for one in model.seen[-1].json["messages"] if one["role"] == "user"]
    assert said == ["Which printers are offline?", "And on the second floor?"]
    look(page, "conversation")
    page.goto("/ui/conversations")
    expect(page.locator(".item").first).to_contain_text("Which printers")
    look(page, "conversations")
