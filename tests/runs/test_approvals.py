import threading

import pytest

from tests.harness import call, close_ticket, script
from tests.stub import DROP, Answer, eventually, free_port


@pytest.fixture(scope="module")
def settings():
    return {"connector": {"auto_approve": ["refund"], "require_approval": ["list_tickets"], "timeout_s": 4}}


def two_writes(id):
    return script([call("create_ticket", title=f"first {id}"), call("create_ticket", title=f"second {id}")])


def answering_writes(tickets, answer):
    tickets.before = lambda seen: answer if seen.method != "GET" else None


def in_doubt(baize, tickets, id, answer=DROP):
    answering_writes(tickets, answer)
    run = baize.run(close_ticket(id), "waiting_human")
    baize.approve(run, "waiting_human")
    (doubt,) = baize.pending(run)
    assert doubt["kind"] == "in_doubt"
    answering_writes(tickets, None)
    return run, doubt


def test_the_approver_sees_the_final_request_that_is_then_sent(baize, tickets, id):
    turns = call("get_ticket", id=id), call("update_ticket", id=str(id), priority="3", title=None)
    run = baize.run(script(*turns), "waiting_human")
    (shown,) = (one for one in baize.get("/v0/hitl/pending")["pending"] if one["run_id"] == run)
    assert (shown["tool_name"], shown["arguments"]) == ("update_ticket", {"id": id, "priority": 3})
    baize.approve(run)
    (sent,), request = tickets.writes(), shown["request"]
    assert (request["method"], request["url"]) == (sent.method, tickets.url + sent.target)
    assert request["body"].encode() == sent.body
    assert sent.headers["Idempotency-Key"]


def test_a_secret_argument_is_masked_on_the_card_and_sent_whole(baize, tickets):
    model_wrote = script(call("create_ticket", title="t", password="hunter22"))
    (approval,) = baize.pending(run := baize.start(model_wrote))
    assert "hunter22" not in str([approval, baize.events(run)])
    baize.decide(approval, arguments=approval["arguments"] | {"title": "edited"})
    baize.wait(run, "succeeded")
    assert tickets.writes()[0].json == {"title": "edited", "password": "hunter22"}
    assert "hunter22" not in str([baize.events(run), baize.get("/v0/audit")])


def test_writes_of_one_turn_are_raised_together_and_sent_in_order(baize, tickets, id):
    first, second = baize.pending(run := baize.start(two_writes(id)))
    assert baize.decide(second)["status"] == "waiting_human"
    assert tickets.writes() == []
    baize.decide(first)
    assert baize.wait(run, "succeeded")["writes"]["applied"] == 2
    assert [write.json["title"] for write in tickets.writes()] == [f"first {id}", f"second {id}"]
    assert len({write.headers["Idempotency-Key"] for write in tickets.writes()}) == 2


def test_a_repeated_decision_never_approves_the_next_write(baize, tickets, id):
    run, approve = baize.run(two_writes(id), "waiting_human"), {"decision": "approve"}
    baize.post(f"/v0/runs/{run}/resume", approve)
    baize.wait(run, "waiting_human")
    assert baize.post(f"/v0/runs/{run}/resume", approve, 409)["error"]["code"] == "approval_id_required"
    assert len(tickets.writes()) == 1
    baize.approve(run)
    assert baize.post(f"/v0/runs/{run}/resume", approve, 409)["error"]["code"] == "not_waiting"


def test_reject_ends_the_run_and_nothing_unsent_is_sent(baize, tickets, id):
    first, second = baize.pending(run := baize.start(two_writes(id)))
    baize.decide(second)
    assert baize.decide(first, "reject", comment="No.")["status"] == "rejected"
    assert baize.events(run)[-1]["data"] == {
        "decision": "reject",
        "comment": "No.",
        "approval_id": first["approval_id"],
        "user": "admin",
    }
    assert (tickets.writes(), baize.pending(run)) == ([], [])


def test_cancel_withdraws_the_approval(baize, tickets, id):
    (approval,) = baize.pending(run := baize.start(close_ticket(id)))
    baize.post(f"/v0/runs/{run}/cancel")
    assert baize.decide(approval, expect=409)["error"]["code"] == "not_waiting"
    assert tickets.writes() == []


def test_revise_lets_the_agent_try_again(baize, tickets, model):
    run = baize.start(script(call("create_ticket", title="rude"), call("create_ticket", title="polite")))
    baize.decide(baize.pending(run)[0], "revise", comment="Be polite.")
    assert baize.approve(run)["writes"] == {"applied": 1, "failed": 0}
    assert "Be polite." in model.seen[1].json["messages"][-1]["content"]
    assert [write.json for write in tickets.writes()] == [{"title": "polite"}]


def test_a_gated_read_waits_and_an_exempt_write_does_not(baize, tickets):
    run = baize.run(script(call("refund", amount=1), call("list_tickets")), "waiting_human")
    assert [seen.path for seen in tickets.seen] == ["/refunds"]
    assert baize.approve(run)["writes"]["applied"] == 1
    assert [seen.path for seen in tickets.seen] == ["/refunds", "/tickets"]


