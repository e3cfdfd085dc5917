import os
import subprocess
import sys

from tests.harness import ROOT


def test_a_scenario_without_targets_runs_to_its_end_and_prints_a_table():
    done = subprocess.run(
        [sys.executable, "-m", "benchmark", "compaction"],
        env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "| CPU per run in a conversation of 500 (compactions: " in done.stdout
