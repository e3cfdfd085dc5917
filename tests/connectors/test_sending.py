import json
import threading

import pytest

from tests.harness import call, close_ticket, script
from tests.stub import DROP, Answer, free_port

SECRET = "s3cr3t/of+the-connector"
AUTH = {
    "mode": "static",
    "static": {"headers": {"Authorization": f"Bearer {SECRET}", "X-Tenant": "acme-corp"}},
}


def refund(baize, service, status, **settings):
    service.put(auto_approve=[service.tool("refund")], **settings)
    return baize.run(script(call(service.tool("refund"), amount=5)), status)


def test_an_approved_write_arrives_once_with_a_key_and_the_etag_just_read(baize, tickets, id):
    tickets.before = lambda seen: Answer(tickets.usual(seen), headers={"ETag": '"v1"'})
    baize.approve(baize.start(close_ticket(id)))
    (write,) = tickets.writes(id)
    assert write.json == {"status": "closed"}
    assert write.headers["Idempotency-Key"]
    assert write.headers["If-Match"] == '"v1"'
    assert not any("Idempotency-Key" in seen.headers for seen in tickets.seen if seen.method == "GET")


@pytest.mark.parametrize("status", [301, 307, 400, 401, 404, 429])
def test_a_refused_write_is_an_error_and_is_not_repeated(baize, service, status):
    service.before = lambda seen: Answer({"message": "no"}, status, {"Location": "/tickets"})
    (result,) = baize.results(refund(baize, service, "succeeded", idempotent=True))
    assert result["is_error"]
    assert result["content"]["http_status"] == status
    assert len(service.seen) == 1


@pytest.mark.parametrize("answer", [DROP, Answer({}, 500), Answer(b"<html>", 502), Answer({}, 503)])
def test_a_write_that_may_have_landed_is_in_doubt(baize, service, answer):
    service.before = lambda seen: answer
    (approval,) = baize.pending(refund(baize, service, "waiting_human"))
    assert approval["kind"] == "in_doubt"
    assert len(service.seen) == 1


def test_a_write_that_times_out_is_in_doubt(baize, service):
    release = threading.Event()
    service.before = lambda seen: release.wait(30) and None
    (approval,) = baize.pending(refund(baize, service, "waiting_human", timeout_s=1))
    release.set()
    assert approval["kind"] == "in_doubt"
    assert len(service.seen) == 1


def test_a_write_that_never_left_is_an_error(baize, service):
    (result,) = baize.results(refund(baize, service, "succeeded", base_url=f"http://127.0.0.1:{free_port()}"))
    assert result["content"]["error"]["code"] == "not_sent"


def text(body, content_type):
    return Answer(body, headers={"Content-Type": content_type})


@pytest.mark.parametrize(
    ("answer", "content"),
    [
        ({"surprise": [1]}, {"surprise": [1]}),
        ([1, 2], {"data": [1, 2]}),
        (Answer(b"false"), {"data": False}),
        (Answer(b"", 204), {}),
        (Answer(b'\xef\xbb\xbf{"a": NaN}'), {"a": None}),
        (Answer(b'{"a": '), {"raw": '{"a": '}),
        (Answer(b"1],[2"), {"raw": "1],[2"}),
        (text(b"007", "text/plain"), {"raw": "007"}),
        (text(b'{"a": 1}', "text/html"), {"a": 1}),
        (text(b"<h1>Hi</h1>", "text/html"), {"raw": "<h1>Hi</h1>"}),
        (text('{"标题": "打印机"}'.encode("gbk"), "application/json; charset=GBK"), {"标题": "打印机"}),
        (text("é".encode("utf-16"), "text/plain; charset=utf-16"), {"raw": "é"}),
        (text(b"caf\xe9", "text/plain; charset=nonsense"), {"raw": "caf\ufffd"}),
        (Answer([], headers={"x-total-count": "60", "Link": "<?p=2>", "Set-Cookie": "a=b"}),
         {"data": [], "_headers": {"Link": "<?p=2>", "X-Total-Count": "60"}}),
        (Answer(["no"], 404), {"data": ["no"], "http_status": 404}),
    ],
)  # fmt: skip
def test_every_reply_becomes_an_object(service, answer, content):
    service.put()
    service.before = lambda seen: answer
    assert service.read()["content"] == content


@pytest.mark.parametrize(
    "answer",
    [
        *(Answer(b"[" * depth + b"]" * depth) for depth in (184, 200, 100_000)),
        Answer(b'{"a": 1e999, "b": "\\ud800", "c": %s}' % (b"9" * 5000)),
        Answer(b'{"a": 1e999, "b": "\\ud800"}'),
        text(b"+2AA-", "text/plain; charset=utf-7"),
        Answer(b"not gzip", headers={"Content-Encoding": "gzip"}),
    ],
)
def test_a_malformed_reply_does_not_break_its_run(baize, service, answer):
    service.put()
    service.before = lambda seen: answer
    assert len(baize.results(baize.run(script(call(service.tool("list_tickets")))))) == 1


def test_a_binary_reply_is_described_and_not_shown(service):
    service.put()
    service.before = lambda seen: text(b"\x89PNG\r\n\x1a\n\0\0", "image/png")
    assert service.read()["content"]["_binary"].items() >= {"content_type": "image/png", "bytes": 10}.items()


def test_the_model_is_told_that_a_50_mb_reply_was_cut(baize, service, model):
    service.put()
    rows = json.dumps({"id": 1, "body": "x" * 2000}).encode() + b","
    service.before = lambda seen: Answer(iter([b"[", *[rows * 250] * 100, b"{}]"]))
    baize.run(script(call(service.tool("list_tickets"))))
    shown = model.seen[-1].json["messages"][-1]["content"]
    assert len(shown) < 20_000
    assert "the rest was not read" in json.loads(shown)["_truncated"]
    assert json.loads(shown)["data"][0]["id"] == 1


def test_an_echoed_credential_is_blanked_but_a_tenant_is_not(service):
    service.put(auth=AUTH)
    service.before = lambda seen: Answer({"said": f"bad key {SECRET}", "org": seen.headers["X-Tenant"]}, 400)
    assert service.read()["content"] == {"said": "bad key [masked]", "org": "acme-corp", "http_status": 400}
    assert service.seen[-1].headers["Authorization"] == f"Bearer {SECRET}"


def test_credentials_follow_neither_a_redirect_nor_an_operation_to_another_origin(service, stranger):
    service.spec["servers"] = [{"url": service.url}]
    service.spec["paths"]["/tickets"]["get"]["servers"] = [{"url": stranger.url}]
    warnings = service.put(auth=AUTH, base_url=None)["warnings"]
    assert [(one["code"], one["tools"]) for one in warnings] == [
        ("other_origin", [service.tool("list_tickets")])
    ]
    service.before = lambda seen: Answer(b"", 302, {"Location": stranger.url})
    assert service.read()["is_error"]
    assert not stranger.seen
    service.read("list_tickets")
    assert "Authorization" not in stranger.seen[0].headers
