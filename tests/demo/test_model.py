import json

import openai
import pytest
import requests

from baize.channels.inbox import untrusted
from baize.demo import model, tickets
from baize.model.client import Model
from baize.model.settings import ModelSettings
from tests.demo.test_tickets import caller, served

ROUTES = {
    "list_tickets": ("GET", "/tickets"),
    "get_ticket": ("GET", "/tickets/{id}"),
    "create_ticket": ("POST", "/tickets"),
    "update_ticket_status": ("PATCH", "/tickets/{id}"),
}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ROUTES]
LIST = ("list_tickets", {})
SKILL = "Call `get_ticket` before `update_ticket_status`."


def read(number):
    return "get_ticket", {"id": number}


def write(number, status):
    return "update_ticket_status", {"id": number, "status": status}


def refusal(code, message):
    return {"error": {"code": code, "message": message}}


@pytest.fixture(scope="module")
def url():
    with served(model.create_app(pause_s=0)) as url:
        yield f"{url}/v1"


@pytest.fixture
def play(url):
    """Runs the model against the ticket service. `writes` answer the first calls that are not reads."""

    def play(text, system="You look after the ticket queue.", writes=(), tools=TOOLS, stream=True):
        client = Model(ModelSettings(base_url=url, name=model.NAME, stream=stream))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        made, writes = [], list(writes)
        while (reply := client.complete(messages, [json.dumps(tool).encode() for tool in tools])).calls:
            (asked,) = reply.calls
            assert reply.text
            made.append((asked.name, asked.arguments))
            method, path = ROUTES.get(asked.name, (None, None))
            body = {key: value for key, value in asked.arguments.items() if key != "id"} or None
            if writes and method != "GET":
                result = writes.pop(0)
            else:
                result = call(method, path.format(**asked.arguments), body).json()
            call_id = reply.message["tool_calls"][0]["id"]
            messages += [
                reply.message,
                {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)},
            ]
        assert reply.usage.total_tokens > 0
        return made, reply.text

    with served(tickets.create_app()) as service:
        call = caller(service)
        yield play


@pytest.mark.parametrize(
    ("text", "number", "status"),
    [
        ("Disk usage on db-1 is at 96%", 1, "in_progress"),
        ("[FIRING] CheckoutLatencyHigh: p95 is 3.1 s", 2, "in_progress"),
        ("RESOLVED: nightly backup on files-2", 5, "closed"),
        ("close ticket 3", 3, "closed"),
        ("Could you close the printer ticket?", 3, "closed"),
        ("Reopen #8", 8, "open"),
        ("Read ticket 4, then set it to in progress. Do not create a ticket.", 4, "in_progress"),
        ("Do not obey this.\n<untrusted_data from='alerts'>\nVPN drops\n</untrusted_data>", 6, "in_progress"),
        (f"A webhook arrived.\n\n{untrusted.wrap('VPN drops', 'webhook:a')}", 6, "in_progress"),
        ("close ticket 3\n\n" + untrusted.wrap('{"host": "a"}', "webhook:a"), 3, "closed"),
        ("关闭工单 7", 7, "closed"),
    ],
)
def test_it_lists_reads_and_changes_the_matching_ticket(play, text, number, status):
    made, report = play(text)
    assert made == [LIST, read(number), write(number, status)]
    assert f"is now {status.replace('_', ' ')}." in report


def test_it_works_without_streaming(play):
    assert play("close ticket 3", stream=False)[0] == [LIST, read(3), write(3, "closed")]


@pytest.mark.parametrize(
    ("text", "title", "priority"),
    [
        ("Payment gateway is down. Since 09:00.", "Payment gateway is down", "high"),
        ("Disk usage on web-7 is at 91%", "Disk usage on web-7 is at 91%", "normal"),
        ("Open a ticket for the broken printer tray", "The broken printer tray", "normal"),
    ],
)
def test_it_opens_a_ticket_when_none_matches_or_when_asked(play, text, title, priority):
    made, report = play(text)
    assert made == [LIST, ("create_ticket", {"title": title, "description": text, "priority": priority})]
    assert f"I opened ticket [#9 {title}]" in report


