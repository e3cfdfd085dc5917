"""Times the offline scorer as a user runs it: a new process for each figure."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).resolve().parents[1] / "evidence_eval.py"


def measure() -> dict[str, float]:
    """Wall seconds, the median of each figure's repeats. Takes about half a minute."""
    sizes = {
        "score_1_case_cold_s": (1, 20, 9),
        "score_10k_cases_of_20_events_s": (10_000, 20, 3),
        "score_100k_cases_of_20_events_s": (100_000, 20, 1),
        "score_1_case_of_20k_events_s": (1, 20_000, 3),
        "score_1_case_of_200k_events_s": (1, 200_000, 1),
    }
    with tempfile.TemporaryDirectory() as folder:
        return {name: _median(Path(folder) / "cases.jsonl", *size) for name, size in sizes.items()}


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
    return round(statistics.median(seconds), 3)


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


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
