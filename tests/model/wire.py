"""What providers put on the wire."""

import json

from baize.model.client import Model
from baize.model.settings import ModelSettings
from tests.stub import Answer, Stub

KEY = "sk-test-0123456789"
HELLO = [{"role": "user", "content": "Hello"}]


def model_at(stub, **settings):
    return Model(ModelSettings(**{"base_url": f"{stub.url}/v1", "name": "m", "api_key": KEY} | settings))


def provider(*answers, **options):
    """Gives the answers in turn, and then the last one again. One that is callable is made afresh."""

    def answer(seen):
        chosen = answers[min(len(stub.seen), len(answers)) - 1]
        return chosen() if callable(chosen) else chosen

    stub = Stub(answer, **options)
    return stub


def reply_to(answer, **options):
    with provider(answer) as stub:
        return model_at(stub).complete(HELLO, **options)


def whole(finish="stop", **message):
    return {"choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}]}


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def event(chunk):
    return b"data: %b\n\n" % json.dumps(chunk, ensure_ascii=False).encode()


def stream(*chunks, end=b"data: [DONE]\n\n"):
    return Answer(b"".join(map(event, chunks)) + end, headers={"Content-Type": "text/event-stream"})


def call(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


def error(status, message, headers=None, **fields):
    return Answer({"error": {"message": message} | fields}, status, headers or {})
