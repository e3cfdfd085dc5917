import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest
import requests

from tests.chat.messenger import link
from tests.chat.slack import BOT, Slack, Workspace, buttons, new_ts, shown
from tests.harness import call, close_ticket, script, usual_config
from tests.stub import DROP, Answer, Stub, eventually

ROLES = {"ann": "operator", "bob": "operator", "cal": "caller", "vi": "viewer"}


@pytest.fixture(scope="module")
def _slack():
    with Slack() as slack:
        yield slack


@pytest.fixture
def slack(_slack):
    yield _slack
    _slack.before = lambda seen: None
    assert not _slack.mistakes


@pytest.fixture(scope="module")
def plugin():
    tools = [{"name": "look", "input_schema": {"type": "object"}, "annotations": {"read_only": True}}]
    with Stub(lambda seen: {"tools": tools} if seen.method == "GET" else {"content": {}}) as plugin:
        yield plugin


@pytest.fixture(scope="module")
def settings(_slack, _model, _tickets, plugin):
    policy = {"rules": [{"tools": ["refund"], "approvals": 2}], "require_login": ["list_tickets"]}
    connectors = usual_config(_model, _tickets, policy)["connectors"]
    connectors.append({"id": "ops", "type": "http", "base_url": plugin.url, "follow_ups": True})
    return {"slack": _slack.settings(approvals_channel="CALERTS"), "connectors": connectors}


@pytest.fixture(scope="module")
def people(baize):
    """Each is linked to the member whose id is U and their name."""
    clients = {name: baize.user(name, role) for name, role in ROLES.items()}
    for name in ROLES:
        link(baize, "slack", f"U{name.upper()}", name)
    return clients


@pytest.fixture
def team(baize, people):
    return Workspace(baize)


@pytest.fixture
def room(id):
    return f"C{id}"


@pytest.fixture
def card(team, slack, room, id):
    team.mention("UCAL", room, close_ticket(id))
    return slack.await_message(room, "Approval: update_ticket")


def runs_with(baize, text):
    return [run for run in baize.get("/v0/runs", limit=500)["items"] if text in run["input"]]


def approval_of(baize, card):
    wanted = buttons(card)["Reject"]["value"]
    return next(one for one in baize.get("/v0/hitl/pending")["pending"] if one["approval_id"] == wanted)


def settled(card, text):
    eventually(lambda: text in shown(card))
    assert not buttons(card)


def test_the_url_is_verified_only_with_a_good_recent_signature(team):
    body = json.dumps({"type": "url_verification", "token": "t", "challenge": "abc"})
    assert team.send("events", body, {}).text == "abc"
    for path in ("events", "interactions"):
        assert team.send(path, body, {}, secret="wrong").status_code == 401
        assert team.send(path, body, {}, age_s=400).status_code == 401


def test_a_mention_is_answered_in_its_thread_which_is_a_conversation(team, slack, room, model, people):
    first = team.mention("UCAL", room, f"a < b & {room} " + script("One."))
    assert slack.await_message(room, "One.")["thread_ts"] == first["ts"]
    team.mention("UCAL", room, script("Two."), thread_ts=first["ts"])
    assert slack.await_message(room, "Two.")["thread_ts"] == first["ts"]
    team.mention("UCAL", room, script("Elsewhere."))
    slack.await_message(room, "Elsewhere.")
    said = [[one["content"] for one in seen.json["messages"][1:]] for seen in model.seen]
    assert said[1:] == [[f"a < b & {room} " + script("One."), "One.", script("Two.")], [script("Elsewhere.")]]
    assert runs_with(people["cal"], room)


def test_a_direct_message_starts_a_run(team, slack, id):
    team.direct("UANN", f"D{id}", script("Hello."))
    slack.await_message(f"D{id}", "Hello.")


