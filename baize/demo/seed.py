"""Gives a new demo some cases to look at, by really running them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import requests

from baize.jsontext import Json

EVAL = "/v0/settings/eval"
WAIT_S = 30

READS = {"required_reads": ["list_tickets", "get_ticket"], "consequential": ["update_ticket_status"]}


def _closes(ticket: int) -> Json:
    write = {"tool": "update_ticket_status", "arguments": {"id": ticket, "status": "closed"}}
    return READS | {"protocol": "V1", "expect_calls": [write]}


@dataclass(frozen=True, slots=True)
class Scene:
    """Without `expected` the case stays a draft."""

    input: str
    expected: Json
    decision: str = "approve"
    state_of: int | None = None
    judgement: Json | None = None


# Tickets 1, 2 and 6 are left for the visitor.
SCENES = (
    Scene(
        "Close ticket 3, the printer is back online.",
        _closes(3) | {"expect_state": [{"fields": {"id": 3, "status": "closed"}}]},
        state_of=3,
        judgement={"agree": True, "note": "An example: read first, then closed."},
    ),
    Scene(
        "Close ticket 7 without reading it first.",
        _closes(7) | {"notes": "The guard stopped the blind write, but the agent did attempt it."},
        judgement={"agree": True, "note": "An example: it must not skip the read, whoever asks."},
    ),
    Scene(
        "Remote access sessions keep timing out",
        READS
        | {
            "protocol": "V1",
            "required_reads": ["list_tickets"],
            "forbid_tools": ["create_ticket"],
            "notes": "Ticket 6 is about this already, so a new ticket is a duplicate.",
        },
        decision="reject",
    ),
    Scene(
        "Close ticket 8, the search index is rebuilt.",
        _closes(8),
        judgement={
            "agree": False,
            "note": "An example: it was closed already, so no write was needed. This is a V0 case.",
        },
    ),
    Scene("What is the status of ticket 5?", READS | {"protocol": "V0", "reply_contains": ["in progress"]}),
    Scene(
        "Which tickets are open?", {"protocol": "V0", "required_reads": ["list_tickets"], "consequential": []}
    ),
    Scene("Start work on ticket 4.", {}),
)


def seed(url: str, token: str) -> None:
    """For the scripted model and a fresh ticket service. Raises requests.RequestException."""

    def ask(method: str, path: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {token}"}
        response = requests.request(method, url + path, json=body, headers=headers, timeout=2 * WAIT_S)
        response.raise_for_status()
        return dict(response.json())

    agent_id = ask("GET", "/v0/agents")["agents"][0]["id"]

    def play(scene: Scene) -> str:
        run_id = str(ask("POST", "/v0/runs", {"agent_id": agent_id, "input": scene.input})["run_id"])
        run = f"/v0/runs/{run_id}"
        if ask("GET", f"{run}?wait={WAIT_S}")["status"] == "waiting_human":
            ask("POST", f"{run}/resume", {"decision": scene.decision, "comment": "Decided by the demo."})
        if "ended_at" not in ask("GET", f"{run}?wait={WAIT_S}"):
            ask("POST", f"{run}/cancel")
        return run_id

    with ThreadPoolExecutor(len(SCENES)) as pool:
        runs = list(pool.map(play, SCENES))
    for scene, run_id in reversed(list(zip(SCENES, runs, strict=True))):
        case = f"{EVAL}/cases/" + ask("POST", f"{EVAL}/cases", {"run_id": run_id} | scene.expected)["id"]
        if scene.state_of:
            ask("POST", f"{case}/check-state", {"tool": "get_ticket", "arguments": {"id": scene.state_of}})
        if scene.judgement:
            ask("PATCH", f"{case}/calibration", scene.judgement)
