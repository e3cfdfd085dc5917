"""`baize demo`, from its printed link and its printed curl to one approved write."""

import json
import re
import subprocess
import sys

import pytest
import requests
from playwright.sync_api import expect

from baize.demo.tickets import TOKEN
from tests.browser import SCREENSHOTS, look
from tests.stub import eventually, free_port


@pytest.fixture
def printed(tmp_path):
    command = [sys.executable, "-m", "baize", "demo", "--listen", f"127.0.0.1:{free_port()}"]
    output = tmp_path / "output"
    with output.open("w") as file, subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file) as demo:
        try:
            eventually(lambda: demo.poll() is not None or "Ctrl-C" in output.read_text(), 120)
            assert demo.poll() is None, output.read_text()
            yield output.read_text()
        finally:
            demo.terminate()


def test_a_signed_alert_becomes_one_approved_write(visitor, printed):
    link, curl = re.search(r"http\S+token=\S+", printed)[0], re.search(r"TS=.*", printed)[0]
    service = re.search(r"ticket service at (\S+)\.", printed)[1]

    def writes():
        log = requests.get(f"{service}/_requests", headers={"Authorization": f"Bearer {TOKEN}"}).json()
        return [one for one in log["requests"] if one["method"] != "GET"]

    before = len(writes())
    page = visitor(link, device_scale_factor=2)
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()

    answer = subprocess.run(["sh", "-c", curl], check=True, capture_output=True, timeout=60)
    page.locator(f"#{json.loads(answer.stdout)['run_id']} a").click()
    expect(page.locator("main > .notice")).to_contain_text("script")
    expect(page.locator(".steps .call code").last).to_have_text("update_ticket_status")
    expect(page.locator(".steps")).to_contain_text(re.compile("list_tickets.*get_ticket", re.S))
    expect(page.locator(".card .old").first).to_contain_text("open")
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    approve = page.get_by_role("button", name="Approve", exact=True)
    expect(approve).to_be_enabled()
    look(page, "story-waiting")
    page.locator(".card").screenshot(path=SCREENSHOTS / "approval.png", caret="initial")
    assert len(writes()) == before

    approve.click()
    expect(page.locator(".reply")).to_be_visible()
    expect(page.locator(".recorded .badge").last).to_have_text("Applied")
    assert [one["method"] for one in writes()[before:]] == ["PATCH"]
    look(page, "story-reported")
