import json

import pytest

from tests.harness import call, script
from tests.stub import Answer

AUTH = {
    "static": {"headers": {"Authorization": "Token of-the-connector", "X-Admin-Key": "also-the-connector"}}
}
PASSWORD = "hunter2-hunter2"


@pytest.fixture
def ann(baize):
    return baize.user("ann", "caller")


@pytest.fixture
def bob(baize):
    return baize.user("bob", "caller")


def connect(person, service, expect=200, **proof):
    return person.put(f"/v0/accounts/{service.id}", proof, expect)


def read(person, service):
    (result,) = person.results(person.run(script(call(service.tool("get_ticket"), id=1))))
    return result["content"]


def with_login(service, **login):
    fields = {"username": {"type": "string"}, "password": {"type": "string"}}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    service.spec["paths"]["/login"] = {"post": {"operationId": "login", "requestBody": body}}
    auth = AUTH | {"personal": {"login": {"tool": service.tool("login"), **login}}}
    return service.put(auth=auth, require_login=True)


def test_without_an_account_nothing_is_sent_not_even_with_another_persons(service, ann, bob):
    service.put(auth=AUTH, require_login=True)
    connect(ann, service, token="anns-token")
    assert read(bob, service)["error"]["code"] == "login_required"
    assert not service.seen
    assert [account["connected_at"] for account in bob.get("/v0/accounts")["accounts"]] == [None]


def test_each_run_goes_as_its_own_person_without_the_connectors_credentials(service, ann, bob):
    service.put(auth=AUTH, require_login=[service.tool("get_ticket")])
    connect(ann, service, token="anns-token")
    connect(bob, service, token="Token bobs-token")
    service.before = lambda seen: {"you": seen.headers["Authorization"].split()[1]}
    assert read(ann, service) == read(bob, service) == {"you": "[masked]"}
    assert [seen.headers["Authorization"] for seen in service.seen] == [
        "Token anns-token",
        "Token bobs-token",
    ]
    assert not any("X-Admin-Key" in seen.headers for seen in service.seen)
    ann.run(script(call(service.tool("list_tickets"))))
    assert service.seen[-1].headers["Authorization"] == "Token of-the-connector"


def test_a_write_goes_as_the_person_who_asked_and_not_as_the_approver(baize, service, ann):
    service.put(auth=AUTH, require_login=True)
    connect(ann, service, token="anns-token")
    connect(baize, service, token="admins-token")
    baize.approve(ann.start(script(call(service.tool("refund"), amount=1))))
    assert [seen.headers["Authorization"] for seen in service.seen] == ["Token anns-token"]


def test_an_account_that_is_disconnected_while_the_card_waits_sends_nothing(baize, service, ann):
    service.put(auth=AUTH, require_login=True)
    connect(ann, service, token="anns-token")
    run = ann.run(script(call(service.tool("refund"), amount=1)), "waiting_human")
    ann.request("DELETE", f"/v0/accounts/{service.id}", expect=204)
    baize.approve(run)
    assert baize.results(run)[0]["content"]["error"]["code"] == "login_required"
    assert not service.seen


def test_a_token_goes_where_the_description_says(service, ann):
    service.spec["components"] = {
        "securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "X-Key"}}
    }
    service.put(require_login=True)
    connect(ann, service, token="anns-token")
    read(ann, service)
    assert service.seen[0].headers["X-Key"] == "anns-token"


def test_a_login_yields_a_token_and_no_secret_is_kept_or_shown(baize, service, ann, model):
    tools = with_login(service, token="data.jwt")["tools"]
    assert service.tool("login") not in [tool["name"] for tool in tools]

    def login(seen):
        if seen.path == "/login":
            return (
                {"data": {"jwt": "issued-jwt"}}
                if seen.json["password"] == PASSWORD
                else Answer(seen.json, 401)
            )
        return None

    service.before = login
    refusal = connect(ann, service, 400, username="ann", password="wrong-password")["error"]
    assert refusal["code"] == "login_failed"
    assert "wrong-password" not in refusal["message"]
    reply = connect(ann, service, username="ann", password=PASSWORD)
    assert "Authorization" not in service.seen[0].headers
    read(ann, service)
    assert service.seen[-1].headers["Authorization"] == "Token issued-jwt"
    shown = json.dumps(
        [reply, baize.get("/v0/audit"), baize.log, [seen.json for seen in model.seen]]
    ).encode()
    kept = b"".join(file.read_bytes() for file in (baize.folder / "data").glob("baize.db*"))
    assert not any(secret in shown + kept for secret in (PASSWORD.encode(), b"issued-jwt"))


def test_a_login_yields_a_session_cookie_for_that_person_alone(baize, service, ann):
    with_login(service, cookie="sid")
    baize.patch(f"/v0/tools/{service.tool('list_tickets')}", {"require_login": False})
    cookie = {"Set-Cookie": "sid=anns-session; Path=/; HttpOnly", "Location": "/home"}
    service.before = lambda seen: Answer(b"", 302, cookie) if seen.path == "/login" else None
    connect(ann, service, arguments={"username": "ann", "password": PASSWORD})
    read(ann, service)
    service.read("list_tickets")
    assert [seen.headers["Cookie"] for seen in service.seen] == [None, "sid=anns-session", None]


def test_an_expired_account_asks_for_a_new_login(service, ann):
    service.put(auth=AUTH, require_login=True)
    connect(ann, service, token="anns-token")
    service.before = lambda seen: Answer({}, 401)
    assert read(ann, service)["error"]["code"] == "login_required"
    assert len(service.seen) == 1


def test_an_account_ends_with_its_user(baize, service, ann):
    service.put(require_login=True)
    connect(ann, service, token="anns-token")
    baize.request("DELETE", "/v0/users/ann", expect=204)
    assert read(baize.user("ann", "caller"), service)["error"]["code"] == "login_required"


def test_an_account_does_not_follow_its_connector_to_another_origin(service, stranger, ann):
    service.put(require_login=True)
    connect(ann, service, token="anns-token")
    service.put(require_login=True, timeout_s=9)
    assert read(ann, service)["id"] == 1
    service.put(require_login=True, base_url=stranger.url)
    assert read(ann, service)["error"]["code"] == "login_required"
    assert not stranger.seen
