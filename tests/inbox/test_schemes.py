"""Each scheme as its vendor describes it. docs/inbox.md names the sources."""

import base64
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import settings as tuning
from hypothesis import strategies as st
from standardwebhooks import Webhook
from werkzeug.datastructures import Headers

from baize.channels.schemes import SCHEMES
from baize.errors import Unauthorized
from tests.inbox.sending import SECRET, channel, deliveries, digest, encoded, input_of, issue, post, sql

OLD = "the-secret-before"
EVERYBODY = "It's a Secret to Everybody"
OWN_VECTOR = "f5ff45bb39e58d74c578dd06017040867dddcc7ecaf6f7f521bd6b4cba8904c4"
GITHUB_VECTOR = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


def whsec(secret):
    return "whsec_" + base64.b64encode(secret.encode()).decode()


def standard(body, secret, id):
    now = datetime.now(UTC)
    signatures = [Webhook(whsec(key)).sign(id, now, body.decode()) for key in ("another", secret)]
    stamp = str(int(now.timestamp()))
    return {"webhook-id": id, "webhook-timestamp": stamp, "webhook-signature": " ".join(signatures)}


def stamped_grafana(body, secret, id):
    now = str(int(time.time()))
    return {"X-Grafana-Alerting-Signature": digest(f"{now}:".encode() + body, secret).hex(), "X-Time": now}


def alert(fingerprint="f1", status="firing", start="2027-01-01T00:00:00Z"):
    about = {"labels": {"alertname": "DiskFull"}, "annotations": {"summary": "db1 is full"}}
    return {"fingerprint": fingerprint, "status": status, "startsAt": start} | about


def group(*alerts):
    return {"status": alerts[0]["status"], "groupKey": '{}:{alertname="DiskFull"}', "alerts": alerts}


def forge(event_header, id_header, header, prefix=""):
    return lambda body, secret, id: {
        header: prefix + digest(body, secret).hex(),
        id_header: id,
        event_header: "issues",
    }


# Channel: its headers, a payload, that payload's title, and a later payload about the same thing.
SENDERS = {
    "standard": (standard, {"type": "invoice.paid", "data": {}}, "invoice.paid", None),
    "github": (
        forge("X-GitHub-Event", "X-GitHub-Delivery", "X-Hub-Signature-256", "sha256="),
        issue(7, "Slow"),
        "acme/shop#7 issues opened: Slow",
        {"pull_request": {"number": 7}, "repository": {"full_name": "acme/shop"}},
    ),
    "gitea": (
        forge("X-Gitea-Event", "X-Gitea-Delivery", "X-Gitea-Signature"),
        issue(7, "Slow"),
        "acme/shop#7 issues opened: Slow",
        issue(7, "Slower"),
    ),
    "jira": (
        forge("X-Unused", "X-Atlassian-Webhook-Identifier", "X-Hub-Signature", "sha256="),
        {
            "webhookEvent": "jira:issue_created",
            "issue": {"id": "9", "key": "A-1", "fields": {"summary": "Slow"}},
        },
        "A-1 jira:issue_created: Slow",
        {"webhookEvent": "comment_created", "issue": {"id": "9", "key": "MOVED-4"}},
    ),
    "grafana": (
        lambda body, secret, id: {"X-Grafana-Alerting-Signature": digest(body, secret).hex()},
        group(alert(), alert("f2")),
        "firing DiskFull: db1 is full (2 alerts)",
        group(alert(status="resolved")),
    ),
    "stamped": (stamped_grafana, group(alert()), "firing DiskFull: db1 is full", None),
    "pagerduty": (
        lambda body, secret, id: {
            "X-PagerDuty-Signature": f"v1={'0' * 64},v1={digest(body, secret).hex()}",
            "X-Webhook-Id": id,
        },
        {"event": {"event_type": "incident.triggered", "data": {"id": "P1", "title": "Slow"}}},
        "incident.triggered: Slow",
        {"event": {"event_type": "incident.annotated", "data": {"id": "N1", "incident": {"id": "P1"}}}},
    ),
    "sentry": (
        lambda body, secret, id: {
            "Sentry-Hook-Signature": digest(body, secret).hex(),
            "Request-ID": id,
            "Sentry-Hook-Resource": "issue",
        },
        {"action": "created", "data": {"issue": {"id": "42", "title": "KeyError"}}},
        "issue created: KeyError",
        {"action": "triggered", "data": {"event": {"issue_id": "42"}}},
    ),
    "hmac": (
        lambda body, secret, id: {"X-Shop-Hmac": base64.b64encode(digest(body, secret)).decode(), "X-Id": id},
        {"title": "Order 5"},
        "Order 5",
        None,
    ),
    "gitlab": (
        lambda body, secret, id: {"X-Gitlab-Token": secret, "Idempotency-Key": id},
        {
            "object_kind": "issue",
            "project": {"id": 3, "path_with_namespace": "acme/shop"},
            "object_attributes": {"iid": 7, "title": "Slow", "action": "open"},
        },
        "acme/shop issue 7 open: Slow",
        {"object_kind": "note", "project": {"id": 3}, "object_attributes": {"id": 1}, "issue": {"iid": 7}},
    ),
    "alertmanager": (
        lambda body, secret, id: {"Authorization": f"Bearer {secret}"},
        group(alert()),
        "firing DiskFull: db1 is full",
        group(alert(status="resolved")),
    ),
}


