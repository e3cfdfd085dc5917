import gzip
import socket
import threading
import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.outbound.exchange import WRITE_IDLE_S
from baize.outbound.http import MAX_REDIRECTS, Http, Lost, NotSent, Request
from tests.outbound.servers import raw_server
from tests.stub import DROP, Answer, Stub, free_port

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def get(url, http=None, headers=None, timeout_s=20, **options):
    return (http or Http()).send(Request("GET", url, headers or {}), timeout_s=timeout_s, **options)


def post(url, http=None, body=b"{}", timeout_s=20):
    return (http or Http()).send(Request("POST", url, body=body), timeout_s=timeout_s, write=True)


def test_a_request_and_its_answer_arrive_whole():
    with Stub(lambda seen: Answer(b"no", 409, {"ETag": '"7"'})) as stub:
        headers = {"X-Name": "Zoë 白泽", "user-agent": "mine", "Content-Length": "1"}
        response = Http().send(
            Request("PUT", f"{stub.url}/a", headers, b"\x00\xff"), timeout_s=20, write=True
        )
    assert (response.status, response.body, response.truncated) == (409, b"no", False)
    assert response.headers["etag"] == '"7"'
    (seen,) = stub.seen
    assert (seen.method, seen.body, seen.headers.get_all("User-Agent")) == ("PUT", b"\x00\xff", ["mine"])
    assert seen.headers["X-Name"].encode("latin-1").decode() == "Zoë 白泽"


def test_the_url_goes_on_the_wire_byte_for_byte():
    http = Http()
    parts = [
        "a",
        "/",
        "..",
        ".",
        "%2F",
        "%2f",
        "%2e",
        "%7E",
        "%",
        "?",
        "&",
        "=",
        "[",
        "|",
        ";",
        "+",
        "\\",
        "@",
    ]

    @settings(derandomize=True, deadline=None, database=None)
    @given(st.lists(st.sampled_from(parts), max_size=10).map("".join))
    def check(rest):
        get(f"{stub.url}/x{rest}#fragment", http)
        assert stub.seen[-1].target == f"/x{rest}"

    with Stub() as stub:
        check()
        get(f"{stub.url}?q=1", http)
    assert stub.seen[-1].target == "/?q=1"


@pytest.mark.parametrize(
    ("method", "url", "headers"),
    [
        ("POST", "{}/a b?secret", {}),
        ("POST", "{}/é?secret", {}),
        ("POST", "{}/a\r\nX: secret", {}),
        ("GET /", "{}/", {}),
        ("POST", "{}/", {"X-Key": "secret\r\n more"}),
        ("POST", "{}/", {"X Key": "secret"}),
        ("POST", "ftp://127.0.0.1/secret", {}),
        ("POST", "http://user:secret@127.0.0.1:99999/", {}),
        ("POST", "http://secret@/", {}),
        ("POST", "/secret", {}),
    ],
)
def test_a_malformed_request_is_not_sent(method, url, headers):
    with Stub() as stub, pytest.raises(NotSent) as caught:
        Http().send(Request(method, url.format(stub.url), headers), timeout_s=20, write=True)
    assert "secret" not in str(caught.value)
    assert not stub.seen


def test_a_refused_connection_is_not_sent_and_names_only_the_origin():
    port = free_port()
    with pytest.raises(NotSent) as caught:
        post(f"http://user:secret@127.0.0.1:{port}/secret?key=secret")
    assert str(caught.value) == f"Could not connect to http://127.0.0.1:{port}: the connection was refused."


def test_a_name_that_does_not_resolve_is_not_sent():
    with pytest.raises(NotSent, match="does not resolve"):
        post("http://[::1%25nowhere]/")  # An unknown zone fails in the resolver without asking any server.


def test_a_connect_timeout_is_not_sent():
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        address = full.getsockname()
        with socket.create_connection(address), pytest.raises(NotSent, match="timed out"):
            post(f"http://127.0.0.1:{address[1]}", timeout_s=0.2)


def test_a_deadline_that_has_passed_sends_nothing():
    with Stub() as stub:
        http = Http()
        get(stub.url, http)
        with pytest.raises(NotSent, match="timed out"):
            post(stub.url, http, timeout_s=0)
    assert len(stub.seen) == 1


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (b"", "connection was closed"),
        (b"SSH-2.0-secret\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsecret", "part of an answer"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nsecret\r\n", "part of an answer"),
        (b"HTTP/1.1 200 OK\r\nNo secret name: a\r\n\r\n", "malformed"),
        (b"HTTP/1.1 200 OK\r\nServer: secret", "connection was closed"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nsecret\r\n", "malformed"),
        pytest.param(b"HTTP/1.1 200 OK\r\nServer: " + b"secret" * 170_000, "malformed", id="endless head"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 99\r\n\r\n", "connection was closed"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 6\r\n\r\nsecret", "Content-Encoding"),
    ],
)
def test_a_broken_answer_is_lost(answer, said):
    with (
        raw_server(lambda peer: (peer.recv(9999), peer.sendall(answer))) as address,
        pytest.raises(Lost, match=said) as caught,
    ):
        post(f"http://{address}", body=None)
    assert "secret" not in str(caught.value)


def test_the_deadline_is_total_however_steadily_the_body_trickles():
    def trickle():
        while True:
            time.sleep(0.02)
            yield b"."

    with Stub(lambda seen: Answer(trickle())) as stub, pytest.raises(Lost, match="timed out"):
        post(stub.url, timeout_s=1)


