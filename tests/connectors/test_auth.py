import ssl
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest
import trustme

from tests.harness import Tickets, call, script
from tests.stub import Answer, eventually


def secured(service, **schemes):
    service.spec |= {"components": {"securitySchemes": schemes}, "security": [{name: []} for name in schemes]}


def key(place):
    return {"type": "apiKey", "in": place, "name": "key"}


def basic(text):
    return "Basic " + b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("scheme", "secret", "arrived"),
    [
        (key("header"), {"token": "k3y-value"}, lambda seen: seen.headers["key"] == "k3y-value"),
        (key("query"), {"token": "k3y&value"},
         lambda seen: seen.query == {"queue": ["a"], "key": ["k3y&value"]}),
        (key("cookie"), {"token": "k3y-value"}, lambda seen: seen.headers["Cookie"] == "key=k3y-value"),
        ({"type": "http", "scheme": "bearer"}, {"token": "k3y-value"},
         lambda seen: seen.headers["Authorization"] == "Bearer k3y-value"),
        ({"type": "http", "scheme": "basic"}, {"username": "zoë", "password": "k3y-value"},
         lambda seen: seen.headers["Authorization"] == basic("zoë:k3y-value")),
    ],
)  # fmt: skip
def test_a_scheme_puts_its_secret_in_place_and_an_echo_is_blanked(service, scheme, secret, arrived):
    secured(service, unused=key("header") | {"name": "other"}, main=scheme)
    service.put(auth={"schemes": {"main": secret}})
    service.before = lambda seen: {"echo": [seen.target, *seen.headers.values()]}
    echo = str(service.read("list_tickets", queue="a")["content"])
    assert arrived(service.seen[-1])
    assert "[masked]" in echo
    assert "k3y" not in echo
    assert basic("zoë:k3y-value")[6:] not in echo


@pytest.fixture
def issuer(service, stranger):
    """Issues token-1, token-2, and so on. The service accepts only the latest, unless it is `revoked`."""
    stranger.lasts, stranger.revoked = 3600, None
    stranger.usual = lambda seen: {
        "access_token": f"token-{len(stranger.seen)}",
        "expires_in": stranger.lasts,
    }
    flow = {"tokenUrl": f"{stranger.url}/token", "scopes": {"tickets": ""}}
    secured(service, oauth={"type": "oauth2", "flows": {"clientCredentials": flow}})
    client = {"client_id": "baize", "client_secret": "p:ss word", "scopes": ["tickets"]}
    service.put(auth={"schemes": {"oauth": client}}, auto_approve=[service.tool("refund")])
    service.before = lambda seen: (
        Answer({}, 401) if seen.headers["Authorization"] == f"Bearer {stranger.revoked}" else None
    )
    return stranger


def test_one_oauth_token_serves_many_calls(service, issuer):
    with ThreadPoolExecutor(8) as pool:
        assert not any(result["is_error"] for result in pool.map(lambda _: service.read(), range(8)))
    (asked,) = issuer.seen
    assert asked.headers["Authorization"] == basic("baize:p%3Ass+word")
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["tickets"]}
    assert {seen.headers["Authorization"] for seen in service.seen} == {"Bearer token-1"}


def test_an_oauth_token_is_renewed_before_it_expires(service, issuer):
    issuer.lasts = 1
    eventually(lambda: service.read() and service.seen[-1].headers["Authorization"] == "Bearer token-2")


def test_a_revoked_token_repeats_a_read_but_never_a_write(baize, service, issuer):
    issuer.revoked = "token-1"
    assert not service.read()["is_error"]
    issuer.revoked = "token-2"
    refund = script(call(service.tool("refund"), amount=1))
    assert baize.results(baize.run(refund))[0]["content"]["http_status"] == 401
    assert len(service.writes()) == 1
    assert not baize.results(baize.run(refund))[0]["is_error"]


def test_without_a_token_a_write_is_not_sent_and_not_in_doubt(baize, service, issuer):
    issuer.before = lambda seen: Answer({"error": "invalid_client"}, 500)
    (result,) = baize.results(baize.run(script(call(service.tool("refund"), amount=1))))
    assert result["content"]["error"]["code"] == "auth_failed"
    assert "500 (invalid_client)" in result["content"]["error"]["message"]
    assert not service.seen


def test_a_stored_client_secret_does_not_go_to_another_token_url(baize, service, issuer):
    shown = baize.get(service.path)
    shown["auth"]["schemes"]["oauth"]["token_url"] = f"{service.url}/token"
    assert "Enter it again" in baize.put(service.path, shown, 400)["error"]["message"]


def test_a_private_authority_and_a_client_certificate(launch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    authority.issue_cert("baize.test").private_key_and_cert_chain_pem.write_to_path(
        me := str(tmp_path / "me.pem")
    )
    with Tickets(tls=context) as tickets:
        spec = {"spec": f"{tickets.url}/openapi.json", "base_url": tickets.url}
        baize = launch(
            connectors=[
                {"id": "both", "tls": {"ca_file": ca, "cert_file": me}} | spec,
                {"id": "no-authority", "tls": {"cert_file": me}} | spec,
                {"id": "no-certificate", "tls": {"ca_file": ca}} | spec,
            ]
        )
        assert not baize.post("/v0/tools/list_tickets/try")["is_error"]
        assert "tls.ca_file" in baize.get("/v0/connectors/no-authority")["problem"]
        assert baize.get("/v0/connectors/no-certificate")["tools"] == []


def test_a_static_header_replaces_one_of_its_name_in_another_letter_case(baize, service):
    static = {"headers": {"content-type": "application/vnd.shop+json"}}
    service.put(auth={"static": static}, auto_approve=[name := service.tool("create_ticket")])
    baize.run(script(call(name, title="New")))
    assert service.writes()[0].headers.get_all("Content-Type") == ["application/vnd.shop+json"]


def test_no_setting_gives_every_write_the_same_idempotency_key(service):
    answer = service.put(400, auth={"static": {"headers": {"idempotency-key": "fixed"}}})
    assert "Baize sets this header" in answer["error"]["message"]
