"""Long conversations, against model servers that are as strict as real ones."""

import json
import os
import sqlite3
import time
from collections import deque
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from tests.harness import call, script
from tests.stub import Answer

CONTEXT = 4000


def is_summary(seen):
    return "You summarise" in seen.json["messages"][0]["content"]


class Strict:
    """Refuses a prompt past the context, and any call or result that has lost its other half."""

    def __init__(self, model, summarise):
        self.model, self.summarise, self.refused = model, summarise, []

    def __call__(self, seen):
        if problem := self.problem(seen):
            self.refused.append(problem)
            return Answer({"error": {"message": problem, "code": "context_length_exceeded"}}, 400)
        return self.summarise(seen) if is_summary(seen) else None

    def problem(self, seen):
        if len(seen.body) / 3.5 > CONTEXT:
            return "This model's maximum context length is exceeded."
        unanswered = []
        for message in (*seen.json["messages"], {"role": "end"}):
            if message["role"] == "tool":
                if not unanswered or unanswered.pop(0) != message["tool_call_id"]:
                    return "A result has no call."
            elif unanswered:
                return "A call has no result."
            else:
                unanswered = [asked["id"] for asked in message.get("tool_calls", ())]
        return None


@pytest.fixture(scope="module")
def settings(_model):
    def model(tokens):
        return {"base_url": _model.url, "name": f"m{tokens}", "stream": False, "context_tokens": tokens}

    agents = [{"id": "agent", "system": "Be brief.", "max_steps": 60}, {"id": "overrated", "model": "big"}]
    return {"model": model(CONTEXT), "models": {"big": model(100_000)}, "agents": agents}


def turn(n):
    return f"Question {n}, {'请' * 40}. " + script(
        [call("get_ticket", id=n), call("list_tickets")], f"Answer {n}."
    )


def test_three_hundred_turns_fit_a_small_context_and_the_history_stays_whole(baize, model):
    model.before = strict = Strict(model, lambda seen: model.say("Tickets were read. " * 30))
    runs = [baize.run(turn(n), conversation_id="long") for n in range(300)]
    assert strict.refused == []
    prompts = [seen.json["messages"] for seen in model.seen if not is_summary(seen)]
    sizes = [len(json.dumps(prompt)) for prompt in prompts]
    assert sum(sizes[-200:]) < 1.2 * sum(sizes[100:300])
    compactions = sum(len(baize.events(run, "context.compacted")) for run in runs)
    assert sum(after[: len(before)] != before for before, after in pairwise(prompts)) == compactions < 100
    assert "Tickets were read." in prompts[-1][1]["content"]
    assert len(baize.get("/v0/conversations/long/messages", limit=500)["items"]) == 600


def test_one_long_run_is_compacted_and_keeps_its_input(baize, model, tickets):
    steps = iter(range(40))

    def carry_on(seen):
        step = next(steps, None)
        return model.say("Finished." if step is None else [call("get_ticket", id=step), call("list_tickets")])

    strict = Strict(model, lambda seen: model.say("So far so good."))
    model.before = lambda seen: strict(seen) or carry_on(seen)
    tickets.before = lambda seen: {"text": "word " * 3000}
    run = baize.run("Read everything.")
    assert (strict.refused, len(baize.results(run))) == ([], 80)
    assert {"role": "user", "content": "Read everything."} in model.seen[-1].json["messages"]


def test_a_failed_summary_falls_back_to_an_outline(baize, model):
    model.before = strict = Strict(model, lambda seen: Answer({"error": {"message": "no"}}, 400))
    notes = [
        baize.events(baize.run(turn(n), conversation_id="failing"), "context.compacted") for n in range(15)
    ]
    assert strict.refused == []
    assert "could not summarise" in next(filter(None, notes))[0]["note"]
    assert "Question 0" in model.seen[-1].json["messages"][1]["content"]


def test_a_context_smaller_than_configured_is_compacted_and_retried(baize, model):
    model.before = strict = Strict(model, lambda seen: model.say("Short."))
    for n in range(25):
        baize.run(turn(n), conversation_id="overrated", agent_id="overrated")
    assert {seen.json["model"] for seen in model.seen} == {"m100000"}
    assert 0 < len(strict.refused) < 5


def test_an_input_too_long_for_the_model_does_not_spoil_its_conversation(baize, model):
    model.before = Strict(model, lambda seen: model.say("A long log was pasted."))
    baize.run("A line of a log. " * 2000, "failed", conversation_id="pasted")
    baize.run("Never mind.", conversation_id="pasted")


def test_streamed_text_is_one_row_that_goes_with_the_turn(launch, model):
    def drafts():
        with closing(sqlite3.connect(server.folder / "data" / "baize.db")) as database:
            return database.execute("SELECT text FROM drafts").fetchall()

    def chunks():
        while not drafts():
            yield b'data: {"choices": [{"delta": {"content": "la"}}]}\n\n'
            time.sleep(0.02)
        shown.extend(drafts())
        yield b'data: {"choices": [{"delta": {"content": "!"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'

    shown = []
    model.before = lambda seen: Answer(chunks(), headers={"Content-Type": "text/event-stream"})
    server = launch(model={"base_url": model.url, "name": "m"})
    run = server.run("Sing.")
    assert server.wait(run)["output"].startswith(shown[0][0])
    assert ([event["type"] for event in server.events(run)], drafts()) == (["run.started", "llm.message"], [])


@pytest.mark.skipif(
    "BAIZE_TEST_DATA" not in os.environ, reason="BAIZE_TEST_DATA names no folder of public files"
)
def test_recorded_conversations_give_the_same_calls_in_the_same_order(launch, model, tickets, tmp_path):
    recordings = json.loads(
        (Path(os.environ["BAIZE_TEST_DATA"]) / "tau-bench/gpt-4o-airline.json").read_text()
    )
    asked = [[c["function"] for m in one["traj"] for c in m.get("tool_calls") or ()] for one in recordings]
    names = sorted({function["name"] for functions in asked for function in functions})
    body = {"content": {"application/json": {"schema": {"type": "object", "additionalProperties": True}}}}
    paths = {f"/{name}": {"post": {"operationId": name, "requestBody": body}} for name in names}
    (spec := tmp_path / "airline.json").write_text(json.dumps(tickets.spec | {"paths": paths}))
    agents = [{"id": "agent", "max_steps": 32}]
    server = launch(agents=agents, connector={"spec": str(spec), "auto_approve": names})
    said, answered = deque(), deque()
    model.before = lambda seen: {"choices": [{"message": said.popleft()}]} if said else model.say("Goodbye.")
    tickets.before = lambda seen: {"text": answered.popleft()}
    for number, (recording, functions) in enumerate(zip(recordings, asked, strict=True)):
        tickets.seen.clear()
        messages = recording["traj"]
        starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
        for start, end in pairwise([*starts, None]):
            said.extend(message for message in messages[start:end] if message["role"] == "assistant")
            answered.extend(
                message["content"] for message in messages[start:end] if message["role"] == "tool"
            )
            server.run(messages[start]["content"], conversation_id=f"tau-{number}")
        expected = [(f"/{function['name']}", json.loads(function["arguments"])) for function in functions]
        assert [(seen.path, json.loads(seen.body or "{}")) for seen in tickets.seen] == expected
        model.seen.clear()
