"""What the corpus tests share."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import quote

from tests.harness import ROOT, call, script

EVAL = "/v0/settings/eval"
V1 = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": ["update_ticket"]}
UNGATED = {"auto_approve": ["update_ticket", "add_comment"]}


def blind_close(id):
    """Writes before it reads, and then does it properly."""
    close = call("update_ticket", id=id, status="closed")
    return script(close, call("get_ticket", id=id), close)


def ingest(client, run, **fields):
    return client.post(f"{EVAL}/cases", {"run_id": run, **fields}, 201)


def path(case, rest=""):
    return f"{EVAL}/cases/{quote(case['id'])}{rest}"


def clear(client):
    for case in client.get(f"{EVAL}/cases", limit=500)["items"]:
        client.request("DELETE", path(case), expect=204)


def package(id, *tools, **fields):
    """A case in which each tool was called in turn, and succeeded."""
    events = [{"type": "run.started", "data": {}}]
    for at, name in enumerate(tools):
        events += [
            {"type": "llm.tool_call", "data": {"id": f"c{at}", "name": name, "arguments": {"id": 7}}},
            {"type": "tool.result", "data": {"tool_call_id": f"c{at}", "content": {"id": 7}}},
        ]
    return {"case": {"id": id, **V1, **fields}, "events": events}


def offline(*files):
    """The report of the real script."""
    command = [sys.executable, ROOT / "scripts" / "evidence_eval.py", *files, "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, timeout=120).stdout)


@contextmanager
def database(baize):
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db", timeout=30)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        with db:
            yield db
