"""TLS and proxies. Names under .test only ever reach the proxies that are started here."""

import select
import socket

import pytest
from pydantic import ValidationError

from baize.outbound.http import Http, NotSent, Tls, Unreachable
from tests.outbound.servers import Authority, raw_server
from tests.outbound.test_http import get, post
from tests.stub import Stub


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def test_https_trusts_the_given_authority_and_keeps_the_connection(authority):
    with Stub(tls=authority.server()) as stub:
        http = Http(authority.trusting)
        assert [get(stub.url, http).status for _ in range(2)] == [200, 200]
    assert stub.seen[0].port == stub.seen[1].port


def test_an_authority_can_come_from_the_environment(authority, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.trusting.ca_file))
    with Stub(tls=authority.server()) as stub:
        assert get(stub.url).status == 200


def test_nothing_is_sent_past_a_certificate_that_is_unknown_or_for_another_name(authority):
    with Stub(tls=authority.server()) as stub, pytest.raises(NotSent, match=r"not trusted.*ca_file"):
        post(stub.url)
    with Stub(tls=authority.server("other.test")) as other, pytest.raises(NotSent, match="mismatch"):
        post(other.url, Http(authority.trusting))
    assert stub.seen == other.seen == []


def test_a_handshake_that_fails_or_stalls_is_not_sent():
    plain = raw_server(lambda peer: (peer.recv(9999), peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")))
    with plain as address, pytest.raises(NotSent, match="scheme"):
        post(f"https://{address}")
    silent = raw_server(lambda peer: (peer.recv(9999), peer.recv(9999)))
    with silent as address, pytest.raises(NotSent, match="timed out"):
        post(f"https://{address}", timeout_s=0.3)


def test_a_client_certificate_is_presented(authority):
    with Stub(tls=authority.server(mutual=True)) as stub:
        with pytest.raises(Unreachable):
            get(stub.url, Http(authority.trusting))
        assert post(stub.url, Http(authority.client())).status == 200
    assert len(stub.seen) == 1


@pytest.mark.parametrize("field", ["ca_file", "cert_file"])
@pytest.mark.parametrize(("name", "said"), [("missing.pem", "No such file"), ("text.pem", "PEM")])
def test_an_unusable_file_is_named(tmp_path, field, name, said):
    (tmp_path / "text.pem").write_text("hello")
    with Stub() as stub, pytest.raises(NotSent, match=f"{name}.*{said}"):
        post(stub.url.replace("http", "https"), Http(Tls(**{field: tmp_path / name})))


@pytest.mark.parametrize("fields", [{"key_file": "a.key"}, {"verify": False}])
def test_tls_settings_that_would_be_ignored_are_refused(fields):
    with pytest.raises(ValidationError):
        Tls(**fields)


def test_plain_http_goes_through_the_proxy_that_was_set_at_the_start(monkeypatch):
    with Stub() as proxy, Stub() as local:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//a:b@"))
        http = Http()
        monkeypatch.setenv("HTTP_PROXY", local.url)
        get("http://service.test:81/a%2Fb?c", http)
        get(local.url, http)
        get(local.url.replace("127.0.0.1", "localhost"), http)
    (seen,) = proxy.seen
    assert (seen.target, seen.headers["Host"]) == ("http://service.test:81/a%2Fb?c", "service.test:81")
    assert seen.headers["Proxy-Authorization"] == "Basic YTpi"
    assert [(seen.target, seen.headers["Proxy-Authorization"]) for seen in local.seen] == [("/", None)] * 2


@pytest.mark.parametrize(
    ("host", "proxied"), [("a.inner.test", False), ("192.0.2.7", False), ("outer.test", True)]
)
def test_no_proxy_is_honoured(monkeypatch, host, proxied):
    monkeypatch.setenv("ALL_PROXY", "a:secret@127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", ".inner.test, 192.0.2.0/24")
    with pytest.raises(NotSent) as caught:
        get(f"http://{host}", timeout_s=0)  # The message names the route, and no connection is made.
    assert ("through the proxy http://127.0.0.1:9:" in str(caught.value)) == proxied


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_https_is_tunnelled_and_the_service_never_sees_the_proxys_password(authority, monkeypatch, scheme):
    asked = []

    def tunnel(peer):
        if scheme == "https":
            peer = proxy_context.wrap_socket(peer, server_side=True)
        asked.append(peer.recv(9999))
        with socket.create_connection(stub.server_address) as onward:
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                waiting = select.select([peer, onward], [], [])[0][0]
                if not (data := waiting.recv(65536)):
                    return
                (onward if waiting is peer else peer).sendall(data)

    proxy_context = authority.server()
    with Stub(tls=authority.server("service.test")) as stub, raw_server(tunnel) as address:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://a:b@{address}")
        http = Http(authority.trusting)
        assert [get("https://service.test/a", http).body for _ in range(2)] == [b"{}", b"{}"]
    assert asked[0].startswith(b"CONNECT service.test:443 ")
    assert b"Proxy-Authorization: Basic YTpi" in asked[0]
    seen = stub.seen[0]
    assert (seen.target, seen.headers["Host"], seen.headers["Proxy-Authorization"]) == (
        "/a",
        "service.test",
        None,
    )


def test_a_proxy_that_refuses_or_cannot_be_used_means_not_sent(monkeypatch):
    with raw_server(lambda peer: (peer.recv(9999), peer.sendall(b"HTTP/1.1 407 Who\r\n\r\n"))) as address:
        for scheme, said in (("http", "407"), ("socks5", "must be an http")):
            monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://{address}")
            with pytest.raises(NotSent, match=said):
                post("https://service.test/")
