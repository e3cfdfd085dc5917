import os
import re
import subprocess
import time

import pytest

from baize.access.vault import Vault
from baize.channels.chat import links
from baize.errors import Invalid
from tests.browser import Console, look
from tests.chat.messenger import SECRET, Messenger, link
from tests.harness import ROOT, close_ticket, script
from tests.stub import Answer


@pytest.fixture(scope="module")
def messenger():
    with Messenger() as messenger:
        yield messenger


@pytest.fixture(scope="module")
def settings(messenger):
    return {
        "chat": [
            messenger.settings(previous_secret="older"),
            messenger.settings(id="slow", rate_per_minute=1),
        ]
    }


@pytest.fixture
def peer(id):
    return f"p{id}"


@pytest.fixture
def ann(baize, peer):
    """A caller who is named after the peer that they are linked to."""
    client = baize.user(peer, "caller")
    link(baize, "bridge", peer, peer, account="bot")
    return client


def invitation(baize, messenger, peer, nth=1):
    assert messenger.say(baize, peer, "hello").json()["status"] == "ignored"
    return re.search(r"/ui/chat/link\?token=\S+", messenger.to(peer, nth)[-1]["text"])[0]


def confirm(client, path):
    page = Console(client).post("/ui/chat/link", {"token": path.partition("=")[2]})
    return re.search(r"link [A-Z]{4}-[A-Z]{4}", page.text)[0]


def test_a_message_runs_as_the_linked_user_and_the_reply_comes_back(baize, messenger, ann, peer):
    answer = messenger.say(baize, peer, script("Hi <there>"), context_token="ctx")
    assert (answer.status_code, answer.json()["status"]) == (202, "accepted")
    run = ann.wait(answer.json()["run_id"], "succeeded")
    assert messenger.to(peer, 1) == [
        {
            "kind": "assistant",
            "conversation_id": run["conversation_id"],
            "account": "bot",
            "peer": {"id": peer},
            "text": "Hi <there>",
            "run_id": run["id"],
            "context_token": "ctx",
        }
    ]
    baize.user("other", "caller").request("GET", f"/v0/runs/{run['id']}", expect=404)


def test_the_command_in_the_docs_works_as_printed(baize):
    link(baize, "bridge", "42", "admin", account="bot")
    command = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "chat.md").read_text(), re.DOTALL)[1]
    env = os.environ | {"BAIZE_URL": baize.url, "BAIZE_CHAT_SECRET": SECRET}
    assert b'"accepted"' in subprocess.check_output(
        ["sh", "-c", command.replace("telegram", "bridge")], env=env
    )


def test_messages_queue_in_one_conversation_and_are_answered_in_order(baize, messenger, ann, peer):
    for at in range(5):
        messenger.say(baize, peer, script(f"reply {at}"))
    replies = messenger.to(peer, 5)
    assert [reply["text"] for reply in replies] == [f"reply {at}" for at in range(5)]
    assert len({reply["conversation_id"] for reply in replies}) == 1


def test_a_repeat_starts_nothing_with_or_without_a_key(baize, messenger, ann, peer):
    bare, at = {"event": "message", "account": "bot", "peer": {"id": peer}, "text": "hi"}, int(time.time())
    answers = [messenger.say(baize, peer, "hi", idempotency_key=7) for _ in range(2)]
    answers += [messenger.send(baize, bare, timestamp=at + later) for later in (0, 0, 1)]
    assert [answer.status_code for answer in answers] == [202, 200, 202, 200, 202]
    assert answers[1].json() == {"status": "duplicate"}
    assert len(ann.get("/v0/runs")["items"]) == 3


def test_an_approval_comes_as_a_link_and_a_message_cannot_approve(baize, messenger, ann, peer, tickets, id):
    (approval,) = baize.pending(run := messenger.say(baize, peer, close_ticket(id)).json()["run_id"])
    (notice,) = messenger.to(peer, 1)
    assert notice["kind"] == "notify"
    assert notice["text"].endswith(f"{baize.url}/ui/approvals/{approval['approval_id']}")
    messenger.say(baize, peer, "approve")
    assert run in messenger.to(peer, 2)[1]["text"]
    baize.decide(approval, "reject", comment="Not yet.")
    assert messenger.to(peer, 4)[2]["text"] == "This was rejected. admin rejected update_ticket. Not yet."
    assert not tickets.writes()