@pytest.mark.parametrize("status", [301, 307, 400, 412])
def test_a_refused_write_is_an_error_that_shows_the_record_as_it_is(baize, tickets, id, status):
    answering_writes(tickets, Answer({"message": "no"}, status, {"Location": "/tickets/1"}))
    run = baize.run(close_ticket(id), "waiting_human")
    assert baize.approve(run)["writes"] == {"applied": 0, "failed": 1}
    result = baize.results(run)[-1]
    assert (result["is_error"], result["content"]["http_status"]) == (True, status)
    assert result["content"]["_record_now"]["status"] == "open"
    assert {seen.path for seen in tickets.seen} == {f"/tickets/{id}"}
    assert len(tickets.writes()) == 1


def test_a_write_that_never_left_is_an_error(launch):
    server = launch(connector={"base_url": f"http://127.0.0.1:{free_port()}"})
    run = server.run(script(call("create_ticket", title="t")), "waiting_human")
    assert server.approve(run)["writes"] == {"applied": 0, "failed": 1}


@pytest.mark.parametrize("answer", [DROP, Answer(b"", 500), Answer(b"", 503)], ids=["drop", "500", "503"])
@pytest.mark.parametrize(("decision", "applied"), [("applied", 1), ("not_applied", 0)])
def test_a_write_that_may_have_taken_effect_waits_for_a_person(baize, tickets, id, answer, decision, applied):
    run, doubt = in_doubt(baize, tickets, id, answer)
    assert (doubt["expires_at"], len(baize.results(run))) == (None, 1)
    baize.decide(doubt, "approve", expect=400)
    baize.decide(doubt, decision)
    assert baize.wait(run, "succeeded")["writes"] == {"applied": applied, "failed": 1 - applied}
    assert baize.results(run)[-1]["is_error"] is not bool(applied)
    assert len(tickets.writes()) == 1


def test_a_timeout_is_in_doubt_and_the_card_shows_what_happened(baize, tickets, id):
    done = threading.Event()
    tickets.before = lambda seen: seen.method == "PATCH" and tickets.usual(seen) and done.wait(30)
    run = baize.run(close_ticket(id), "waiting_human")
    baize.approve(run, "waiting_human")
    done.set()
    card = baize.pending(run)[0]["card"]
    assert card["drift"] == [{"field": "status", "old": "open", "new": "closed", "known": True}]


def test_a_resend_carries_the_same_key_and_only_success_settles_it(baize, tickets, id):
    run, doubt = in_doubt(baize, tickets, id)
    answering_writes(tickets, Answer(b"", 409))
    baize.decide(doubt, "resend")
    (again,) = baize.pending(run)
    assert again["kind"] == "in_doubt"
    baize.decide(doubt, "resend", expect=409)
    answering_writes(tickets, None)
    baize.decide(again, "resend")
    assert baize.wait(run, "succeeded")["writes"] == {"applied": 1, "failed": 0}
    assert len(tickets.writes()) == 3
    assert len({(write.headers["Idempotency-Key"], write.body) for write in tickets.writes()}) == 1


def test_cancel_does_not_settle_a_doubt(baize, tickets, id):
    run, doubt = in_doubt(baize, tickets, id)
    assert baize.post(f"/v0/runs/{run}/cancel")["status"] == "waiting_human"
    baize.decide(doubt, "resend", expect=409)
    assert baize.decide(doubt, "applied")["status"] == "cancelled"
    assert (baize.wait(run)["writes"]["applied"], len(tickets.writes())) == (1, 1)


@pytest.mark.parametrize("stop", ["cancelled", "rejected"])
def test_a_run_stopped_with_a_write_on_its_way_ends_with_its_result(baize, tickets, id, stop):
    release = threading.Event()
    tickets.before = lambda seen: release.wait(3) and None
    first, second = baize.pending(run := baize.start(two_writes(id)))
    baize.decide(first)
    eventually(tickets.writes)
    answer = baize.decide(second, "reject") if stop == "rejected" else baize.post(f"/v0/runs/{run}/cancel")
    assert answer["status"] == "running"
    release.set()
    assert baize.wait(run, stop)["writes"]["applied"] == len(tickets.writes()) == 1


def test_an_exempt_write_falls_into_doubt_too(baize, tickets):
    answering_writes(tickets, DROP)
    (doubt,) = baize.pending(baize.start(script(call("refund", amount=1))))
    assert (doubt["kind"], len(tickets.writes())) == ("in_doubt", 1)


def test_only_an_idempotent_connector_is_resent_to_and_only_so_often(launch, tickets):
    server = launch(connector={"idempotent": True, "auto_approve": ["refund"]})
    tickets.before = lambda seen: DROP if len(tickets.seen) != 2 else None
    run = server.run(script(call("refund", amount=1), call("refund", amount=2)), "waiting_human")
    assert [write.json["amount"] for write in tickets.writes()] == [1, 1, 2, 2, 2]
    assert len({write.headers["Idempotency-Key"] for write in tickets.writes()}) == 2
    assert server.pending(run)[0]["kind"] == "in_doubt"


def test_an_approval_expires_and_a_doubt_does_not(launch, tickets):
    server = launch(approval_ttl_s=0.5, connector={"auto_approve": ["refund"]})
    answering_writes(tickets, DROP)
    doubted = server.run(script(call("refund", amount=1)), "waiting_human")
    run = server.start(script(call("create_ticket", title="t")))
    eventually(lambda: server.get(f"/v0/runs/{run}")["status"] == "cancelled")
    assert "expired" in server.events(run, "run.cancelled")[0]["reason"]
    server.post(f"/v0/runs/{run}/resume", {"decision": "approve"}, 409)
    assert (server.pending(doubted)[0]["kind"], len(tickets.writes())) == ("in_doubt", 1)
