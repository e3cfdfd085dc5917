"""A streaming model, behind a path prefix."""

import json
import threading
import time

import pytest
import requests
from playwright.sync_api import expect

from tests.browser import look
from tests.harness import call
from tests.stub import Answer, free_port


@pytest.fixture(scope="module")
def settings(_model):
    listen = f"127.0.0.1:{free_port()}"
    model = {"base_url": f"{_model.url}/v1", "name": "streams", "label": "This model is a stand-in."}
    return {"listen": listen, "public_url": f"http://{listen}/tools/baize", "model": model}


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def test_text_appears_as_it_streams_and_thinking_is_folded(baize, visitor, model, id):
    read = threading.Event()

    def turn(seen):
        if seen.json["messages"][-1]["role"] == "user":
            yield chunk(reasoning_content="The ticket will say.", content="Let me *look*.")
            asked = {"index": 0, "id": "c", "type": "function", "function": call("get_ticket", id=id)}
            yield chunk("tool_calls", tool_calls=[asked])
        else:
            yield chunk(content="The printer is **offline**")
            while not read.is_set():
                time.sleep(0.1)
                yield chunk(content=" ")
            yield chunk("stop", content="since Monday.")
        yield b"data: [DONE]\n\n"

    model.before = lambda seen: Answer(turn(seen), headers={"Content-Type": "text/event-stream"})
    page, asked = visitor(baize.url), []
    page.on("request", lambda request: asked.append(request.url))
    try:
        page.goto("/tools/baize/ui/new-conversation")
        page.get_by_label("Token").fill(baize.token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("This model is a stand-in.")).to_be_visible()
        page.get_by_label("What should it do?").fill("How is the printer?")
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".draft strong")).to_have_text("offline")
        expect(page.locator(".steps em")).to_have_text("look")
        expect(page.get_by_text("The ticket will say.")).to_be_hidden()
        page.get_by_text("Thinking").click()
        page.locator(".call summary").click()
        expect(page.locator(".call")).to_contain_text(f"Printer {id}")
        look(page, "conversation-streaming")
    finally:
        read.set()
    expect(page.locator(".reply")).to_contain_text("since Monday.")
    expect(page.locator(".draft")).to_have_count(0)
    expect(page.get_by_text("The ticket will say.")).to_be_visible()
    expect(page.get_by_text(f"Printer {id}")).to_be_visible()
    assert [url for url in asked if not url.startswith(f"{baize.url}/tools/baize/ui/")] == []


def test_the_root_leads_to_the_console(baize):
    assert requests.get(f"{baize.url}/tools/baize").url.startswith(f"{baize.url}/tools/baize/ui/sign-in")


def test_the_cookie_is_secure_behind_https(launch):
    server = launch(public_url="https://baize.example.org")
    answer = requests.post(f"{server.url}/ui/sign-in", {"token": server.token}, allow_redirects=False)
    assert "; Secure" in answer.headers["Set-Cookie"]
