"""Baize under real gunicorn, between a scripted model and a ticket service that are real servers."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import requests
import yaml

from tests.stub import Answer, Stub, eventually, free_port

ROOT = Path(__file__).parent.parent
ADMIN_TOKEN = "test-admin-token"
ENDED = ("succeeded", "failed", "rejected", "cancelled")


def call(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def script(*turns):
    """An input that tells the model what to do. A turn is a call, a list of calls, or the reply."""
    return "script: " + json.dumps(turns)


def close_ticket(id):
    return script(call("get_ticket", id=id), call("update_ticket", id=id, status="closed"))


class Server(Stub):
    """Set `before` to see each request first. What it returns, unless None, is the answer."""

    def __init__(self, **options):
        self.before = lambda seen: None
        super().__init__(lambda seen: self.before(seen) or self.usual(seen), **options)


class Model(Server):
    """Plays the script in the latest input, and then says "Done."."""

    def usual(self, seen):
        messages = seen.json["messages"]
        start = max(at for at, message in enumerate(messages) if message["role"] == "user")
        _, found, rest = messages[start]["content"].partition("script: ")
        turns = json.JSONDecoder().raw_decode(rest)[0] if found else []
        step = sum(message["role"] == "assistant" for message in messages[start:])
        return self.say(turns[step] if step < len(turns) and seen.json.get("tools") else self.reply(turns))

    def reply(self, turns):
        return turns[-1] if turns and isinstance(turns[-1], str) else "Done."

    def say(self, turn):
        message = {"role": "assistant", "content": turn}
        if not isinstance(turn, str):
            calls = turn if isinstance(turn, list) else [turn]
            asked = [{"id": f"c{at}", "type": "function", "function": one} for at, one in enumerate(calls)]
            message = {"role": "assistant", "content": None, "tool_calls": asked}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return {
            "choices": [choice],
            "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10},
        }


class Tickets(Server):
    """Every id below 1,000,000 is an open ticket until it is changed."""

    def __init__(self, **options):
        self.records, self.lock = {}, threading.Lock()
        self.spec = yaml.safe_load((ROOT / "tests" / "tickets.yaml").read_text())
        super().__init__(**options)

    def ticket(self, id):
        fresh = {"id": id, "title": f"Printer {id} is offline", "status": "open", "priority": 1}
        return self.records.setdefault(id, fresh | {"html_url": f"{self.url}/view/{id}"})

    def writes(self, id=None):
        wanted = re.compile(rf"/tickets/{id}(/.*)?" if id else ".*")
        return [seen for seen in self.seen if seen.method != "GET" and wanted.fullmatch(seen.path)]

    def usual(self, seen):
        with self.lock:
            if seen.path == "/openapi.json":
                return self.spec
            if seen.path == "/tickets" and seen.method == "GET":
                return {"tickets": [self.ticket(1), self.ticket(2)]}
            if seen.path == "/tickets":
                (created := self.ticket(500_000 + len(self.records))).update(seen.json)
                return Answer(dict(created), 201)
            if not (match := re.fullmatch(r"/tickets/(\d{1,6})(/comments)?", seen.path)):
                return {"ok": True} if seen.path == "/refunds" else Answer({"message": "not found"}, 404)
            ticket = self.ticket(int(match[1]))
            if match[2]:
                ticket["comments"] = ticket.get("comments", 0) + 1
                return Answer({"id": 900, **seen.json}, 201)
            if seen.method == "PATCH":
                ticket.update(seen.json)
            return Answer(b"", 204) if seen.method == "DELETE" else dict(ticket)


class Client:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def request(self, method, path, body=None, *, expect=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        response = requests.request(
            method, self.url + path, json=body, headers=headers, timeout=90, **options
        )
        assert expect is None or response.status_code == expect, response.text
        return response

    def get(self, path, **query):
        return self.request("GET", path, params=query, expect=200).json()

    def post(self, path, body=None, expect=200):
        return self.request("POST", path, body, expect=expect).json()

    def put(self, path, body, expect=200):
        return self.request("PUT", path, body, expect=expect).json()

    def patch(self, path, body, expect=200):
        return self.request("PATCH", path, body, expect=expect).json()

    def start(self, input, agent_id="agent", **more):
        return self.post("/v0/runs", {"agent_id": agent_id, "input": input, **more})["run_id"]

    def wait(self, run, status=None):
        """The run once it waits or has ended."""
        state = self.get(f"/v0/runs/{run}", wait=60)
        assert state["status"] in ((status,) if status else ("waiting_human", *ENDED)), state
        return state

    def run(self, input, status="succeeded", **more):
        """The id of a new run, which has reached this status."""
        return self.wait(self.start(input, **more), status)["id"]

    def events(self, run, type=None):
        """All events, or the `data` of those of one type."""
        found = self.get(f"/v0/runs/{run}/events")
        return [event["data"] for event in found if event["type"] == type] if type else found

    def results(self, run):
        return self.events(run, "tool.result")

    def pending(self, run):
        self.wait(run)
        return [
            one for one in self.get(f"/v0/runs/{run}/approvals")["approvals"] if one["state"] == "pending"
        ]

    def decide(self, approval, decision="approve", expect=200, **more):
        body = {"decision": decision, "approval_id": approval["approval_id"], **more}
        return self.post(f"/v0/runs/{approval['run_id']}/resume", body, expect)

    def approve(self, run, status="succeeded"):
        (approval,) = self.pending(run)
        self.decide(approval)
        return self.wait(run, status)


class Baize(Client):
    """A server in a folder of its own, and its admin's client. `plain` is the user's own gunicorn."""

    def __init__(self, folder, config, *, plain=False, env=None):
        listen = config.get("listen") or f"127.0.0.1:{free_port()}"
        super().__init__(f"http://{listen}", ADMIN_TOKEN)
        self.folder, self.config, self.plain, self.process = folder, config | {"listen": listen}, plain, None
        self.file = folder / "baize.yaml"
        self.env = (
            os.environ | {"BAIZE_ADMIN_TOKEN": ADMIN_TOKEN, "BAIZE_CONFIG": str(self.file)} | (env or {})
        )

    def __enter__(self):
        return self.boot()

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def boot(self):
        self.file.write_text(yaml.safe_dump(self.config))
        command = ["baize", "serve"]
        if self.plain:
            workers = str(self.config.get("workers", 1))
            command = ["gunicorn", "-k", "gevent", "-w", workers, "-b", self.config["listen"], "app:app"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=ROOT,
                env=self.env | {"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            eventually(self.is_up, 90)
        except BaseException:
            self.kill()
            raise
        return self

    def is_up(self):
        assert self.process.poll() is None, self.log
        with suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthz", timeout=5).ok

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def kill(self):
        """kill -9 of the master and its workers."""
        if self.process.poll() is None:
            workers = self.workers()
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            eventually(lambda: not any(map(is_running, workers)))

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def restart(self):
        self.kill()
        return self.boot()

    def user(self, name, role):
        self.put(f"/v0/users/{name}", {"role": role})
        return Client(self.url, self.post(f"/v0/users/{name}/tokens", {}, 201)["token"])

    def cli(self, *arguments, **options):
        return cli(*arguments, env=self.env, **options)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1


def cli(*arguments, **options):
    command = [sys.executable, "-m", "baize", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=150, **options)


def usual_config(model, tickets, /, connector=None, **more):
    """One agent, `agent`, with the tools of tickets.yaml. `connector` adds to that connector's settings."""
    spec = str(ROOT / "tests" / "tickets.yaml")
    return {
        "model": {"base_url": f"{model.url}/v1", "name": "scripted", "stream": False},
        "agents": [{"id": "agent", "system": "You look after tickets."}],
        "connectors": [
            {"id": "tickets", "type": "openapi", "spec": spec, "base_url": tickets.url} | (connector or {})
        ],
    } | more
