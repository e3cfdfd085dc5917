import json
import threading

import pytest

from tests.harness import call, close_ticket, script
from tests.stub import DROP, Answer, eventually


@pytest.fixture(scope="module")
def settings():
    agents = [
        {"id": "agent", "system": "You look after tickets."},
        {"id": "reader", "tools": ["get_*"]},
        {"id": "support", "pin": {"queue": "support"}},
    ]
    return {"agents": agents, "connector": {"timeout_s": 5}}


def codes(baize, run):
    return [result["content"].get("error", {}).get("code") for result in baize.results(run)]


def offered(seen):
    return {tool["function"]["name"]: tool["function"] for tool in seen.json.get("tools", ())}


def test_a_run_reads_asks_sends_once_and_reports(baize, tickets, id):
    run = baize.run(close_ticket(id), "waiting_human")
    assert tickets.writes() == []
    state = baize.approve(run)
    (write,) = tickets.writes()
    assert (write.method, write.path, write.json) == ("PATCH", f"/tickets/{id}", {"status": "closed"})
    assert (state["output"], state["writes"], state["total_tokens"]) == (
        "Done.",
        {"applied": 1, "failed": 0},
        30,
    )
    events = baize.events(run)
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert [event["type"] for event in events if event["type"] != "llm.usage"] == [
        *("run.started", "llm.tool_call", "tool.result", "llm.tool_call"),
        *("hitl.waiting", "hitl.resumed", "tool.result", "llm.message"),
    ]
    asked = baize.events(run, "llm.tool_call")
    assert [(one["turn"], one["effect"], one["resource"]) for one in asked] == [
        (1, "read", f"tickets:/tickets/{id}"),
        (2, "write", f"tickets:/tickets/{id}"),
    ]


def test_reads_of_one_turn_are_logged_first_and_run_together(baize, tickets, model):
    together = threading.Barrier(3, timeout=4)
    tickets.before = lambda seen: together.wait() and None
    run = baize.run(script([call("get_ticket", id=n) for n in (1, 2, 3)]))
    kinds = [event["type"] for event in baize.events(run) if "tool" in event["type"]]
    assert kinds == ["llm.tool_call"] * 3 + ["tool.result"] * 3
    answers = [one for one in model.seen[-1].json["messages"] if one["role"] == "tool"]
    assert [(one["tool_call_id"], json.loads(one["content"])["id"]) for one in answers] == [
        ("c0", 1),
        ("c1", 2),
        ("c2", 3),
    ]


def test_every_failure_goes_back_to_the_model(baize, tickets):
    tickets.before = lambda seen: {"/tickets/5": DROP, "/tickets/6": Answer(b"", 500)}.get(seen.path)
    broken = {"name": "update_ticket", "arguments": '{"id": 1, "status": "clo'}
    turns = [call("nope"), call("get_ticket"), broken, call("update_ticket", id=1, status="gone")]
    run = baize.run(script(*turns, *(call("get_ticket", id=n) for n in (5, 6, 10**7))))
    results = baize.results(run)
    assert [result["is_error"] for result in results] == [True] * 7
    assert codes(baize, run)[:4] == ["unknown_tool", *["invalid_arguments"] * 3]
    assert [result["content"].get("http_status") for result in results[5:]] == [500, 404]
    assert baize.events(run, "hitl.waiting") == tickets.writes() == []


def test_a_read_that_trickles_meets_its_deadline(baize, tickets):
    done = threading.Event()
    tickets.before = lambda seen: Answer(iter(lambda: None if done.wait(0.2) else b" ", None))
    (result,) = baize.results(baize.run(script(call("get_ticket", id=1))))
    done.set()
    assert result["is_error"]


def test_after_sixteen_steps_comes_one_turn_without_tools(baize, model):
    run = baize.run(script(*[call("list_tickets")] * 30, "I ran out of steps."))
    assert [bool(seen.json.get("tools")) for seen in model.seen] == [True] * 16 + [False]
    assert baize.wait(run)["output"] == "I ran out of steps."


def test_a_call_in_the_last_turn_is_not_executed(baize, model, tickets):
    model.before = lambda seen: model.say(call("list_tickets"))
    assert "max_steps" in baize.wait(baize.start("go on for ever"), "failed")["error"]
    assert len(tickets.seen) == 16


def test_a_write_stays_on_record_when_the_model_then_fails(baize, model, id):
    run = baize.run(close_ticket(id), "waiting_human")
    model.before = lambda seen: Answer({"error": {"message": "bad key"}}, 401)
    state = baize.approve(run, "failed")
    assert state["writes"]["applied"] == 1
    assert baize.results(run)[-1]["content"]["status"] == "closed"
    assert baize.events(run)[-1]["type"] == "llm.error"


def test_an_agent_can_call_only_its_own_tools(baize, model, tickets, id):
    run = baize.run(close_ticket(id), agent_id="reader")
    assert list(offered(model.seen[0])) == ["get_ticket"]
    assert (codes(baize, run), tickets.writes()) == ([None, "unknown_tool"], [])


def test_a_misspelt_pin_fails_the_run_before_any_call(baize, tickets):
    baize.put("/v0/agents/loose", {"pin": {"qeue": "support"}})
    tickets.seen.clear()
    run = baize.wait(baize.start(script(call("list_tickets")), "loose"), "failed")
    assert "pins 'qeue'" in run["error"]
    assert not tickets.seen