def test_a_failed_run_says_so(baize, messenger, ann, peer, model):
    model.before = lambda seen: Answer({"error": {"message": "no"}}, 401)
    messenger.say(baize, peer, "hello")
    (notice,) = messenger.to(peer, 1)
    assert (notice["kind"], notice["text"][:12]) == ("notify", "This failed.")


def test_a_conversation_continued_through_the_api_is_not_echoed_to_the_chat(baize, messenger, ann, peer):
    first = ann.wait(messenger.say(baize, peer, script("one")).json()["run_id"])
    ann.run(script("private"), conversation_id=first["conversation_id"])
    messenger.say(baize, peer, script("two"))
    assert [reply["text"] for reply in messenger.to(peer, 2)] == ["one", "two"]


def test_bad_requests_are_refused_and_other_events_ignored(baize, messenger, ann, peer):
    good = {"event": "message", "account": "bot", "peer": {"id": peer}, "text": "hi"}
    answers = [
        messenger.send(baize, good, secret="wrong"),
        messenger.send(baize, good, timestamp=1),
        messenger.send(baize, good, channel="none"),
        messenger.send(baize, b"{"),
        messenger.send(baize, {"event": "message", "text": "hi"}),
    ]
    codes = ["invalid_signature", "timestamp_skew", "channel_not_found", "invalid_request", "invalid_request"]
    assert [answer.json()["error"]["code"] for answer in answers] == codes
    for body in ({"event": "typing"}, good | {"text": " "}, good | {"text": "x" * 200_001}):
        assert messenger.send(baize, body, secret="older").json()["status"] == "ignored"
    assert "200,000" in messenger.to(peer, 2)[1]["text"]
    assert not ann.get("/v0/runs")["items"]


def test_the_rate_is_per_person_and_a_limited_message_is_not_remembered(baize, messenger):
    def say(peer, key):
        body = {"event": "message", "peer": {"id": peer}, "text": "hi", "idempotency_key": key}
        return messenger.send(baize, body, channel="slow")

    for peer in (1, 2):  # Some messengers' ids are numbers.
        baize.user(f"rated{peer}", "caller")
        link(baize, "slow", peer, f"rated{peer}")
    answers = [say(1, "a"), say(1, "b"), say(1, "b"), say(2, "a")]
    assert [answer.status_code for answer in answers] == [202, 429, 429, 202]
    assert int(answers[1].headers["Retry-After"]) > 0


def test_a_link_follows_its_users_role_and_goes_with_the_user(baize, messenger, ann, peer):
    assert "not linked" in messenger.say(baize, peer, "hi", account="another").json()["reason"]
    baize.put(f"/v0/users/{peer}", {"role": "viewer"})
    assert "may not start" in messenger.say(baize, peer, "hi").json()["reason"]
    baize.request("DELETE", f"/v0/users/{peer}", expect=204)
    baize.user(peer, "admin")
    assert "not linked" in messenger.say(baize, peer, "hi").json()["reason"]


def test_a_name_that_is_used_again_starts_a_new_conversation(baize, messenger, ann, peer):
    first = messenger.say(baize, peer, script("One")).json()
    baize.request("DELETE", f"/v0/users/{peer}", expect=204)
    baize.user(peer, "caller")
    link(baize, "bridge", peer, peer, account="bot")
    second = messenger.say(baize, peer, script("Two")).json()
    assert second["conversation_id"] != first["conversation_id"]


def test_a_peer_that_is_linked_anew_learns_nothing_more_of_its_earlier_user(baize, messenger, ann, peer, id):
    ann.wait(messenger.say(baize, peer, script("The plan.")).json()["run_id"])
    held = messenger.say(baize, peer, close_ticket(id)).json()["run_id"]
    messenger.to(peer, 2)
    ann.request("DELETE", f"/v0/chat/links/{ann.get('/v0/chat/links')['items'][0]['id']}", expect=204)
    heir = baize.user(f"heir{id}", "caller")
    link(baize, "bridge", peer, f"heir{id}", account="bot")
    baize.approve(held)
    run = heir.wait(messenger.say(baize, peer, script("New.")).json()["run_id"])
    assert (run["input"], messenger.to(peer, 3)[2]["text"]) == (script("New."), "New.")


