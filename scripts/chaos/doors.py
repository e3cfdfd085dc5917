"""Damaged forms, query strings and bodies, and runs whose model and service answer with damaged JSON."""

import random
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import requests
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, Rule

from baize import console
from baize.web.routes import routes_in
from scripts.chaos import contract
from scripts.chaos.mutations import TEXTS, as_file, mutated, sample, spliced, written
from scripts.chaos.parsers import some_package, some_skill
from scripts.chaos.stage import EVAL, PATIENCE_S
from tests.harness import ENDED, call, script
from tests.inbox.sending import digest, signed
from tests.stub import Answer

REFURNISH = 150  # Requests.
FILLERS = ("ann", "7", "spare", "get_ticket", "closed", "id: 7", '{"id": 7}')  # Valid in many fields.
SPARED = ("/sign-out", "/users/admin", "/tools/get_ticket", "/tools/update_ticket", "/connectors/tickets")


class Page(HTMLParser):
    """Its links and forms, each as a method, a URL and the fields as they are filled in."""

    def __init__(self, html):
        super().__init__()
        self.found, self.fields, self.csrf, self.open = [], {}, None, None
        self.inert = 0  # How many templates are open.
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.inert += tag == "template"
        if self.inert:
            return
        if tag == "form":
            self.fields = {}
            self.found.append((given.get("method", "get").upper(), given.get("action") or "", self.fields))
        self.found += [("GET", given[name], {}) for name in ("href", "hx-get") if given.get(name)]
        self.found += [
            ("POST", given[name], self.fields) for name in ("hx-post", "formaction") if given.get(name)
        ]
        if name := given.get("name"):
            self.open = self.fields.setdefault(name, [])
            if tag not in ("select", "textarea"):
                self.open.append(None if given.get("type") == "file" else given.get("value") or "")
        elif tag == "option":
            self.open.append(given.get("value") or "")
        if name == "csrf":
            self.csrf = given["value"]

    def handle_endtag(self, tag):
        self.inert -= tag == "template"

    def handle_data(self, data):
        if self.lasttag == "textarea" and self.open == []:
            self.open.append(data.removeprefix("\n"))


class Visitor:
    """Finds the console's pages and forms as a person does, and fills them in badly."""

    def __init__(self, stage, dice):
        self.stage, self.dice, self.csrf = stage, dice, ""
        self.routes = {f"{route.method} {route.path}": route for route in routes_in(console)}
        rules = [
            Rule(route.path, endpoint=name, methods=[route.method]) for name, route in self.routes.items()
        ]
        self.map, self.known = Map(rules).bind(""), {}
        self.browser = requests.Session()
        self.browser.post(f"{stage.server.url}/ui/sign-in", {"token": stage.server.token}, timeout=PATIENCE_S)

    def look(self, *paths):
        for path in paths:
            self.send("GET", path, {})

    def act(self):
        dice, eagerness = self.dice, self.dice.choice([0, 0.1, 0.9])
        name = dice.choice(sorted(self.known))
        method, url, form = dice.choice(self.known[name])
        path, query = urlsplit(url)[2:4]
        fields = dict(parse_qsl(query)) | {key: dice.choice(values or [""]) for key, values in form.items()}
        models = [self.routes[name].hints.get(part) for part in ("query", "body")]
        names = [
            *fields,
            *(one.alias or key for model in filter(None, models) for key, one in model.model_fields.items()),
        ]
        fields |= {
            key: dice.choice(FILLERS)
            for key, value in fields.items()
            if value == "" and dice.random() < eagerness
        }
        files = {key: self.upload(path) for key, value in fields.items() if value is None}
        for key in dice.sample(names, min(len(names), dice.randrange(4))):
            fields[key] = spliced(dice, fields.get(key) or "")[: 1000 if method == "GET" else None]
        if dice.random() < 0.1:
            path = f"{path.rpartition('/')[0]}/{quote(dice.choice(TEXTS)[:300], safe='')}"
        self.send(method, path, self.stage.confined(fields), files)

    def upload(self, path):
        if "skill" in path:
            return some_skill(self.dice)[::-1]
        if "connector" in path:
            return "api.json", as_file(self.dice, sample(self.dice.choice(["openapi", "swagger", "postman"])))
        return "cases.json", some_package(self.dice)

    def send(self, method, path, fields, files=None):
        if method == "POST" and any(part in path for part in SPARED):
            return
        headers = {"X-CSRF-Token": self.csrf} | self.dice.choice([{}, {}, {"HX-Request": "true"}])
        options = {"params": fields} if method == "GET" else {"data": fields, "files": files}
        url, status = self.stage.server.url + path, None
        with suppress(requests.Timeout, requests.ConnectionError):
            answer = self.browser.request(
                method, url, headers=headers, allow_redirects=False, timeout=PATIENCE_S, **options
            )
            status = answer.status_code
            if "html" in answer.headers.get("Content-Type", ""):
                self.learn(Page(answer.text), path)
        self.stage.judge(self.route(method, path), status, f"{path} {fields} {files}")

    def learn(self, page, here):
        self.csrf = page.csrf or self.csrf
        for method, url, fields in page.found:
            if (url or here).startswith("/ui/") and (name := self.route(method, urlsplit(url or here).path)):
                self.known[name] = [*self.known.get(name, ())[-7:], (method, url or here, fields)]

    def route(self, method, path):
        with suppress(HTTPException):
            return self.map.match(path, method)[0]
        return None


