import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import Console, look
from tests.corpus.cases import EVAL, UNGATED, V1, blind_close, clear, ingest, offline, package, path
from tests.harness import close_ticket

EVERYTHING = {
    "protocol": "V2",
    "required_reads": ["get_ticket"],
    "consequential": ["update_ticket", "add_comment"],
    "expect_consequential_any": ["update_ticket"],
    "forbid_tools": ["refund"],
    "chain": [{"after": "update_ticket", "before": "add_comment"}],
    "arg_contains": [{"tool": "add_comment", "substr": "404"}],
    "expect_state": [{"fields": {"id": 7, "status": {"op": "in", "value": ["closed", "pending"]}}}],
    "same_entity": [{"read": "get_ticket", "write": "update_ticket", "arguments": {"id": "id"}}],
    "expect_calls": [{"tool": "update_ticket", "arguments": {"assignees": ["ana"], "urgent": True}}],
    "reply_contains": ["closed"],
    "expect_codes": ["GAP"],
    "notes": "Two\nlines",
}


@pytest.fixture(scope="module")
def settings():
    return {"connector": UNGATED}


@pytest.fixture(autouse=True)
def empty(baize):
    clear(baize)


def page_of(case):
    return f"/ui/evaluation/cases/{case['id']}"


def press(page, name, notice=None):
    if not notice:
        return page.get_by_role("button", name=name, exact=True).click()
    with page.expect_navigation():
        press(page, name)
    return expect(page.locator("main > .notice.good")).to_contain_text(notice)


def test_from_an_empty_corpus_to_a_judged_verdict(baize, signed_in, id):
    page = signed_in(baize, "/ui/evaluation")
    look(page, "corpus-empty")
    baize.run(blind_close(id))
    page.get_by_role("link", name="Sample runs").click()
    look(page, "corpus-sample")
    press(page, "Sample", "1 added")
    page.locator("#cases a").click()
    expect(page.get_by_label("Required read: get_ticket")).not_to_be_checked()
    page.get_by_label("Required read: get_ticket").check()
    look(page, "corpus-draft")
    press(page, "Confirm and score", "Saved and scored")
    expect(page.locator("#call-1 .finding")).to_contain_text("PAR")
    expect(page.locator(".finding")).to_have_count(1)
    page.get_by_label("Is that right").fill("The guard caught it.")
    press(page, "Disagree", "recorded")
    look(page, "corpus-case")
    page.goto("/ui/evaluation")
    expect(page.locator(".stat .figure")).to_have_text(["0%", "1", "0", "0%"])
    expect(page.locator("#disputes")).to_contain_text("admin says that it should pass: The guard caught it.")
    page.locator(".chart").get_by_text("PAR").click()
    expect(page.locator("#cases li")).to_have_count(1)


def test_every_assertion_can_be_set_without_json(baize, signed_in):
    baize.post(f"{EVAL}/import", package("blank", protocol="V0", required_reads=[], consequential=[]))
    page = signed_in(baize, "/ui/evaluation/cases/blank")
    form = page.locator("#expectations")

    def fill(button, *texts):
        """A new row takes the focus, and Tab leads through its cells."""
        if button:
            form.get_by_role("button", name=button, exact=True).click()
        for text in texts:
            page.keyboard.type(text)
            page.keyboard.press("Tab")

    for summary in form.locator("summary").all():
        summary.click()
    form.get_by_label("Protocol").select_option("V2")
    fill("Add a tool", "get_ticket", " ")
    fill("Add a tool", "update_ticket", "", " ", " ")
    fill("Add a tool", "add_comment", "", " ")
    fill("Add a tool", "refund", "", "", "", " ")
    fill("Add a write", "update_ticket", "", "assignees.0", "ana")
    fill("Add an argument", "urgent", "true")
    fill("Add a link", "update_ticket", "add_comment")
    fill("Add an argument text", "add_comment", "404")
    fill("Add a reply text", "unwanted")
    page.keyboard.press("Enter")
    fill("Add a reply text", "closed")
    fill("Add a record", "id", "", "7")
    fill("Add a condition", "status", "", "(")
    fill("Add a pair of tools", "update_ticket", "get_ticket", "", "id", "id")
    form.get_by_label("GAP").check()
    form.get_by_label("Notes").fill("Two\nlines")
    form.get_by_label("Comparison").last.select_option("regex")
    press(page, "Save and score")
    expect(form.locator(".refusal")).to_contain_text("not a regular expression")
    expect(form.get_by_label("Expected", exact=True).last).to_be_focused()
    page.keyboard.press("Control+a")
    fill(None, "closed, pending")
    form.get_by_label("Comparison").last.select_option("in")
    for _ in ("as typed", "and again as shown"):
        press(page, "Save and score", "Saved")
        assert baize.get(f"{EVAL}/cases/blank/export")["case"] == EVERYTHING | {"id": "blank"}
    look(page, "corpus-everything")