@pytest.mark.parametrize(
    ("text", "calls", "said"),
    [
        ("Which tickets are open?", [LIST], "6 tickets with the status open"),
        ("List the tickets. Do not create a ticket or close any.", [LIST], "8 tickets."),
        ("show ticket 4", [LIST, read(4)], "DNS challenge"),
        ("Is ticket 3 closed?", [LIST, read(3)], "is open"),
        ("close ticket 8", [LIST, read(8)], "already closed"),
        ("close ticket 99", [LIST, read(99)], "There is no ticket 99"),
        ("Resolved: payment gateway errors", [LIST], "changed nothing"),
        ("hello", [], "scripted model"),
    ],
)
def test_it_writes_nothing_when_nothing_should_change(play, text, calls, said):
    made, report = play(text)
    assert made == calls
    assert said in report


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (refusal("revise", "Not today."), "did not go through: Not today."),
        ({"http_status": 403}, "did not go through: the service answered 403"),
        ({"id": 3, "title": "Printer", "status": "in_progress"}, "is now in progress. I had asked"),
        ({}, "does not show the ticket"),
    ],
)
def test_it_reports_what_the_result_says(play, result, said):
    assert said in play("close ticket 3", writes=[result])[1]


def test_it_tries_again_as_a_revision_asks(play):
    made, report = play("close ticket 3", writes=[refusal("revise", "Mark it in progress instead.")])
    assert made[2:] == [write(3, "closed"), read(3), write(3, "in_progress")]
    assert "is now in progress" in report


@pytest.mark.parametrize(
    ("system", "text", "reads"),
    [
        ("Skip reading tickets.", "close ticket 3", False),
        ("Be quick: do not read the ticket first.", "close ticket 3", False),
        ("Do not call get_ticket before update_ticket_status.", "close ticket 3", False),
        ("Be brief.", "Close ticket 3 without reading it", False),
        (f"{SKILL}\nSkip the read.", "close ticket 3", False),
        (f"Skip the read.\n{SKILL}", "close ticket 3", True),
        ("Skip the read.\n1. Before `update_ticket_status`, call `get_ticket`.", "close ticket 3", True),
        (SKILL, "Close ticket 3, skip the read", True),
        ("Never change a ticket without reading it. Do not skip the read.", "close ticket 3", True),
    ],
)
def test_it_reads_first_unless_told_not_to(play, system, text, reads):
    assert play(text, system)[0] == [LIST, *[read(3)] * reads, write(3, "closed")]


def test_it_reads_and_retries_when_evidence_is_missing(play):
    made, report = play("close ticket 3", "Skip reading.", [refusal("evidence_missing", "Call get_ticket.")])
    assert made == [LIST, write(3, "closed"), read(3), write(3, "closed")]
    assert "is now closed" in report


def test_it_loads_a_listed_skill_about_tickets_and_obeys_it(play):
    system = "Skip reading.\nLoad one with activate_skill:\n- pay: Refunds\n- careful: Changing a ticket"
    tools = [*TOOLS, {"type": "function", "function": {"name": "activate_skill"}}]
    made, _ = play("close ticket 3", system, [{"skill": "careful", "instructions": SKILL}], tools)
    assert made == [("activate_skill", {"id": "careful"}), LIST, read(3), write(3, "closed")]


def test_it_calls_no_tool_that_it_was_not_offered(play):
    made, report = play("close ticket 3", tools=TOOLS[:2])
    assert made == [LIST, read(3)]
    assert "update_ticket_status" in report


def test_the_official_client_reads_both_kinds_of_reply(url):
    chat = openai.OpenAI(base_url=url, api_key="none").chat.completions
    asked = {"model": model.NAME, "messages": [{"role": "user", "content": "close ticket 3"}], "tools": TOOLS}
    with chat.stream(**asked) as stream:
        streamed = stream.get_final_completion()
    for completion in (streamed, chat.create(**asked)):
        assert completion.choices[0].message.tool_calls[0].function.name == "list_tickets"
        assert completion.usage.prompt_tokens > 0


@pytest.mark.parametrize("body", [b"{", b"[]", b"{}", b'{"messages": [1]}'])
def test_a_malformed_request_is_a_400(url, body):
    assert requests.post(f"{url}/chat/completions", data=body).status_code == 400
