import json
from datetime import UTC, datetime

import pytest
from openapi_core import OpenAPI
from openapi_core.contrib.requests import RequestsOpenAPIRequest, RequestsOpenAPIResponse

from tests.harness import call, close_ticket, script


@pytest.fixture(scope="module")
def settings():
    return {"workers": 2}


def frames(response):
    frame = {}
    for line in response.iter_lines(chunk_size=None):
        if line:
            name, _, value = line.decode().partition(": ")
            frame[name] = value
        elif frame:
            yield frame
            frame = {}


def test_the_stream_stays_open_during_approval_and_ends_with_the_run(baize, id):
    run, seen = baize.start(close_ticket(id)), []
    for frame in frames(baize.request("GET", f"/v0/runs/{run}/stream", stream=True)):
        if "id" in frame:
            seen.append(event := json.loads(frame["data"]))
            assert frame["id"] == str(event["seq"])
            if event["type"] == "hitl.waiting":
                baize.post(f"/v0/runs/{run}/resume", {"decision": "approve"})
    assert frame == {"event": "run.ended", "data": '{"status":"succeeded"}'}
    assert seen == baize.events(run)
    for options in ({"headers": {"Last-Event-ID": "7"}}, {"params": {"after": 7}}):
        *rest, end = frames(baize.request("GET", f"/v0/runs/{run}/stream", **options))
        assert ([json.loads(frame["data"]) for frame in rest], end["event"]) == (seen[8:], "run.ended")
    assert baize.get(f"/v0/runs/{run}/events", after=7) == seen[8:]


def test_an_idempotency_key_starts_one_run_and_belongs_to_its_user(baize):
    def start(client, input, expect=200):
        body = {"agent_id": "agent", "input": input}
        return client.request(
            "POST", "/v0/runs", body, headers={"Idempotency-Key": "k"}, expect=expect
        ).json()

    first = start(baize, "once")["run_id"]
    assert start(baize, "once")["run_id"] == first
    assert start(baize, "twice", 409)["error"]["code"] == "idempotency_conflict"
    assert start(baize.user("ann", "caller"), "once")["run_id"] != first


def test_runs_are_listed_by_page_status_agent_and_time(baize):
    baize.put("/v0/agents/lister", {"system": "s"})
    runs = [baize.run(f"run {n}", agent_id="lister") for n in range(3)]
    middle = datetime.now(UTC).isoformat()
    runs += [baize.run(f"run {n}", agent_id="lister") for n in range(2)]

    def listed(**query):
        return [run["id"] for run in baize.get("/v0/runs", agent_id="lister", **query)["items"]][::-1]

    assert listed(limit=2, cursor=baize.get("/v0/runs", limit=2)["next_cursor"]) == runs[1:3]
    assert (listed(to=middle), listed(**{"from": middle})) == (runs[:3], runs[3:])
    assert (listed(status="succeeded"), listed(status="failed"), listed(to="2000-01-01")) == (runs, [], [])


def test_a_conversation_lists_its_messages(baize):
    for text in ("你好 \N{GRINNING FACE}", "again"):
        baize.run(text, conversation_id="mine")
    messages = baize.get("/v0/conversations/mine/messages")["items"]
    assert [message["content"] for message in messages] == [
        "你好 \N{GRINNING FACE}",
        "Done.",
        "again",
        "Done.",
    ]
    assert baize.get("/v0/conversations")["items"][0]["id"] == "mine"