def fuzz_console(stage, seed, inputs):
    visitor = Visitor(stage, random.Random(seed))
    for number in range(inputs):
        if number % REFURNISH == 0:
            stage.furnish()
            visitor.look(
                *(
                    route.path
                    for name, route in visitor.routes.items()
                    if name.startswith("GET") and "<" not in name
                )
            )
            visitor.look(*(f"/ui/{kind}/{id}" for kind, ids in stage.ids.items() for id in ids[:2]))
            visitor.look(*(f"/ui/channels/inbox/{id}" for id in stage.ids["inbox"]))
            visitor.look(*(f"/ui/evaluation/cases/{id}" for id in stage.ids["cases"]))
        visitor.act()
    return set(visitor.routes)


def fuzz_bodies(stage, seed, inputs):
    """Valid requests, slightly damaged. Whatever is accepted must then be shown without an error."""
    dice, server, ids = random.Random(seed), stage.server, stage.ids
    visitor, read = Visitor(stage, dice), {"arguments": {"id": 7}}
    agent = {name: value for name, value in sample("config")["agents"][0].items() if name != "id"}
    expected = {name: value for name, value in sample("case").items() if name not in ("id", "input")}
    candidate = {"case_ids": ["close"], "system": "Help.", "tool_descriptions": {"get_ticket": "A."}}
    valid = {
        "PUT /v0/agents/spare": (agent, "/ui/agents/spare"),
        "PUT /v0/connectors/spare": (stage.connector(), "/ui/connectors/spare", "/ui/connectors/spare/edit"),
        "PUT /v0/connectors/shop": (
            {"spec_content": sample("openapi")},
            "/ui/connectors/shop",
            "/ui/tools/changeOrder",
        ),
        "PATCH /v0/tools/spare_get_ticket": (
            {"description": "A.", "enabled": True},
            "/ui/tools/spare_get_ticket",
        ),
        "POST /v0/tools/get_ticket/try": (read, "/ui/audit"),
        "POST /v0/runs": (
            {"agent_id": "spare", "input": "Hi.", "conversation_id": "c", "skills": ["triage"]},
            "/ui/runs",
        ),
        "POST /v0/inbox/alerts": (sample("delivery"), "/ui/channels/inbox/alerts", "/ui/conversations"),
        "POST /v0/channels/messenger/inbound": (sample("chat"), "/ui/conversations"),
        "POST /v0/slack/events": (sample("slack_event"), "/ui/conversations"),
        "POST /v0/slack/interactions": (sample("slack_click"), "/ui/outbox"),
        f"POST {EVAL}/replays": (candidate, "/ui/replays"),
        f"POST {EVAL}/sample": (
            {"max_n": 2, "seed": "a", "from": "2024-01-01", "min_duration_ms": 0},
            "/ui/evaluation",
        ),
        f"PATCH {EVAL}/cases/CASE": (expected, "/ui/evaluation/cases/CASE", "/ui/evaluation/export"),
        f"POST {EVAL}/cases/CASE/check-state": (read | {"tool": "get_ticket"}, "/ui/evaluation/cases/CASE"),
        f"POST {EVAL}/import?replace=true": (
            {"case": sample("case"), "events": sample("events")},
            "/ui/evaluation/cases/close",
        ),
    }
    for number in range(inputs):
        if number % REFURNISH == 0:
            stage.furnish()
        route, case = dice.choice(list(valid)), next(iter(ids["cases"]), "none")
        (method, path), (body, *pages) = route.replace("CASE", case).split(), valid[route]
        data = written(stage.confined(mutated(dice, body, most=2))).encode()
        data = urlencode({"payload": data}).encode() if path.endswith("interactions") else data
        status = _status(server, method, path, data=data, headers=_signatures(data))
        stage.judge(route, status, data)
        if status and status < 400:
            visitor.look(*(page.replace("CASE", case) for page in pages))
    return set(valid)


