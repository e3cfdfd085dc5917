import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.model.client import AskedCall, Usage
from tests.model.wire import HELLO, call, delta, event, model_at, provider, reply_to, stream, whole
from tests.stub import Answer, Stub


def both(finish="tool_calls", **message):
    """One message, as a whole completion and as a stream."""
    calls = [{"index": index} | entry for index, entry in enumerate(message.get("tool_calls") or ())]
    return whole(finish, **message), stream(delta(**message | {"tool_calls": calls}), delta(finish))


def test_unknown_fields_survive_storage_and_go_back_to_the_provider():
    signed = call(
        "get", '{"id":1}', id="c", type="function", extra_content={"google": {"thought_signature": "S"}}
    )
    message = {
        "content": "Hm.",
        "reasoning_content": "Read it first.",
        "vendor": {"a": [1]},
        "tool_calls": [signed],
    }
    for answer in both(**message):
        with provider(answer) as stub:
            reply = model_at(stub).complete(HELLO)
            model_at(stub).complete([*HELLO, json.loads(json.dumps(reply.message))])
        assert (reply.text, reply.thinking) == ("Hm.", "Read it first.")
        assert stub.seen[1].json["messages"][1] == {"role": "assistant"} | message


@pytest.mark.parametrize("ids", [[None, None, None], ["", "", ""], ["a", "a", "b"], [1, 2, "b"]])
def test_missing_or_reused_ids_become_unique(ids):
    for answer in both(tool_calls=[call("get", f'{{"n":{n}}}', id=sent) for n, sent in enumerate(ids)]):
        reply = reply_to(answer)
        echoed = reply.message["tool_calls"]
        assert [asked.arguments for asked in reply.calls] == [{"n": 0}, {"n": 1}, {"n": 2}]
        assert [entry["function"]["arguments"] for entry in echoed] == ['{"n":0}', '{"n":1}', '{"n":2}']
        assert len({entry["id"] for entry in echoed if entry["id"].isalnum()}) == 3
        assert ids[2] != "b" or echoed[2]["id"] == "b"


@pytest.mark.parametrize(
    ("written", "arguments"),
    [("", {}), (" ", {}), (None, {}), ("null", {}), ({"a": 0}, {"a": 0}), (json.dumps('{"a": 0}'), {"a": 0})],
)
def test_arguments_that_are_empty_or_an_object_are_accepted(written, arguments):
    for answer in both(tool_calls=[call("get", written, id="c")]):
        reply = reply_to(answer)
        assert reply.calls == (AskedCall("get", arguments),)
        assert json.loads(reply.message["tool_calls"][0]["function"]["arguments"]) == arguments


@pytest.mark.parametrize(
    "written", ['{"a": ', "{'a': 1}", '{"a":1}{"a":2}', "[1]", "7", '"text"', "[" * 5000]
)
def test_broken_arguments_are_a_problem_and_do_not_spoil_the_history(written):
    for answer in both(tool_calls=[call("get", written, id="c")]):
        reply = reply_to(answer)
        assert written[:300] in reply.calls[0].problem
        assert reply.message["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("form", [str, json.loads])
def test_arguments_too_deep_to_be_read_back_from_an_event_are_a_problem(form):
    for answer in both(tool_calls=[call("get", form('{"a":' * 150 + "1" + "}" * 150), id="c")]):
        reply = reply_to(answer)
        assert "100 levels" in reply.calls[0].problem
        assert reply.message["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("finish", ["length", "content_filter"])
@pytest.mark.parametrize("written", ['{"id": 1', "", '{"id": 1}'])
def test_the_call_that_was_cut_is_never_executed_even_if_it_parses(finish, written):
    for answer in both(finish, tool_calls=[call("get", "{}", id="a"), call("delete", written, id="b")]):
        reply = reply_to(answer)
        assert reply.cut
        assert [asked.problem is None for asked in reply.calls] == [True, False]


def test_a_call_without_a_name_is_a_problem():
    assert reply_to(whole(tool_calls=[{"id": "c"}])).calls[0].problem


def test_nulls_and_empty_lists_are_not_sent_back():
    for answer in both("stop", content=None, refusal=None, annotations=[], tool_calls=[]):
        assert reply_to(answer).message == {"role": "assistant", "content": ""}


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>\nWhy.\n</think>\n\nSo."},
        {"content": "So.", "reasoning": "Why."},
        {"content": None, "refusal": "So.", "reasoning_content": "Why."},
        {"content": [{"type": "thinking", "thinking": [{"text": "Why."}]}, {"type": "text", "text": "So."}]},
    ],
)
def test_thinking_is_kept_apart_from_the_text(message):
    for answer in both("stop", **message):
        shown = []
        reply = reply_to(answer, on_text=shown.append)
        assert (reply.thinking, reply.text) == ("Why.", "So.")
        assert "Why" not in "".join(shown)


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(
            [
                call("a", "", index=0, id="1"),
                call("b", '{"n":', index=1, id="2"),
                call(None, '{"n":1}', index=0),
                call(None, "2}", index=1),
            ],
            id="interleaved",
        ),
        pytest.param(
            [
                call("a", '{"n":', index=0, id="1"),
                call(None, "1}", index=0),
                call("b", '{"n":2}', index=0, id="2"),
            ],
            id="all at index 0",
        ),
        pytest.param(
            [call("a", '{"n":1}', id="1"), call("b", '{"n"', id="2"), call("", ":2}", id="")], id="no index"
        ),
        pytest.param(
            [call("a", '{"n":1}', index=0, id=""), call("b", {"n": 2}, index=0, id="")], id="no ids"
        ),
        pytest.param(
            [
                call("a", '{"n":', index=0, id="1"),
                call("a", "1}", index=0, id="1"),
                call("a", "", index=0, id="1"),
                call("b", '{"n":2}', index=1, id="1"),
            ],
            id="name and id in every piece",
        ),
        pytest.param(
            [
                call("a", '{"n":', index=0, id="1"),
                call(None, "1}", index=0, id="2"),
                call("b", '{"n":2}', index=1),
            ],
            id="a fresh id in every piece",
        ),
    ],
)
def test_streamed_calls_are_told_apart(pieces):
    reply = reply_to(stream(*(delta(tool_calls=[piece]) for piece in pieces), delta("tool_calls")))
    assert reply.calls == (AskedCall("a", {"n": 1}), AskedCall("b", {"n": 2}))