def test_an_answer_that_ends_by_closing_is_whole():
    with raw_server(lambda peer: (peer.recv(9999), peer.sendall(b"HTTP/1.0 200 OK\r\n\r\nall"))) as address:
        http = Http()
        assert [get(f"http://{address}", http).body for _ in range(2)] == [b"all", b"all"]


def test_early_hints_are_not_taken_for_the_answer():
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    with raw_server(lambda peer: (peer.recv(9999), peer.sendall(hints + OK))) as address:
        response = get(f"http://{address}")
    assert (response.status, response.body) == (200, b"ok")


def test_a_refusal_that_interrupts_an_upload_is_an_answer():
    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
    with raw_server(lambda peer: (peer.recv(9999), peer.sendall(refusal))) as address:
        assert post(f"http://{address}", body=bytes(30_000_000)).status == 413


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("status", [200, 204])
def test_reads_share_a_connection_until_close(method, status):
    with Stub(lambda seen: Answer(b"body" if status == 200 else b"", status)) as stub:
        http = Http()
        for _ in range(2):
            http.send(Request(method, stub.url), timeout_s=20)
        http.close()
        get(stub.url, http)
    first, second, third = (seen.port for seen in stub.seen)
    assert first == second != third


def test_a_read_survives_a_connection_that_is_dropped_as_it_is_reused():
    answers = iter([1, DROP, 2])
    with Stub(lambda seen: next(answers)) as stub:
        http = Http()
        assert [get(stub.url, http).body for _ in range(2)] == [b"1", b"2"]


def test_a_write_is_never_sent_again():
    with Stub(lambda seen: DROP if seen.method == "POST" else {}) as stub:
        http = Http()
        get(stub.url, http)
        with pytest.raises(Lost):
            post(stub.url, http)
    assert [seen.method for seen in stub.seen] == ["GET", "POST"]


def test_a_write_avoids_a_connection_that_has_idled():
    with Stub() as stub:
        http = Http()
        get(stub.url, http)
        time.sleep(WRITE_IDLE_S + 0.05)
        post(stub.url, http)
    assert stub.seen[0].port != stub.seen[1].port


def test_a_write_avoids_a_connection_that_the_server_has_closed():
    closed = threading.Event()
    with raw_server(lambda peer: (peer.recv(9999), peer.sendall(OK), peer.close(), closed.set())) as address:
        http = Http()
        get(f"http://{address}", http)
        assert closed.wait(20)
        assert post(f"http://{address}", http, body=None).body == b"ok"


@pytest.mark.parametrize(
    ("status", "method", "body"), [(301, "POST", b"q"), (307, "POST", b"q"), (303, "GET", b"")]
)
def test_a_read_follows_a_redirect_within_the_origin(status, method, body):
    with Stub(
        lambda seen: Answer(b"", status, {"Location": "new place?a=%2F"}) if "old" in seen.path else 1
    ) as stub:
        response = Http().send(Request("POST", f"{stub.url}/v1/old", {"X-Key": "k"}, b"q"), timeout_s=20)
    last = stub.seen[-1]
    assert (response.body, last.target, last.headers["X-Key"]) == (b"1", "/v1/new%20place?a=%2F", "k")
    assert (last.method, last.body) == (method, body)


@pytest.mark.parametrize(
    "location",
    ["http://{other}/", "//{other}/", "http://{own}@{other}/", "https://{own}/", "http://[", "ftp://{own}"],
)
def test_a_redirect_to_another_origin_is_the_answer(location):
    def redirect(seen):
        return Answer(b"", 302, {"Location": location.format(own=stub.url[7:], other=other.url[7:])})

    with Stub() as other, Stub(redirect) as stub:
        assert get(stub.url).status == 302
    assert (len(stub.seen), other.seen) == (1, [])


def test_a_write_follows_no_redirect_and_a_read_only_a_few():
    with Stub(lambda seen: Answer(b"", 307, {"Location": "/again"})) as stub:
        assert (post(stub.url).status, len(stub.seen)) == (307, 1)
        assert (get(stub.url).status, len(stub.seen)) == (307, 2 + MAX_REDIRECTS)


def test_no_cookie_or_netrc_entry_is_sent(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with Stub(lambda seen: Answer(headers={"Set-Cookie": "session=1"})) as stub:
        http = Http()
        get(stub.url, http)
        get(stub.url, http)
    assert sorted(stub.seen[1].headers) == ["Accept-Encoding", "Host", "User-Agent"]


def test_a_user_in_the_url_is_basic_auth_unless_a_header_is_given():
    with Stub() as stub:
        url = stub.url.replace("//", "//a:p%40ss@")
        get(url)
        get(url, headers={"authorization": "Bearer t"})
    assert [seen.headers.get_all("Authorization") for seen in stub.seen] == [["Basic YTpwQHNz"], ["Bearer t"]]


@pytest.mark.parametrize(("size", "truncated"), [(100_000, False), (100_001, True), (900_000, True)])
def test_a_body_is_cut_at_the_limit_and_its_rest_reaches_nobody(size, truncated):
    with Stub(lambda seen: Answer(b"x" * size if seen.path == "/big" else b"next")) as stub:
        http = Http()
        response = get(f"{stub.url}/big", http, max_bytes=100_000)
        assert (response.body, response.truncated) == (b"x" * 100_000, truncated)
        assert get(stub.url, http).body == b"next"


def test_decompression_stops_at_the_limit():
    packed = gzip.compress(bytes(50_000_000))
    with Stub(lambda seen: Answer(packed, headers={"Content-Encoding": "gzip"})) as stub:
        tracemalloc.start()
        response = get(stub.url, max_bytes=1000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (response.body, response.truncated) == (bytes(1000), True)
    assert peak < 5_000_000