def test_a_second_speaker_gets_what_the_thread_shows_but_not_what_the_first_ones_tools_read(
    baize, team, slack, room, model, people, id
):
    first = team.mention("UANN", room, script(call("get_ticket", id=id), "It is open."))
    slack.await_message(room, "It is open.")
    team.mention("UCAL", room, f"and {room}?", thread_ts=first["ts"])
    (run,) = runs_with(people["cal"], room)
    baize.wait(run["id"])
    assert f"Printer {id}" in model.seen[1].body.decode()
    assert f"Printer {id}" not in model.seen[2].body.decode()
    assert "The agent: It is open.\n</untrusted_data>" in run["input"]
    assert run["input"].endswith(f"and {room}?")
    assert run["conversation_id"] not in [
        one["id"] for one in people["ann"].get("/v0/conversations")["items"] if one["owner"] == "user:ann"
    ]


def test_a_connected_account_serves_only_its_owners_messages_in_a_thread(team, slack, room, people, tickets):
    people["ann"].put("/v0/accounts/tickets", {"token": "anns-own-token"})
    first = team.mention("UANN", room, script(call("list_tickets"), "Hers."))
    slack.await_message(room, "Hers.")
    team.mention("UCAL", room, room, thread_ts=first["ts"])  # The model plays the script that it overhears.
    run = people["cal"].wait(runs_with(people["cal"], room)[0]["id"], "succeeded")
    assert people["cal"].results(run["id"])[0]["content"]["error"]["code"] == "login_required"
    assert [seen.headers["Authorization"] for seen in tickets.seen] == ["Bearer anns-own-token"]


def test_a_services_follow_up_is_answered_in_the_thread(team, slack, room, plugin):
    first = team.mention("UANN", room, script(call("look"), "Started."))
    slack.await_message(room, "Started.")
    url = plugin.seen[-1].json["context"]["callback_urls"]["event"]
    done = {"name": "done", "follow_up": script("Finished."), "idempotency_key": "k"}
    assert requests.post(url, json=done, timeout=30).ok
    assert slack.await_message(room, "Finished.")["thread_ts"] == first["ts"]


def test_slack_is_answered_while_the_model_and_slacks_api_hang(team, slack, room, model):
    release = threading.Event()
    model.before = slack.before = lambda seen: release.wait(60) and None
    try:
        for member in ("UANN", "USTRANGER"):
            event = {"type": "app_mention", "user": member, "channel": room, "text": script("Late.")}
            assert team.event(event | {"ts": new_ts()}).ok
        eventually(lambda: model.seen)
    finally:
        release.set()
    slack.await_message(room, "Late.")


def test_a_retry_after_a_missed_answer_starts_no_second_run(baize, team, slack, room):
    event = {"type": "app_mention", "user": "UANN", "channel": room, "text": room, "ts": new_ts()}
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db", timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(requests.Timeout):
            team.event(event)
    team.deliver(event)
    assert team.event(event, {"X-Slack-Retry-Num": "2", "X-Slack-Retry-Reason": "http_timeout"}).ok
    team.deliver(event | {"type": "message", "channel_type": "im"})
    slack.await_message(room, "Done.")
    assert len(runs_with(baize, room)) == 1


def test_bots_edits_and_unaddressed_messages_start_nothing(baize, team, slack, room):
    team.mention("UANN", room, room, bot_id="B1")
    team.mention("UANN", room, room, edited={"user": "UANN", "ts": new_ts()})
    team.direct(BOT, room, room)
    team.direct("UANN", room, room, channel_type="channel")
    team.deliver(
        {"type": "message", "subtype": "message_changed", "channel_type": "im", "channel": room, "ts": "1"}
    )
    team.deliver({"type": "channel_created", "channel": {"id": room}})
    team.mention("UANN", room, script("Last."))
    slack.await_message(room, "Last.")
    assert (len(slack.within(room)), runs_with(baize, room)) == (1, [])


@pytest.mark.parametrize(("member", "told"), [("UNEW", "/ui/chat/link?token="), ("UVI", "may not start")])
def test_someone_who_may_not_run_is_told_privately(baize, team, slack, room, member, told):
    team.mention(member, room, room)
    notice = slack.await_message(room, told)
    assert (notice["user"], notice.get("thread_ts"), runs_with(baize, room)) == (member, None, [])


