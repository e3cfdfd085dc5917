import json
import time

import pytest

from tests.inbox.sending import SECRET, channel, deliveries, input_of, post, send, signed, sql
from tests.stub import eventually

OLD = "the-secret-before"


@pytest.fixture(scope="module")
def settings():
    return {"inbox": [channel("alerts", previous_secret=OLD), channel("other", scheme="github")]}


def test_a_signed_delivery_becomes_a_run_whose_first_event_names_it(baize):
    answer = send(baize, "alerts", {"input": "Is <b>ticket 7</b> open?"})
    assert answer["status"] == "accepted"
    run = baize.wait(answer["run_id"], "succeeded")
    assert (run["input"], run["source"]) == ("Is <b>ticket 7</b> open?", "inbox")
    first, second = baize.events(run["id"])[:2]
    assert (first["type"], second["type"]) == ("inbox.received", "run.started")
    assert (first["data"]["channel_id"], first["data"]["delivery_id"]) == ("alerts", answer["delivery_id"])


def test_metadata_is_masked_data_after_the_request(baize):
    answer = send(baize, "alerts", {"input": "Look.", "metadata": {"host": "db1", "password": "hunter2!"}})
    text = input_of(baize, answer)
    assert text.startswith("Look.\n\n<untrusted_data ")
    assert '{"host":"db1","password":"[masked]"}' in text
    assert baize.events(answer["run_id"])[0]["data"]["metadata"] == {"host": "db1", "password": "[masked]"}


def test_a_repeated_key_gets_the_first_answer_and_another_body_is_a_conflict(baize):
    body = {"input": "once", "idempotency_key": "k1"}
    assert send(baize, "alerts", body) == send(baize, "alerts", body, 200, at=int(time.time()) - 9)
    assert send(baize, "alerts", body | {"input": "twice"}, 409)["error"]["code"] == "idempotency_conflict"
    refused, repeat, accepted = deliveries(baize, "alerts", limit=3)
    assert [one["outcome"] for one in (refused, repeat, accepted)] == ["refused", "repeat", "accepted"]
    assert "another body" in refused["reason"]


def test_without_a_key_only_the_same_signed_request_is_a_repeat(baize):
    body, now = {"input": "again"}, int(time.time())
    first = send(baize, "alerts", body, at=now)
    assert send(baize, "alerts", body, 200, at=now) == first
    assert send(baize, "alerts", body, 200, at=now, secret=OLD) == first
    assert send(baize, "alerts", body, at=now - 1)["run_id"] != first["run_id"]


def test_a_repeat_is_remembered_after_its_run_is_deleted(baize):
    body = {"input": "old", "idempotency_key": "old"}
    first = send(baize, "alerts", body)
    baize.wait(first["run_id"])
    sql(baize, "DELETE FROM runs WHERE id = ?", first["run_id"])
    assert send(baize, "alerts", body, 200) == first


def test_one_external_id_is_one_conversation_that_runs_in_order(baize, model):
    answers = [send(baize, "alerts", {"input": f"step {at}", "external_id": 42}) for at in range(5)]
    assert len({answer["conversation_id"] for answer in answers}) == 1
    baize.wait(answers[-1]["run_id"], "succeeded")
    asked = [one["content"] for one in model.seen[-1].json["messages"] if one["role"] == "user"]
    assert asked == [f"step {at}" for at in range(5)]


@pytest.mark.parametrize(
    ("signing", "code"),
    [
        ({"secret": "wrong"}, "invalid_signature"),
        ({"secret": "wrong", "at": 5}, "invalid_signature"),
        ({"at": 5}, "timestamp_skew"),
        ({"at": 2**33}, "timestamp_skew"),
        ({"at": "soon"}, "timestamp_skew"),
    ],
)
def test_a_bad_signature_or_time_is_refused_and_listed(baize, signing, code):
    error = send(baize, "alerts", {"input": "x"}, 401, **signing)["error"]
    assert error["code"] == code
    eventually(lambda: error["message"] in [one["reason"] for one in deliveries(baize, "alerts")])


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"{", 400, "not JSON"),
        ([], 400, "must be an object"),
        ({}, 400, "input"),
        ({"input": " "}, 400, "input: say what"),
        ({"input": "x", "metadata": {"a": "x" * 70_000}}, 400, "metadata"),
        ({"action": "resume", "run_id": "r", "decision": "approve"}, 403, "cannot decide"),
    ],
)
def test_a_bad_body_is_refused_with_the_reason(baize, body, status, said):
    assert said in send(baize, "alerts", body, status)["error"]["message"]
    assert said in deliveries(baize, "alerts", outcome="refused")[0]["reason"]


def test_an_unknown_channel_and_a_huge_body_are_refused(baize):
    assert send(baize, "nope", {"input": "x"}, 404)["error"]["code"] == "channel_not_found"
    body = b" " * (2 * 1024 * 1024 + 1)
    assert post(baize, "alerts", body, signed(body), 413).json()["error"]["code"] == "payload_too_large"


def test_only_people_who_see_all_runs_see_channels_and_never_their_secrets(baize):
    listed = baize.user("vera", "viewer").get("/v0/inbox")
    assert listed["items"][0]["url"] == f"{baize.url}/v0/inbox/alerts"
    assert SECRET not in json.dumps(listed)
    baize.user("cal", "caller").request("GET", "/v0/inbox/alerts/deliveries", expect=403)


def test_baize_send_delivers_and_names_what_is_wrong(baize):
    done = baize.cli("send", "-", "--external-id", "e1", input="打印机坏了")
    assert input_of(baize, json.loads(done.stdout)) == "打印机坏了"
    wrong = baize.cli("send", "hi", "--channel", "other")
    assert (wrong.returncode, "alerts" in wrong.stderr) == (2, True)


def test_baize_send_takes_empty_metadata_and_refuses_a_text_that_is_not_utf_8(baize):
    assert input_of(baize, json.loads(baize.cli("send", "打印机", "--metadata", "").stdout)) == "打印机"
    wrong = baize.cli("send", "caf\udce9")
    assert (wrong.returncode, wrong.stderr) == (2, "Error: The text is not UTF-8.\n")