def test_pinned_arguments_are_hidden_filled_in_and_cannot_be_chosen(baize, model, tickets):
    turns = [call("list_tickets"), call("list_tickets", queue="hr"), call("create_ticket", title="t")]
    run = baize.run(script(*turns), "waiting_human", agent_id="support")
    baize.approve(run)
    assert "queue" not in json.dumps(model.seen[0].json["tools"])
    assert codes(baize, run) == [None, "invalid_arguments", None]
    read, write = tickets.seen
    assert (read.query, write.json) == ({"queue": ["support"]}, {"title": "t", "queue": "support"})


def test_secrets_in_results_reach_neither_the_log_nor_the_model(baize, model, tickets):
    tickets.before = lambda seen: {"token": "s3cret-value", "next_page_token": "abc"}
    run = baize.run(script(call("list_tickets"), call("create_ticket", password="[masked]")))
    assert baize.results(run)[0]["content"] == {"token": "[masked]", "next_page_token": "abc"}
    assert b"s3cret" not in model.seen[-1].body
    assert (codes(baize, run)[1], tickets.writes()) == ("invalid_arguments", [])


def test_a_large_result_is_cut_and_the_rest_can_be_read(baize, model, tickets):
    tickets.before = lambda seen: {"rows": [{"id": n, "body": f"{n} " * 900} for n in range(100)]}

    def ask_for_more(seen):
        if len(seen.json["messages"]) == 4:
            cut = json.loads(seen.json["messages"][-1]["content"])["_cut"]
            return model.say(call("read_result", call_id=cut["call_id"], path="rows.99.body"))

    model.before = ask_for_more
    first, rest = baize.results(baize.run(script(call("list_tickets"))))
    assert len(json.dumps(first["content"])) < 20_000
    assert rest["content"] == {"value": "99 " * 900}
    assert ["read_result" in offered(seen) for seen in model.seen] == [False, True, True]


def test_cancel_stops_a_run_in_the_middle_of_a_model_call(baize, model, tickets):
    release = threading.Event()
    model.before = lambda seen: release.wait(30) and None
    run = baize.start(script(call("list_tickets")))
    eventually(lambda: model.seen)
    assert baize.post(f"/v0/runs/{run}/cancel")["status"] == "cancelled"
    release.set()
    assert baize.post(f"/v0/runs/{run}/cancel", expect=409)["error"]["code"] == "not_active"
    baize.run("another run, by the end of which the first had its chance")
    assert [event["type"] for event in baize.events(run)] == ["run.started", "run.cancelled"]
    assert tickets.seen == []


def test_a_follow_up_sees_the_conversation_and_what_was_not_sent(baize, model, id):
    first = baize.wait(baize.start(close_ticket(id)), "waiting_human")
    again = {"agent_id": "agent", "input": "and now?", "conversation_id": first["conversation_id"]}
    assert baize.post("/v0/runs", again, 409)["error"]["code"] == "conversation_busy"
    baize.decide(baize.pending(first["id"])[0], "reject", comment="Not today.")
    baize.run("and now?", conversation_id=first["conversation_id"])
    messages = model.seen[-1].json["messages"]
    roles = ["system", "user", "assistant", "tool", "assistant", "tool", "assistant", "user"]
    assert [message["role"] for message in messages] == roles
    assert "not_sent" in messages[5]["content"]
    assert "Not today." in messages[6]["content"]


def test_unknown_fields_of_a_message_survive_a_pause_and_a_restart(launch, model):
    def think_aloud(seen):
        answer = model.usual(seen)
        answer["choices"][0]["message"] |= {"reasoning_content": "hmm", "extra_content": {"sig": "x"}}
        return answer

    model.before = think_aloud
    server = launch()
    run = server.run(script(call("create_ticket", title="t")), "waiting_human")
    server.restart().approve(run)
    echoed = model.seen[-1].json["messages"][2]
    assert (echoed["reasoning_content"], echoed["extra_content"]) == ("hmm", {"sig": "x"})
    assert server.events(run, "llm.thinking")[0] == {"turn": 1, "text": "hmm"}


def test_a_large_catalog_is_searched_and_never_offered_whole(launch, model, tickets, tmp_path):
    paths = {
        f"/zoo/{n}": {"get": {"operationId": f"count_herd_{n}", "summary": f"Count herd {n}"}}
        for n in range(300)
    }
    paths["/okapi"] = {"get": {"operationId": "find_okapi", "summary": "Find the okapi"}}
    (spec := tmp_path / "zoo.json").write_text(
        json.dumps(tickets.spec | {"paths": tickets.spec["paths"] | paths})
    )
    server = launch(connector={"spec": str(spec)})
    queries = iter(["okapi", *(f"count herd {n}" for n in range(0, 300, 22))])
    model.before = lambda seen: (
        (query := next(queries, None)) and model.say(call("search_tools", query=query))
    )
    server.run("change the ticket")
    first, second = offered(model.seen[0]), offered(model.seen[1])
    assert {"search_tools", "update_ticket", "get_ticket"} <= first.keys()
    assert list(second) == list(dict.fromkeys([*first, "find_okapi"]))
    assert len(json.dumps(model.seen[0].json["tools"], separators=",:")) <= 24_000
    assert max(len(offered(seen)) for seen in model.seen) <= 128


def test_runs_past_the_cap_queue_in_order(launch, model):
    server, release = launch(max_active_runs=1), threading.Event()
    model.before = lambda seen: release.wait(30) and None
    runs = [server.start(f"run {n}") for n in range(4)]
    assert [server.get(f"/v0/runs/{run}")["status"] for run in runs] == ["running", *["queued"] * 3]
    release.set()
    server.wait(runs[-1], "succeeded")
    assert [seen.json["messages"][-1]["content"] for seen in model.seen] == [f"run {n}" for n in range(4)]
