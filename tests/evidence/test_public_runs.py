"""Public recordings, from the folder that BAIZE_TEST_DATA names (see docs/scoring.md)."""

import json
import os
from pathlib import Path

import pytest

from baize.evidence.packages import assemble, read_cases
from tests.evidence.runs import run_script

DATA = Path(os.environ.get("BAIZE_TEST_DATA", ""))
GO = DATA / "baize-go"
AIRLINE_WRITES = [
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
]

pytestmark = pytest.mark.skipif("BAIZE_TEST_DATA" not in os.environ, reason="BAIZE_TEST_DATA is not set")


def test_the_go_runtimes_fixtures_get_their_verdicts():
    fixtures = sorted(GO.glob("fixtures/*.events.json"))
    assert len(fixtures) == 8
    for fixture in fixtures:
        case_id, tag = fixture.name.split(".")[:2]
        state = next(GO.glob(f"fixtures/{case_id}.*.state.json"), None)
        codes = assemble(GO / "cases.json", case_id, fixture, state).scored().verdict.codes
        assert codes == [] if tag == "pass" else tag.upper() in codes, fixture.name


def test_the_go_runtimes_case_files_load():
    files = [*GO.glob("cases*.json"), *GO.glob("skills/*/EVAL.yaml")]
    cases = [case for file in files for case in read_cases(file.read_bytes(), file.name)]
    assert (len(files), len(cases)) == (5, 23)
    assert not any(case.is_draft for case in cases)


def test_verdicts_agree_with_tau_bench_rewards(tmp_path):
    runs = json.loads((DATA / "tau-bench" / "gpt-4o-airline.json").read_bytes())
    (tmp_path / "runs.jsonl").write_text("\n".join(json.dumps(airline_package(run)) for run in runs))
    report = json.loads(run_script(tmp_path / "runs.jsonl", "--format", "json").stdout)
    pairs = list(zip(runs, report["results"], strict=True))
    disagreements = [result for run, result in pairs if result["pass"] != (run["reward"] == 1)]
    print(json.dumps(disagreements, indent=2))
    assert len(pairs) == 100
    assert len(disagreements) <= 1
    # The benchmark gives 0, without looking at the outcome, to a run that it cut off at 30 steps.
    assert all(result["pass"] == run["reward"] for run, result in pairs if run["info"]["reward_info"])


def airline_package(run):
    task = run["info"]["task"]
    writes = [action for action in task["actions"] if action["name"] in AIRLINE_WRITES]
    case = {
        "id": f"task-{run['task_id']}",
        "protocol": "V2",
        "required_reads": [],
        "consequential": AIRLINE_WRITES,
        "expect_calls": [{"tool": action["name"], "arguments": action["kwargs"]} for action in writes],
        "reply_contains": task["outputs"],
    }
    return {"case": case, "messages": run["traj"], "error_pattern": "^Error"}