def test_changing_a_prompt_does_not_widen_an_agent(baize):
    baize.put("/v0/agents/narrow", {"system": "a", "tools": ["get_*"]})
    assert baize.put("/v0/agents/narrow", {"system": "b"})["tools"] == ["get_*"]
    assert baize.put("/v0/agents/narrow", baize.get("/v0/agents/narrow"))["system"] == "b"
    baize.put("/v0/agents/narrow", {"model": "nope"}, 400)
    assert "configuration file" in baize.put("/v0/agents/agent", {"system": "b"}, 409)["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{", 400, "invalid_request"),
        (b"[]", 400, "invalid_request"),
        (b"[" * 100_000, 400, "invalid_request"),
        (b'{"agent_id": "agent", "input": " "}', 400, "invalid_request"),
        (b'{"agent_id": "agent", "input": "x", "inptu": 1}', 400, "invalid_request"),
        (b'{"agent_id": "agent", "input": "x", "skills": ["nope"]}', 400, "invalid_request"),
        (b'{"agent_id": "nope", "input": "x"}', 404, "agent_not_found"),
        (b'{"agent_id": "agent", "input": "%b"}' % (b"x" * 200_001), 413, "payload_too_large"),
        (b" " * 1_100_000, 413, "payload_too_large"),
        ([b" " * 100_000] * 11, 413, "payload_too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_are_refused_clearly(baize, body, status, code):
    data = iter(body) if isinstance(body, list) else body
    assert baize.request("POST", "/v0/runs", data=data, expect=status).json()["error"]["code"] == code


def test_a_byte_order_mark_and_a_lone_surrogate_are_accepted(baize):
    body = b'\xef\xbb\xbf{"agent_id": "agent", "input": "a\\ud83d"}'
    run = baize.request("POST", "/v0/runs", data=body, expect=200).json()["run_id"]
    assert baize.wait(run, "succeeded")["input"] == "a?"


def test_answers_agree_with_the_description(baize, id):
    api, run = OpenAPI.from_dict(baize.get("/v0/openapi.json")), baize.run(close_ticket(id), "waiting_human")
    paths = ["/me", "/agents", "/runs", "/runs/nope", "/hitl/pending", "/conversations", "/audit", "/users"]
    for path in (*paths, *(f"/runs/{run}{part}" for part in ("", "/events", "/approvals"))):
        response = baize.request("GET", f"/v0{path}")
        api.validate_response(RequestsOpenAPIRequest(response.request), RequestsOpenAPIResponse(response))


def test_a_pinned_secret_is_in_no_reply_and_survives_sending_the_agent_back(baize, tickets):
    replies = [baize.put("/v0/agents/keyed", {"pin": {"password": "hunter2-pinned", "queue": "it"}})]
    replies += [baize.get(path) for path in ("/v0/agents", "/v0/audit", "/v0/agents/keyed")]
    assert "hunter2-pinned" not in str(replies)
    baize.put("/v0/agents/keyed", replies[-1])
    baize.approve(baize.start(script(call("create_ticket", title="t")), "keyed"))
    assert tickets.writes()[0].json == {"title": "t", "password": "hunter2-pinned", "queue": "it"}


def test_null_for_an_empty_field_is_left_out_and_never_stands_for_every_tool(baize, id):
    run = baize.run(close_ticket(id), "waiting_human")
    baize.post(f"/v0/runs/{run}/resume", {"decision": "approve", "comment": None})
    assert baize.events(run, "hitl.resumed")[0]["comment"] == ""
    baize.put("/v0/agents/nil", {"pin": {"queue": "it"}})
    agent = baize.put("/v0/agents/nil", {"system": "s", "skills": None, "pin": None})
    assert (agent["system"], agent["skills"], agent["pin"]) == ("s", [], {"queue": "it"})
    assert baize.put("/v0/agents/none", {"tools": None}, 400)["error"]["message"].startswith("tools:")
    assert baize.post("/v0/runs", [], 400)["error"]["message"] == "The body must be a JSON object."


def test_a_masked_pin_that_was_edited_or_copied_is_refused(baize):
    shown = baize.put("/v0/agents/hooked", {"pin": {"config": {"url": "old", "secret": "hunter2-pinned"}}})
    edited = {"pin": {"config": shown["pin"]["config"] | {"url": "new"}}}
    for path, body in (("/v0/agents/hooked", edited), ("/v0/agents/copy", shown)):
        assert baize.put(path, body, 400)["error"]["message"].startswith("pin.config: [masked] hides")
    assert baize.put("/v0/agents/hooked", shown) == shown
