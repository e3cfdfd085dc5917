import json
import subprocess
import sys
import threading
import time
from datetime import date

import pytest
from pydantic import ValidationError

from baize.model import client
from baize.model.client import ContextOverflow, Model, ModelError
from baize.model.settings import ModelSettings
from tests.model.wire import (
    HELLO,
    KEY,
    call,
    delta,
    error,
    event,
    model_at,
    provider,
    reply_to,
    stream,
    whole,
)
from tests.outbound.servers import Authority
from tests.stub import DROP, Answer, free_port

FINE = stream(delta(content="Fine"), delta("stop"))
TOOL = b'{"type":"function","function":{"name":"get"}}'
SOON = {"retry-after-ms": "1"}


def test_a_request_holds_the_settings_messages_and_tools():
    extra = {"temperature": 0, "parallel_tool_calls": False}
    with provider(FINE) as stub:
        model = model_at(stub, headers={"X-Team": "ops"}, extra_body=extra)
        model.complete(HELLO, [TOOL, TOOL])
        model.complete(HELLO)
    first, second = stub.seen
    plain = {"model": "m", "messages": HELLO, "stream": True, "stream_options": {"include_usage": True}}
    assert first.json == plain | extra | {"tools": [json.loads(TOOL)] * 2}
    assert second.json == plain | {"temperature": 0}
    assert (first.target, first.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (first.headers["X-Team"], first.headers["Content-Type"]) == ("ops", "application/json")
    assert first.port == second.port


@pytest.mark.parametrize(
    ("settings", "more"),
    [({"stream": False}, {}), ({"extra_body": {"stream_options": None}}, {"stream": True})],
)
def test_streaming_and_its_options_can_be_switched_off(settings, more):
    with provider(whole(content="Fine")) as stub:
        assert model_at(stub, **settings).complete(HELLO).text == "Fine"
    assert stub.seen[0].json == {"model": "m", "messages": HELLO} | more


def test_a_provider_that_refuses_stream_options_is_asked_without_them():
    detail = [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]
    with provider(Answer({"object": "error", "message": {"detail": detail}}, 422), FINE) as stub:
        model = model_at(stub)
        assert [model.complete(HELLO).text for _ in range(2)] == ["Fine", "Fine"]
    assert ["stream_options" in seen.json for seen in stub.seen] == [True, False, False]


@pytest.mark.parametrize(
    ("path", "version", "target"),
    [
        ("/v1/", None, "/v1/chat/completions"),
        ("/v1/chat/completions", None, "/v1/chat/completions"),
        ("/gateway?team=a%20b", None, "/gateway/chat/completions?team=a%20b"),
        ("/", date(2024, 10, 21), "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
        ("/openai/deployments/d", "preview", "/openai/deployments/d/chat/completions?api-version=preview"),
    ],
)
def test_the_url_and_key_take_the_form_that_the_endpoint_needs(path, version, target):
    with provider(FINE) as stub:
        model_at(stub, base_url=stub.url + path, api_version=version, api_key=f" {KEY}\n").check()
    (seen,) = stub.seen
    assert seen.target == target
    keys = (seen.headers["api-key"], seen.headers["Authorization"])
    assert keys == ((KEY, None) if version else (None, f"Bearer {KEY}"))


@pytest.mark.parametrize(
    "fields",
    [
        {"base_url": "127.0.0.1:8000/v1"},
        {"base_url": "http://user:secret@127.0.0.1/v1"},
        {"api_key": "secret\nsecret"},
        {"extra_body": {"messages": []}},
        {"timeout_s": 0},
        {"key": "secret"},
    ],
)
def test_bad_settings_are_refused_without_showing_them(fields):
    with pytest.raises(ValidationError, match=next(iter(fields))) as caught:
        ModelSettings(**{"base_url": "http://127.0.0.1/v1", "name": "m"} | fields)
    assert "secret" not in str(caught.value)


def test_ambient_openai_variables_reach_no_provider(monkeypatch):
    with provider(FINE) as stub, provider(FINE) as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "API_VERSION"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient\nAuthorization: Bearer ambient")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        model_at(stub, api_key=None).complete(HELLO)
    assert "ambient" not in str(stub.seen[0].headers)
    assert (stub.seen[0].headers["Authorization"], other.seen) == (None, [])


def test_openai_is_not_imported_before_the_first_call():
    script = """
import sys
from baize.model.settings import ModelSettings
assert not {"requests", "ssl", "gevent"} & set(sys.modules)
from baize.model.client import Model
Model(ModelSettings(base_url="http://127.0.0.1", name="m"))
assert not {"openai", "httpx2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_more_tools_than_providers_take_are_refused_before_sending():
    with provider(FINE) as stub:
        model_at(stub).complete(HELLO, [TOOL] * 128)
        with pytest.raises(ModelError, match="at most 128 tools"):
            model_at(stub).complete(HELLO, [TOOL] * 129)
    assert len(stub.seen) == 1


def test_https_uses_the_tls_settings(tmp_path):
    authority = Authority(tmp_path)
    with provider(FINE, tls=authority.server(mutual=True)) as stub:
        assert model_at(stub, tls=authority.client()).complete(HELLO).text == "Fine"
        with pytest.raises(ModelError, match=r"not trusted.*ca_file"):
            model_at(stub).check()


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(401, f"Incorrect API key provided: {KEY}."), "answered 401: Incorrect.*Check api_key"),
        (error(401, "Incorrect API key provided: sk-test-****6789."), "Check api_key"),
        (Answer([{"error": {"message": "API key not valid."}}], 400), "API key not valid. Check api_key"),
        (error(404, "The model `m` does not exist"), "does not exist. Check the model's name"),
        (
            Answer({"detail": "Not Found"}, 404),
            "/v1/chat/completions answered 404: Not Found. Check base_url",
        ),
        (Answer(b"<html>No model here</html>", 404), "a web page. Check base_url"),
        (Answer(b"<!doctype html><p>Sign in", 200), "a web page. Check base_url"),
        (Answer(b"", 308, {"Location": "/elsewhere"}), "answered 308. Check base_url"),
        (Answer(b"it works"), "not a chat completion"),
        ({"status": "ok"}, "not a chat completion"),
        (whole(tool_calls=["get"]), "not a chat completion"),
        (error(400, "Unsupported parameter: 'top_k'"), "top_k.*extra_body"),
        (error(429, "Slow down", {"Retry-After": "3600"}), "rate limit"),
    ],
)
def test_a_lasting_fault_is_one_request_and_one_clear_message(answer, said):
    with provider(answer) as stub, pytest.raises(ModelError, match=said) as caught:
        model_at(stub, base_url=f"{stub.url}/v1?token=hush-hush").complete(HELLO)
    assert not isinstance(caught.value, ContextOverflow)
    assert not any(secret in str(caught.value) for secret in ("sk-test", "6789", "hush", "<"))
    assert len(stub.seen) == 1


def test_a_dead_server_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(ModelError, match=f"{url}: the connection was refused. Check base_url"):
        Model(ModelSettings(base_url=url, name="m")).check()


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        Answer({"object": "error", "message": "This model's maximum context length is 4096 tokens."}, 400),
        Answer(b"<html>Request Entity Too Large</html>", 413),
        Answer(b'error: {"message": "the request exceeds the available context size"}\n\n'),
    ],
)
def test_a_context_that_is_too_long_is_told_apart(answer):
    with provider(answer) as stub, pytest.raises(ContextOverflow):
        model_at(stub).complete(HELLO)
    assert len(stub.seen) == 1


def test_retry_after_is_honoured():
    times = []

    def noted(answer):
        return lambda: times.append(time.monotonic()) or answer

    with provider(noted(error(429, "Too many tokens", {"Retry-After": "1"})), noted(FINE)) as stub:
        assert model_at(stub).complete(HELLO).text == "Fine"
    assert times[1] - times[0] >= 1


def test_passing_faults_are_retried_with_the_same_request():
    with provider(DROP, error(500, "Oops", SOON), Answer(b"<html>", 502, SOON), FINE) as stub:
        assert model_at(stub).complete(HELLO).text == "Fine"
    assert [seen.body for seen in stub.seen] == [stub.seen[0].body] * 4


def test_retries_are_bounded_and_check_makes_none():
    with provider(error(503, "Overloaded", SOON)) as stub:
        with pytest.raises(ModelError, match="503: Overloaded"):
            model_at(stub).complete(HELLO)
        assert len(stub.seen) == 1 + client.RETRIES
        with pytest.raises(ModelError, match="503: Overloaded"):
            model_at(stub).check()
        assert len(stub.seen) == 2 + client.RETRIES


HALF = [delta(content="Half"), delta(tool_calls=[call("delete", "", index=0)])]


@pytest.mark.parametrize(
    "broken",
    [
        stream(*HALF, end=b""),
        stream(*HALF, end=b'data: {"choi'),
        stream(*HALF, {"error": {"message": "Upstream died"}}),
        stream(*HALF, delta("error")),
        stream(delta(content="Half", tool_calls=[{"function": "delete"}]), delta("tool_calls")),
    ],
)
def test_a_stream_that_breaks_off_starts_over(broken):
    shown = []
    with provider(broken, FINE) as stub:
        reply = model_at(stub).complete(HELLO, on_text=shown.append)
    assert (shown, reply.text, reply.calls) == (["Half", "Fine"], "Fine", ())


def held_open(body, release):
    yield body
    release.wait(60)


def test_a_stream_that_stalls_starts_over():
    release, shown = threading.Event(), []
    with provider(Answer(held_open(event(HALF[0]), release)), FINE) as stub:
        model_at(stub, timeout_s=1).complete(HELLO, on_text=shown.append)
        release.set()
    assert shown == ["Half", "Fine"]


def test_a_stream_that_stays_open_after_its_end_is_a_reply():
    release = threading.Event()
    with provider(Answer(held_open(FINE.body, release))) as stub:
        assert model_at(stub, timeout_s=1).complete(HELLO).text == "Fine"
        release.set()
    assert len(stub.seen) == 1


def test_keep_alive_comments_do_not_hold_a_call_for_ever():
    def comments():
        while True:
            time.sleep(0.01)
            yield b": processing\n\n"

    with provider(lambda: Answer(comments())) as stub, pytest.raises(ModelError, match="timed out"):
        model_at(stub, timeout_s=0.1).check()


def test_a_stream_that_always_breaks_gives_up():
    with (
        provider(stream({"error": "Upstream died"})) as stub,
        pytest.raises(ModelError, match="Upstream died"),
    ):
        model_at(stub).complete(HELLO)
    assert len(stub.seen) == 1 + len(client.PAUSES_S)


def test_an_endless_reply_is_refused():
    with pytest.raises(ModelError, match="limit of 64 MB"):
        reply_to(Answer(iter([b"data: "] + [bytes(1_000_000)] * 70)))


def test_an_error_in_on_text_is_the_callers_own():
    with pytest.raises(ValueError, match="invalid literal"):
        reply_to(FINE, on_text=int)
