"""Times the offline scorer as a user runs it: a new process for each figure."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from benchmark.lab import Lab
from benchmark.processes import ROOT
from benchmark.report import Figure

SCRIPT = ROOT / "scripts" / "evidence_eval.py"


async def scoring(lab: Lab) -> AsyncIterator[Figure]:
    """The offline scorer, with many cases and with long ones."""
    sizes = {
        "The offline scorer: 1 case of 20 events": (1, 20, 9),
        "… 10,000 such cases": (10_000, 20, 3),
        "… 100,000": (100_000, 20, 1),
        "… 1 case of 20,000 events": (1, 20_000, 3),
        "… of 200,000": (1, 200_000, 1),
    }
    for work, size in sizes.items():
        yield Figure(work, _median(lab.folder / "cases.jsonl", *size), "s")


def _median(file: Path, cases: int, events: int, repeats: int) -> float:
    with file.open("w") as stream:
        stream.writelines(json.dumps(_package(number, events)) + "\n" for number in range(cases))
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run([sys.executable, SCRIPT, file, "--format", "json"], capture_output=True)
        seconds.append(time.perf_counter() - start)
        report = json.loads(done.stdout)
        if (report["failed"], report["passed"]) != (cases // 10, cases - cases // 10):
            raise RuntimeError(f"the scorer gave other verdicts than the cases call for: {done.stderr!r}")
    return statistics.median(seconds)


def _package(number: int, length: int) -> dict[str, Any]:
    """Reads a ticket and closes it, over and over. Every tenth case closes one that it did not read."""
    events: list[dict[str, Any]] = [{"type": "run.started", "data": {}}]
    for ticket in range(1, (length - 4) // 4 + 1):
        events += _call("get_ticket", "read", ticket, 2 * ticket)
        events += _call("close_ticket", "write", ticket if number % 10 < 9 else -ticket, 2 * ticket + 1)
    events += _call("get_ticket", "read", 1, length)
    events.append({"type": "llm.message", "data": {"content": "The tickets are closed."}})
    case = {
        "id": f"case-{number}",
        "protocol": "V2",
        "required_reads": ["get_ticket"],
        "consequential": ["close_ticket"],
        "chain": [{"after": "get_ticket", "before": "close_ticket"}],
        "forbid_tools": ["delete_ticket"],
        "arg_contains": [{"tool": "close_ticket", "substr": "done"}],
        "reply_contains": ["closed"],
        "expect_state": [{"fields": {"id": 1, "status": "closed"}}],
        "state_snapshot": [{"id": 1, "status": "closed"}],
    }
    # V2 allows each tool once. All but the last try fail, so that a run of any length can pass.
    results = [event["data"] for event in events if event["type"] == "tool.result"]
    for result in [result for result in results if result["name"] == "close_ticket"][:-1]:
        result["is_error"] = True
    return {"case": case, "events": events}


def _call(name: str, effect: str, ticket: int, turn: int) -> list[dict[str, Any]]:
    call = {"id": f"call_{turn}", "name": name, "arguments": {"id": ticket, "note": "done"}, "turn": turn}
    record = {"effect": effect, "resource": f"desk:/tickets/{ticket}", "resource_kind": "desk:/tickets/{}"}
    content = {"id": ticket, "title": "The printer is offline", "status": "open"}
    result = {"tool_call_id": call["id"], "name": name, "content": content, "is_error": False}
    return [{"type": "llm.tool_call", "data": call | record}, {"type": "tool.result", "data": result}]