def test_a_click_approves_as_the_linked_user_once(baize, team, slack, room, card, tickets, id):
    assert 'status: "open" → "closed"' in shown(card)
    assert f"PATCH {tickets.url}/tickets/{id}" in shown(card)
    approve = buttons(card)["Approve"]
    team.click("UANN", card, approve)
    settled(card, "Approved by ann.")
    slack.await_message(room, "Done.")
    team.click("UBOB", card, approve)
    assert slack.await_message(room, "already settled")["user"] == "UBOB"
    assert len(tickets.writes(id)) == 1
    assert baize.get("/v0/audit", action="approval.approve", resource=f"/{id}")["items"][0]["actor"] == "ann"


def test_only_those_who_may_approve_can_click(team, slack, room, card, tickets):
    team.click("UCAL", card, buttons(card)["Approve"])
    team.click("UNEW", card, buttons(card)["Reject"])
    assert slack.await_message(room, "may not approve")["user"] == "UCAL"
    assert slack.await_message(room, "/ui/chat/link")["user"] == "UNEW"
    team.click("UBOB", card, buttons(card)["Reject"])
    settled(card, "Rejected by bob.")
    slack.await_message(room, "This was rejected.")
    assert not tickets.writes()


@pytest.mark.parametrize(
    ("decision", "outcome"),
    [
        ({}, "Approved by admin."),
        ({"decision": "revise"}, "admin asked the agent to revise"),
        ({"arguments": {"status": "pending"}}, "Replaced: admin"),
        (None, "Withdrawn"),
    ],
)
def test_a_card_is_updated_when_settled_elsewhere(baize, card, id, decision, outcome):
    approval = approval_of(baize, card)
    if decision is None:
        baize.post(f"/v0/runs/{approval['run_id']}/cancel")
    else:
        edit = {"arguments": {"id": id} | decision["arguments"]} if "arguments" in decision else {}
        baize.decide(approval, **decision | edit)
    settled(card, outcome)
    reminders = lambda: baize.get("/v0/outbox/deliveries", state="waiting")["items"]  # noqa: E731
    eventually(lambda: approval["run_id"] not in [one["run_id"] for one in reminders()])


def test_a_card_is_still_updated_once_its_requester_is_unlinked(baize, team, slack, room, id):
    baize.user(f"gone{id}", "caller")
    made = link(baize, "slack", f"U{id}", f"gone{id}")
    team.mention(f"U{id}", room, close_ticket(id))
    card = slack.await_message(room, "Approval: update_ticket")
    baize.request("DELETE", f"/v0/chat/links/{made['id']}", expect=204)
    baize.decide(approval_of(baize, card))
    settled(card, "Approved by admin.")


def test_an_old_button_cannot_approve_the_card_that_replaced_it(team, slack, room, card, tickets, id):
    tickets.ticket(id)["status"], old = "pending", buttons(card)["Approve"]
    team.click("UANN", card, old)
    fresh = slack.await_message(room, "Changed since the last card")
    team.click("UANN", card, old)
    slack.await_message(room, "already settled")
    assert buttons(fresh)["Approve"]["value"] != old["value"]
    assert not tickets.writes()


def test_a_card_that_needs_two_people_shows_the_first_vote(team, slack, room):
    team.mention("UCAL", room, script(call("refund", amount=5)))
    card = slack.await_message(room, "It needs 2 approvals.")
    team.click("UANN", card, buttons(card)["Approve"])
    slack.await_message(room, "Approved so far by ann.")
    team.click("UBOB", card, buttons(card)["Approve"])
    settled(card, "Approved by ann, bob.")


def test_a_write_in_doubt_links_to_the_console(baize, team, slack, room, card, tickets):
    tickets.before = lambda seen: DROP if seen.method == "PATCH" else None
    run = approval_of(baize, card)["run_id"]
    team.click("UANN", card, buttons(card)["Approve"])
    notice = slack.await_message(room, "In doubt: update_ticket")
    (doubt,) = baize.pending(run)
    assert f"{baize.url}/ui/approvals/{doubt['approval_id']}" in shown(notice)
    assert not buttons(notice)
    baize.decide(doubt, "applied")
    settled(notice, "admin checked: it took effect.")