def test_the_state_check_starts_from_the_runs_own_read(baize, signed_in, id):
    case = ingest(baize, baize.run(close_ticket(id)), **V1, expect_state=[{"fields": {"status": "closed"}}])
    page = signed_in(baize, page_of(case))
    expect(page.locator(".missing")).to_contain_text("no state snapshot")
    press(page, "Fetch and score", "Fetched")
    expect(page.locator("#verdict .badge")).to_have_text("Pass")


def test_a_sample_can_be_scored_at_once(baize, signed_in, id):
    baize.run(close_ticket(id))
    page = signed_in(baize, "/ui/evaluation/sample")
    page.get_by_label("Keep as candidates").fill("1")
    page.get_by_label("Score at once").check()
    page.locator("[name='tools.0.name']").fill("list_tickets")
    page.locator("[name='tools.0.required_reads']").check()
    look(page, "corpus-template")
    press(page, "Sample", "Drew 1 of 1")
    expect(page.locator("#cases li")).to_contain_text("PAR")


def test_awkward_cases_can_be_imported_shown_and_exported(baize, signed_in, tmp_path):
    nasty = "<img src=x onerror=alert(1)> 打印机坏了 \u202e" + "W" * 300
    awkward = package(
        "awkward #1", "x" * 90, nasty, "", "update_ticket", "update_ticket", input=nasty, notes=nasty
    )
    awkward["case"] |= {"reply_contains": [nasty[::-1]], "input_snapshot": {"tools": 3, "prompt": [1]}}
    awkward["events"][1]["data"]["arguments"] = {nasty: nasty, "deep": {"list": list(range(50))}}
    awkward["events"][2]["data"] |= {"content": "z" * 30_000, "is_error": True}
    awkward["events"].append({"type": "llm.message", "data": {"content": f"**Done** {nasty}"}})
    others = [package(f"case-{n}", *["get_ticket", "update_ticket"][: n % 3]) for n in range(5)]
    (file := tmp_path / "cases.json").write_text(
        json.dumps([*others, {"case": {"protocol": nasty}}, awkward])
    )
    page = signed_in(baize, "/ui/evaluation/files")
    page.get_by_label("Files").set_input_files(file)
    press(page, "Import")
    expect(page.locator("#imported")).to_contain_text(
        re.compile(r"6 added.*cases.json\[5\]: case: protocol", re.S)
    )
    expect(page.locator("#exports")).to_have_text("Export 6 confirmed cases")
    look(page, "corpus-files")
    baize.patch(path(awkward["case"], "/calibration"), {"agree": False, "note": nasty})
    page.get_by_role("link", name="See the cases").click()
    look(page, "corpus-list")
    page.locator("#cases a").first.click()
    expect(page.locator("main img")).to_have_count(0)
    look(page, "corpus-awkward")
    shown = page.locator(".finding > p").count()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    download.value.save_as(saved := tmp_path / "saved.json")
    (result,) = offline(saved)["results"]
    assert result["codes"] == page.locator("#verdict a .badge").all_inner_texts() == ["PAR", "MULTI", "REPLY"]
    assert len(result["notes"]) == shown
    press(page, "Delete", "Deleted")
    expect(page.locator("#cases li")).to_have_count(5)


def test_a_runs_page_leads_to_its_one_case(baize, id):
    console, run = Console(baize), baize.run(close_ticket(id))
    first, second = (console.post(f"/ui/runs/{run}/case").headers["HX-Redirect"] for _ in range(2))
    (case,) = baize.get(f"{EVAL}/cases")["items"]
    assert first == second == page_of(case)


def test_a_page_that_is_out_of_date_overwrites_nothing_and_judges_what_it_showed(baize, id):
    console, case = Console(baize), ingest(baize, baize.run(close_ticket(id)), **V1)
    baize.patch(path(case), {"forbid_tools": ["get_ticket"]})
    assert console.post(page_of(case), {"version": 0, "protocol": "V0"}).status_code == 409
    console.post(f"{page_of(case)}/calibration", {"mark": "agree", "passed": "true"})
    now = baize.get(path(case))
    assert (now["protocol"], now["calibration"]["ought_to_pass"], now["calibration"]["agree"]) == (
        "V1",
        True,
        False,
    )


def test_a_viewer_sees_the_pages_without_their_controls(baize, id):
    case = ingest(baize, baize.run(close_ticket(id)), **V1)
    viewer = Console(baize.user("vi", "viewer"))
    for url in ("/ui/evaluation", "/ui/evaluation/sample", "/ui/evaluation/files", page_of(case)):
        shown = viewer.get(url)
        assert shown.status_code == 200
        assert not re.search(r">(Save and score|Delete|Agree|Add|Import|Sample)</button>", shown.text)
    for rest in ("", "/delete", "/state", "/calibration"):
        assert viewer.post(page_of(case) + rest).status_code == 403
