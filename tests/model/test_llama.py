"""Against a real llama.cpp. Set BAIZE_TEST_LLAMA_URL to a server with a context of at most 8,192 tokens."""

import json
import os

import pytest

from baize.model.client import ContextOverflow, Model, ModelError
from baize.model.settings import ModelSettings

URL = os.environ.get("BAIZE_TEST_LLAMA_URL")
PARAMETERS = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOL = json.dumps({"type": "function", "function": {"name": "get_ticket", "parameters": PARAMETERS}}).encode()

pytestmark = pytest.mark.skipif(not URL, reason="needs llama.cpp at BAIZE_TEST_LLAMA_URL")


def llama(stream=True, max_tokens=48, url=URL):
    extra = {"temperature": 0, "max_tokens": max_tokens}
    return Model(ModelSettings(base_url=url, name="any", stream=stream, extra_body=extra))


def asking_for(number):
    """A small model calls a tool only after a few examples."""
    messages = []
    for n in (1, 2, 3):
        function = {"name": "get_ticket", "arguments": json.dumps({"id": n})}
        messages += [
            {"role": "user", "content": f"Get ticket {n}"},
            {"role": "assistant", "tool_calls": [{"id": f"c{n}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": '{"status": "open"}'},
            {"role": "assistant", "content": "It is open."},
        ]
    return [*messages, {"role": "user", "content": f"Get ticket {number}"}]


def answered(messages, reply):
    result = {
        "role": "tool",
        "tool_call_id": reply.message["tool_calls"][0]["id"],
        "content": '{"status": "open"}',
    }
    return [*messages, reply.message, result]


@pytest.mark.parametrize("stream", [True, False])
def test_a_call_and_its_result_make_the_round_trip(stream):
    model, shown = llama(stream), []
    reply = model.complete(asking_for(7), [TOOL])
    assert [(call.name, call.arguments, call.problem) for call in reply.calls] == [
        ("get_ticket", {"id": 7}, None)
    ]
    final = model.complete(answered(asking_for(7), reply), [TOOL], shown.append)
    assert final.usage.prompt_tokens > reply.usage.prompt_tokens
    assert final.text
    assert shown[-1:] == [final.text] * stream


def test_a_cut_call_is_a_problem_and_the_history_is_still_accepted():
    length = llama().complete(asking_for(7), [TOOL]).usage.completion_tokens
    cuts = (llama(max_tokens=n).complete(asking_for(7), [TOOL]) for n in range(length - 6, 0, -3))
    reply = next(reply for reply in cuts if reply.calls)
    assert reply.cut
    assert reply.calls[0].problem
    assert llama(max_tokens=2).complete(answered(asking_for(7), reply), [TOOL]).usage


@pytest.mark.parametrize("stream", [True, False])
def test_an_overflow_is_recognised(stream):
    with pytest.raises(ContextOverflow):
        llama(stream).complete([{"role": "user", "content": "word " * 10_000}])


def test_check_passes_and_finds_a_wrong_url():
    llama(max_tokens=4).check()
    with pytest.raises(ModelError, match="Check base_url"):
        llama(url=f"{URL}/wrong").check()