def test_approvals_from_elsewhere_go_to_the_approvals_channel_without_replies(baize, team, slack, id):
    run = baize.start(close_ticket(id))
    card = slack.await_message("CALERTS", f"Printer {id}")
    team.click("UANN", card, buttons(card)["Approve"])
    settled(card, "Approved by ann.")
    eventually(lambda: baize.get(f"/v0/runs/{run}")["status"] == "succeeded")
    assert slack.within("CALERTS") == [card]


def test_text_from_the_model_and_tools_pings_nobody_and_hides_nothing(team, slack, room, tickets, id):
    ping = "<!channel> @here <@UANN>"
    tickets.ticket(id)["title"] = ping
    edit = call("update_ticket", id=id, title=f"{ping}\u202e\nstatus: open")
    team.mention(
        "UANN", room, script(call("get_ticket", id=id), edit, f"{ping} [safe](https://example.com/x)")
    )
    card = slack.await_message(room, f'→ "{ping}⟨U+202E⟩\\nstatus: open"')
    team.click("UANN", card, buttons(card)["Approve"])
    slack.await_message(room, f"{ping} safe (https://example.com/x)")


def test_a_change_too_long_to_show_says_so_and_has_no_approve_button(team, slack, room):
    team.mention("UANN", room, script(call("create_ticket", title='"长' * 5000)))
    card = slack.await_message(room, "more characters are not shown")
    assert list(buttons(card)) == ["Reject"]


def test_a_long_reply_arrives_whole_and_in_order_through_rate_limits_and_faults(team, slack, room):
    lines, times = [f"Line {at} " + "x" * 200 for at in range(100)], []
    faults = [
        slack.rate_limited(2),
        None,
        {"ok": False, "error": "internal_error"},
        None,
        Answer(b"<html>", 502),
    ]

    def hinder(seen):
        if seen.json["channel"] == room:
            times.append(time.monotonic())
            return faults.pop(0) if faults else None

    slack.before = hinder
    team.mention("UANN", room, script("\n\n".join(lines)))
    slack.await_message(room, "Line 99")
    assert [line for one in slack.within(room) for line in shown(one).split("\n") if line] == lines
    assert (faults, times[1] - times[0] >= 1.9) == ([], True)


def test_what_slack_refuses_is_dead_with_advice_and_can_be_retried(baize, team, slack, room):
    slack.before = lambda seen: seen.json["channel"] == room and {"ok": False, "error": "not_in_channel"}
    team.mention("UANN", room, "hello")
    (dead,) = eventually(lambda: baize.get("/v0/outbox/deliveries")["items"])
    assert dead["error"] == "Slack says not_in_channel. Invite the app to the channel."
    slack.before = lambda seen: None
    assert baize.post("/v0/outbox/destinations/slack/retry") == {"count": 1}
    slack.await_message(room, "Done.")


def test_a_card_whose_posting_was_never_confirmed_is_updated_once_clicked(team, slack, room, id):
    def lose_the_answer(seen):
        if seen.json["channel"] == room and not slack.within(room):
            slack.usual(seen)
            return DROP

    slack.before = lose_the_answer
    team.mention("UANN", room, close_ticket(id))
    eventually(lambda: len(slack.within(room)) == 2)
    cards = slack.within(room)
    team.click("UANN", cards[0], buttons(cards[0])["Approve"])
    for card in cards:
        settled(card, "Approved by ann.")


def test_an_approval_is_brought_up_again_before_it_expires(launch, slack, room, id):
    baize = launch(slack=slack.settings(approvals_channel=room), approval_ttl_s=8)
    baize.start(close_ticket(id))
    card = slack.await_message(room, "Approval: update_ticket")
    assert slack.await_message(room, "still needs approval")["thread_ts"] == card["ts"]
    settled(card, "Expired.")
    assert len(slack.within(room)) == 2


def test_half_an_emoji_loses_no_message(team, slack, room):
    asked = team.mention("UCAL", room, "cut \ud83d " + script("Heard."))
    assert slack.await_message(room, "Heard.")["thread_ts"] == asked["ts"]