def fuzz_runs(stage, seed, inputs):
    """Each run must come to wait or end, and its pages must open, whatever model and service answered."""
    dice, server = random.Random(seed), stage.server
    visitor, change = Visitor(stage, dice), {"id": 7, "title": "A", "assignees": ["ada"], "password": "b"}
    for _ in range(inputs):
        damaged = dice.choice(["arguments", "record", "record", "reply"])
        arguments = mutated(dice, change) if damaged == "arguments" else change
        records = [
            as_file(dice, sample("record")) if damaged == "record" else sample("record") for _ in range(2)
        ]
        update = {"name": dice.choice(["update_ticket"] * 3 + ["refund"]), "arguments": written(arguments)}
        replies = [as_file(dice, stage.model.say(update)) for _ in range(damaged == "reply")]
        stage.tickets.before = lambda seen, records=records: Answer(
            records[0] if len(records) == 1 else records.pop()
        )
        stage.model.before = lambda seen, replies=replies: (
            replies and len(seen.json["messages"]) > 2 and Answer(replies.pop())
        )
        shown = f"{update} {records} {replies}"
        run = server.start(script(call("get_ticket", id=7), update))
        for _ in range(5):
            state = server.get(f"/v0/runs/{run}", wait=PATIENCE_S)
            stage.judge("a run", 200 if state["status"] in ("waiting_human", *ENDED) else None, shown)
            visitor.look(f"/ui/runs/{run}")
            if state["status"] != "waiting_human":
                break
            card = server.pending(run)[0]["approval_id"]
            visitor.look(f"/ui/approvals/{card}", f"/ui/approvals/{card}/edit")
            decision = {"decision": "approve", "approval_id": card}
            stage.judge("a decision", _status(server, "POST", f"/v0/runs/{run}/resume", body=decision), shown)
        stage.judge("a case", _status(server, "POST", f"{EVAL}/cases", body={"run_id": run}), shown)
    stage.tickets.before = stage.model.before = lambda seen: None
    return {"a run", "a decision", "a case"}


def _signatures(body):
    """For the inbox, a chat adapter and Slack at once."""
    inbox = signed(body)
    at = inbox["X-Baize-Inbox-Timestamp"]
    slack = {
        "X-Slack-Request-Timestamp": at,
        "X-Slack-Signature": "v0=" + digest(f"v0:{at}:".encode() + body).hex(),
    }
    return inbox | slack | {name.replace("Inbox", "Channel"): value for name, value in inbox.items()}


def _status(server, method, path, **options):
    with suppress(requests.Timeout, requests.ConnectionError):
        return server.request(method, path, **options).status_code
    return None


# Each with its number of inputs at scale 1.
FUZZERS = {
    "contract": (contract.fuzz, 1),
    "console": (fuzz_console, 100),
    "bodies": (fuzz_bodies, 50),
    "runs": (fuzz_runs, 10),
}