@pytest.fixture(scope="module")
def settings():
    special = {
        "standard": {"secret": whsec(SECRET), "previous_secret": whsec(OLD)},
        "stamped": {"scheme": "grafana", "signature": {"timestamp_header": "X-Time"}},
        "hmac": {"signature": {"header": "X-Shop-Hmac", "encoding": "base64", "id_header": "X-Id"}},
    }
    usual = {"previous_secret": OLD}
    return {"inbox": [channel(id, **usual | {"scheme": id} | special.get(id, {})) for id in SENDERS]}


def deliver(baize, name, payload, id, expect=202, secret=SECRET, **headers):
    body = encoded(payload)
    return post(baize, name, body, SENDERS[name][0](body, secret, id) | headers, expect).json()


@pytest.mark.parametrize(
    ("name", "secret", "body", "headers", "now"),
    [
        (
            "baize",
            "s3cret",
            b'{"input":"hello"}',
            {
                "X-Baize-Inbox-Timestamp": "1700000000",
                "X-Baize-Inbox-Signature": f"v1={OWN_VECTOR}",
            },
            1700000000,
        ),
        (
            "standard",
            "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            b'{"test": 2432232314}',
            {
                "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
                "webhook-timestamp": "1614265330",
                "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
            },
            1614265330,
        ),
        (
            "github",
            EVERYBODY,
            b"Hello, World!",
            {"X-Hub-Signature-256": f"sha256={GITHUB_VECTOR}"},
            None,
        ),
        (
            "jira",
            EVERYBODY,
            b"Hello World!",
            {"X-Hub-Signature": "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9"},
            None,
        ),
    ],
)
def test_published_vectors_verify_and_not_with_another_body_or_time(name, secret, body, headers, now):
    scheme, headers = SCHEMES[name], Headers(headers)
    for offset in (-300, 300):
        scheme.verify([secret], headers, body, now and now + offset)
    with pytest.raises(Unauthorized, match="does not match"):
        scheme.verify([secret], headers, body + b" ", now)
    for offset in (-301, 301) if now else ():
        with pytest.raises(Unauthorized, match="within 300 s"):
            scheme.verify([secret], headers, body, now + offset)


@tuning(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from([scheme for scheme in SCHEMES.values() if scheme.header]),
    st.text(st.characters(min_codepoint=32, max_codepoint=255), max_size=80),
    st.booleans(),
)
def test_no_header_verifies_without_the_secret(scheme, value, prefixed):
    headers = Headers(dict.fromkeys(filter(None, (scheme.timestamp_header, scheme.id_header)), value))
    headers[scheme.header] = scheme.prefix * prefixed + value
    with pytest.raises(Unauthorized):
        scheme.verify([whsec(SECRET)], headers, b"{}")


