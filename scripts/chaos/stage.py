"""A server with one of everything in it, for the fuzzers of its doors."""

import re
from collections import defaultdict
from contextlib import contextmanager

from scripts.chaos.check import tracebacks
from scripts.chaos.mutations import sample
from tests.harness import Baize, Model, Tickets, close_ticket, usual_config
from tests.inbox.sending import SECRET, channel, send
from tests.stub import Answer, Stub

EVAL = "/v0/settings/eval"
PATIENCE_S = 60
URL = re.compile(r"https?:[^\s\"']*", re.I)
LOCAL = ("command", "cwd", "tls")
SKILL = "---\nname: triage\ndescription: Sort tickets.\n---\nRead first.\n"


class ForgivingModel(Model):
    def usual(self, seen):
        try:
            return super().usual(seen)
        except ValueError:  # The script in the input was damaged too.
            return self.say("Done.")


class Stage:
    def __init__(self, server, model, tickets):
        self.server, self.model, self.tickets = server, model, tickets
        self.ids = defaultdict(list)  # By the word that comes before them in a path.
        self.requests = 0
        self.reached = set()  # Routes that accepted something.
        self._found = {}
        self._logged = (server.folder / "log").stat().st_size

    def furnish(self):
        """Again and again, as the fuzzers decide, change and delete things."""
        server, ids, tickets = self.server, self.ids, self.tickets
        ids.clear()
        self.model.seen.clear()
        tickets.seen.clear()
        server.put("/v0/users/ann", {"role": "operator"})
        server.put("/v0/agents/spare", {"system": "Help."})
        server.request("DELETE", "/v0/connectors/spare")
        server.put("/v0/connectors/spare", self.connector())
        server.request("POST", "/v0/skills", files={"file": ("SKILL.md", SKILL)})
        server.request("POST", "/v0/users/ann/tokens", {})
        ids["tokens"] = re.findall(r'"id":"(\w+)"', server.request("GET", "/v0/users/ann/tokens").text)
        ids.update(
            users=["ann"], agents=["spare"], connectors=["spare"], accounts=["spare"], skills=["triage"]
        )
        ids.update(
            tools=["spare_get_ticket", "spare_update_ticket"], inbox=["alerts"], channels=["messenger"]
        )
        ids["destinations"] = ["webhook:hook"]
        ids["deliveries"] = [one["id"] for one in server.get("/v0/outbox/deliveries", state="dead")["items"]]
        started = [
            server.start(close_ticket(7)),
            send(server, "alerts", {"input": close_ticket(8), "idempotency_key": str(self.requests)}, None)[
                "run_id"
            ],
        ]
        for approval in server.pending(started[0]):
            server.decide(approval)
        ids["conversations"] = [server.wait(run)["conversation_id"] for run in started]
        ids["runs"], ids["approvals"] = started, [one["approval_id"] for one in server.pending(started[1])]
        expected = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": ["update_ticket"]}
        case = server.request("POST", f"{EVAL}/cases", {"run_id": started[0], "replace": True, **expected})
        ids["cases"] = [case.json()["id"]] if case.ok else []
        replay = server.request("POST", f"{EVAL}/replays", {"case_ids": ids["cases"]})
        ids["replays"], ids["results"] = [replay.json()["id"]] if replay.ok else [], ["0", "1"]
        for channel_id in ("messenger", "slack"):
            server.request("POST", "/v0/chat/links", {"channel": channel_id, "peer": "U1", "user": "ann"})
        ids["links"] = [str(one["id"]) for one in server.get("/v0/chat/links")["items"]]

    def connector(self):
        auth = {"static": {"headers": {"X-Key": "secret"}}}
        rules = [sample("config")["connectors"][0]["rules"][0] | {"tools": ["spare_refund"]}]
        spec = f"{self.tickets.url}/openapi.json"
        return {
            "spec_url": spec,
            "base_url": self.tickets.url,
            "prefix": "spare_",
            "auth": auth,
            "rules": rules,
        }

    def confined(self, value, key=""):
        """Whatever could be an address becomes our stub's, and nothing names a command or a file."""
        if isinstance(value, dict):
            safe = {name: self.confined(inner, name) for name, inner in value.items() if name not in LOCAL}
            is_described = safe.keys() & {"spec", "spec_url", "spec_content"}
            return safe | {"base_url": self.tickets.url} if is_described else safe
        if isinstance(value, list):
            return [self.confined(inner, key) for inner in value]
        if (
            value
            and isinstance(value, str | int | float)
            and key.startswith("spec")
            and key != "spec_content"
        ):
            return f"{self.tickets.url}/openapi.json"
        if isinstance(value, str):
            return self.tickets.url if value and key.endswith("url") else URL.sub(self.tickets.url, value)
        return value

    def judge(self, route, status, request):
        """`status` is None for a request that got no answer. 502 is how Baize reports a service's failure."""
        self.requests += 1
        if status and status < 400:
            self.reached.add(route)
        with (self.server.folder / "log").open(errors="replace") as log:
            log.seek(self._logged)
            traces, self._logged = tracebacks(log.read()), log.tell()
        for trace in traces:
            where = re.findall(r'baize/([\w/.]+)", line (\d+)', trace)[-1:]
            self.report(f"{where} {trace.splitlines()[-1][:200]}", f"{route}: {request}", str(where))
        if not traces and status in (None, 500):
            self.report(f"{route} got {status or 'no answer'}", request)

    def report(self, problem, request, key=None):
        self._found.setdefault(key or problem, f"{problem}\n    after {ascii(request)[:600]}")

    @property
    def failures(self):
        return list(self._found.values())


@contextmanager
def stage(folder):
    with ForgivingModel() as model, Tickets() as tickets, Stub(lambda seen: Answer({}, 410)) as gone:
        config = usual_config(
            model,
            tickets,
            {"timeout_s": 5},
            inbox=[channel("alerts")],
            webhooks=[sample("config")["webhooks"][0] | {"url": gone.url}],
            chat=[{"id": "messenger", "agent_id": "agent", "secret": SECRET, "outbound_url": gone.url}],
            slack={"agent_id": "agent", "bot_token": "xoxb-a", "signing_secret": SECRET, "api_url": gone.url},
        )
        with Baize(folder, config) as server:
            yield Stage(server, model, tickets)
