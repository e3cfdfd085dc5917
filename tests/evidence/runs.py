"""Short ways to write a run's events."""

import subprocess
import sys
from pathlib import Path

from baize.evidence.case import Case
from baize.evidence.scoring import score

SCRIPT = Path(__file__).parents[2] / "scripts" / "evidence_eval.py"
V1 = {"protocol": "V1", "required_reads": ["get"], "consequential": ["update", "create"]}
START = {"type": "run.started", "data": {}}


def event(kind, /, **data):
    return [{"type": kind, "data": data}]


def ask(name, arguments=None, id="c", **data):
    return event("llm.tool_call", id=id, name=name, arguments=arguments or {}, **data)


def answer(content=None, id="c", error=False):
    return event("tool.result", tool_call_id=id, content=content or {}, is_error=error)


def call(name, arguments=None, content=None, error=False, **data):
    return ask(name, arguments, **data) + answer(content, error=error)


def verdict(events, **fields):
    return score(Case.read(V1 | fields), [START, *events])


def codes(events, **fields):
    return verdict(events, **fields).codes


def run_script(*arguments, **options):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, **options)