@pytest.mark.parametrize("name", SENDERS)
def test_a_senders_delivery_starts_one_titled_run_under_either_secret(baize, name):
    sign, payload, title, later = SENDERS[name]
    deliver(baize, name, payload, "d1", 401, secret="wrong")
    first = deliver(baize, name, payload, "d1")
    assert baize.events(first["run_id"])[0]["data"]["title"] == title
    assert f'<untrusted_data source="webhook:{name}">\n{title}\n{{' in input_of(baize, first)
    assert deliver(baize, name, payload, "d1", 200, secret=OLD) == first
    if name == "standard":
        assert deliver(baize, name, payload, "d2")["run_id"] != first["run_id"]
    else:
        assert deliver(baize, name, payload, "d2", 200) == first
    if "d1" in sign(b"", SECRET, "d1").values():
        assert deliver(baize, name, payload | {"attempt": 2}, "d1", 200) == first
    if later:
        assert deliver(baize, name, later, "d3")["conversation_id"] == first["conversation_id"]
    assert (
        deliver(baize, name, {"about": "something else"}, "d4")["conversation_id"] != first["conversation_id"]
    )


@pytest.mark.parametrize("name", sorted(SENDERS.keys() - {"gitlab", "alertmanager"}))
def test_a_changed_body_is_refused(baize, name):
    post(baize, name, b'{"amount": 900}', SENDERS[name][0](b'{"amount": 100}', SECRET, "x"), 401)


@pytest.mark.parametrize("name", SENDERS)
def test_a_verified_payload_of_any_shape_is_kept(baize, name):
    odd = {"alerts": 5, "issue": [1], "event": "x", "data": 1, "repository": "r", "object_attributes": 7}
    for at, body in enumerate([b"disk is full", b"[1]", b"17", encoded(odd), encoded({"alerts": [{}, 3]})]):
        text = input_of(baize, deliver(baize, name, body, f"odd{at}"))
        assert body[:4].decode() in text
        assert "built-in method" not in text


def test_in_form_mode_github_signs_the_form_and_gitea_the_payload(baize):
    payload, form = encoded(issue(30, "a+b & 中文")), {"Content-Type": "application/x-www-form-urlencoded"}
    body = urlencode({"payload": payload}).encode()
    for name, covered in (("github", body), ("gitea", payload)):
        answer = post(baize, name, body, SENDERS[name][0](covered, SECRET, "form") | form, 202).json()
        assert "opened: a+b & 中文" in input_of(baize, answer)


def test_pings_are_answered_and_start_nothing(baize):
    assert (
        deliver(baize, "github", {"zen": "z"}, "p", 200, **{"X-GitHub-Event": "ping"})["status"] == "ignored"
    )
    assert (
        deliver(baize, "pagerduty", {"event": {"event_type": "pagey.ping"}}, "p", 200)["status"] == "ignored"
    )
    assert deliveries(baize, "pagerduty", outcome="filtered")[0]["reason"] == "It only tests the connection."


def test_a_group_of_alerts_is_news_only_if_one_of_its_alerts_is(baize):
    def notify(expect, *alerts):
        return deliver(baize, "alertmanager", group(*alerts), "", expect)

    a, b, b_resolved = alert("a"), alert("b"), alert("b", "resolved")
    both = notify(202, a, b)
    assert notify(200, b, a | {"annotations": {"summary": "97% now"}}) == both
    notify(202, a, b_resolved)
    notify(200, a)
    notify(200, a, b)  # A late copy.
    notify(202, a, alert("b", start="2027-01-02T00:00:00Z"))
    # When Prometheus is cut off for a while, its alerts resolve and then return with their old start.
    sql(baize, "UPDATE inbox_marks SET at = at - 60")
    notify(202, a, b)
    notify(200, a, b)
    sql(baize, "UPDATE inbox_marks SET at = at - 60")
    notify(202, a, b_resolved)