@pytest.mark.parametrize("count", [b"1e999", b"9" * 20, b"-5"])
def test_an_impossible_token_count_is_left_out(count):
    usage = b'data: {"usage": {"prompt_tokens": %b, "completion_tokens": 2}}\n\n' % count
    assert reply_to(stream(delta("stop", content="Hi"), end=usage)).usage == Usage(0, 2, 2)


def test_chunks_without_choices_or_delta_are_skipped_and_usage_is_read():
    empty = [{}, {"choices": []}, {"choices": None}, {"choices": [{"index": 0}]}, delta(content=None)]
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": None}}
    text = [delta(role="assistant", content=piece) for piece in ("Hel", "lo")]
    shown = []
    reply = reply_to(stream(*empty, *text, delta("stop"), *empty, usage), on_text=shown.append)
    assert (shown, reply.usage, reply.cut) == (["Hel", "Hello"], Usage(7, 2, 9), False)
    assert reply.message == {"role": "assistant", "content": "Hello"}
    assert reply_to(whole(content="Hello")).usage is None


def test_streamed_reasoning_blocks_are_joined_and_sealed_ones_are_not():
    prose = {"type": "reasoning.text", "index": 0, "format": "f"}
    sealed = [{"type": "reasoning.encrypted", "data": data} for data in "AB"]
    pieces = [prose | {"text": "Wh"}, prose | {"text": "y."}, prose | {"signature": "S"}, *sealed]
    reply = reply_to(stream(*(delta(reasoning_details=[piece]) for piece in pieces), delta("stop")))
    assert reply.message["reasoning_details"] == [prose | {"text": "Why.", "signature": "S"}, *sealed]


def test_streamed_content_may_switch_from_parts_to_text():
    thought = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]
    reply = reply_to(
        stream(*(delta(content=piece) for piece in ("", thought, thought, "S", "o")), delta("stop"))
    )
    assert (reply.thinking, reply.text) == ("HmHm", "So")


def test_a_stream_reads_the_same_however_it_is_split():
    pieces = []

    @settings(derandomize=True, deadline=None, database=None, max_examples=60)
    @given(
        st.lists(st.text('a白\u2028\x85\n"\\ 🙂', min_size=1), min_size=1), st.integers(1, 40), st.booleans()
    )
    def check(words, size, crlf):
        written = json.dumps({"words": words})
        chunks = [delta(content=word) for word in words] + [delta(tool_calls=[call("f", index=0)])]
        chunks += [
            delta(tool_calls=[call(None, written[at : at + 9], index=0)]) for at in range(0, len(written), 9)
        ]
        body = b"event: message\n: comment\n" + b"".join(map(event, chunks)) + b"data:[DONE]"
        body = body.replace(b"\n", b"\r\n") if crlf else body
        pieces[:] = [body[at : at + size] for at in range(0, len(body), size)]
        reply = model.complete(HELLO)
        assert (reply.text, reply.calls) == ("".join(words), (AskedCall("f", {"words": words}),))

    with Stub(lambda seen: Answer(iter(pieces))) as stub:
        model = model_at(stub)
        check()
    assert len(stub.seen) <= 60


def test_lone_surrogates_and_nan_give_a_message_that_can_be_stored():
    body = b'{"choices": [{"message": {"content": "a\\ud83d", "score": NaN}}]}'
    assert reply_to(Answer(body)).message == {"role": "assistant", "content": "a?"}