def test_only_an_admin_links_and_people_see_and_remove_only_their_own(baize, messenger, ann, peer):
    new = {"channel": "bridge", "account": "bot", "peer": peer, "user": "admin"}
    other = baize.user("operator", "operator")
    other.post("/v0/chat/links", new, 403)
    baize.post("/v0/chat/links", new, 409)
    baize.post("/v0/chat/links", new | {"user": "nobody"}, 404)
    (own,) = ann.get("/v0/chat/links")["items"]
    assert other.get("/v0/chat/links")["items"] == []
    other.request("DELETE", f"/v0/chat/links/{own['id']}", expect=404)
    ann.request("DELETE", f"/v0/chat/links/{own['id']}", expect=204)
    assert baize.get("/v0/audit", actor=peer)["items"][0]["action"] == "chat.unlinked"
    assert messenger.say(baize, peer, "hi").json()["status"] == "ignored"


def test_a_person_links_themselves_in_the_browser(baize, messenger, peer, signed_in):
    page = signed_in(client := baize.user(peer, "caller"), invitation(baize, messenger, peer))
    look(page, "chat-link")
    page.get_by_text("This is me").click()
    messenger.say(baize, peer, code := page.inner_text("#step pre").lower())
    look(page, "chat-code")
    assert f"linked to {peer}" in messenger.to(peer, 2)[1]["text"]
    assert messenger.say(baize, peer, "hello").status_code == 202
    assert len(client.get("/v0/runs")["items"]) == 1
    page.goto("/ui/chat")
    page.get_by_text("Unlink").click()
    page.get_by_text("No links yet").wait_for()
    assert "not linked" in messenger.say(baize, peer, code).json()["reason"]


def test_an_admin_links_someone_in_the_browser(baize, messenger, peer, signed_in):
    page = signed_in(baize, "/ui/chat")
    page.fill("[name=peer]", f"<b>{peer}</b>")
    page.fill("[name=account]", "bot")
    page.select_option("[name=user]", "admin")
    page.get_by_role("button", name="Link", exact=True).click()
    page.get_by_text(f"<b>{peer}</b> is admin").wait_for()
    look(page, "chat")
    assert messenger.say(baize, f"<b>{peer}</b>", "hello").status_code == 202


def test_confirming_a_forwarded_link_gives_its_sender_nothing(baize, messenger, peer):
    code = confirm(baize, invitation(baize, messenger, peer))
    assert "not linked" in messenger.say(baize, peer, "hello").json()["reason"]
    assert "not linked" in messenger.say(baize, f"{peer}-other", code).json()["reason"]
    for _ in range(links.MOST_TRIES):
        messenger.say(baize, peer, "link BBBB-BBBB")
    assert "not linked" in messenger.say(baize, peer, code).json()["reason"]


def test_an_invitation_needs_a_session_and_cannot_be_altered(baize, messenger, peer):
    path = invitation(baize, messenger, peer)
    assert "/ui/sign-in" in baize.request("GET", path, allow_redirects=False).headers["Location"]
    assert Console(baize).get(path).status_code == 200
    for altered in (path.replace("token=W", "token=X"), path[:-1], "/ui/chat/link?token=é"):
        assert Console(baize).get(altered).status_code == 400


def test_an_invitation_expires(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "LIFE_S", -1)
    service = links.Links(None, Vault(tmp_path, "key"), "")
    token = service.invite(links.Invitation(links.Identity("bridge", "", "1"), "")).partition("token=")[2]
    with pytest.raises(Invalid, match="expired"):
        service.read(token)


def test_half_an_emoji_or_a_null_account_loses_no_message(baize, messenger, ann, peer):
    link(baize, "bridge", peer, peer)
    answer = messenger.say(baize, peer, "cut \ud83d", account=None)
    assert ann.wait(answer.json()["run_id"])["input"] == "cut ?"
    assert "not JSON" in messenger.send(baize, b"{").json()["error"]["message"]
