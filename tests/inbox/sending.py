"""Senders, written from the protocol and not with the code under test."""

import hmac
import json
import sqlite3
import time
from contextlib import closing

import requests

SECRET = "s3cret-of-the-tests"


def channel(id, **more):
    return {"id": id, "agent_id": "agent", "secret": SECRET} | more


def digest(text, secret=SECRET):
    return hmac.digest(secret.encode(), text, "sha256")


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def signed(body, secret=SECRET, at=None):
    at = str(at or int(time.time()))
    signature = digest(f"{at}.".encode() + encoded(body), secret).hex()
    return {"X-Baize-Inbox-Timestamp": at, "X-Baize-Inbox-Signature": f"v1={signature}"}


def post(baize, id, body, headers, expect=None):
    answer = requests.post(f"{baize.url}/v0/inbox/{id}", encoded(body), headers=headers, timeout=60)
    assert expect in (None, answer.status_code), answer.text
    return answer


def send(baize, id, body, expect=202, **signing):
    return post(baize, id, body, signed(body, **signing), expect).json()


def from_github(baize, id, event, body, expect=202, **headers):
    signature = f"sha256={digest(encoded(body)).hex()}"
    return post(
        baize, id, body, {"X-GitHub-Event": event, "X-Hub-Signature-256": signature} | headers, expect
    ).json()


def deliveries(baize, id, **query):
    return baize.get(f"/v0/inbox/{id}/deliveries", **query)["items"]


def input_of(baize, answer):
    return baize.get(f"/v0/runs/{answer['run_id']}")["input"]


def issue(number, title, body=""):
    account = {"id": 1, "login": "ada", "avatar_url": "https://forge.example/ada.png", "site_admin": False}
    account["html_url"] = "https://forge.example/ada"
    return {
        "action": "opened",
        "issue": {"number": number, "title": title, "body": body, "user": account},
        "repository": {
            "full_name": "acme/shop",
            "clone_url": "https://forge.example/acme/shop.git",
            "html_url": "https://forge.example/acme/shop",
            "forks": 3,
        },
        "sender": account,
    }


def sql(baize, statement, *values):
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db", timeout=30)) as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        return db.execute(statement, values).fetchall()
