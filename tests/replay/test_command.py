"""`baize eval replay`."""

import json
import os
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from tests.evidence.test_public_runs import AIRLINE_WRITES
from tests.harness import cli, script, usual_config
from tests.replay.cases import EVAL, close, closed_case, closing_package, freeze, get, plays


@pytest.fixture
def replay(tmp_path, model, tickets):
    def run(packages, *options, **settings):
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, packages)))
        (tmp_path / "baize.yaml").write_text(yaml.safe_dump(usual_config(model, tickets, **settings)))
        done = cli("eval", "replay", "cases.jsonl", "--config", "baize.yaml", *options, cwd=tmp_path)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


def changes(done):
    return {one["id"]: one.get("change") for one in json.loads(done.stdout)["results"]}


def test_exported_files_need_no_database_service_or_secret(baize, replay, model, tickets, tmp_path, id):
    baize.put("/v0/agents/pinned", {"pin": {"id": id}})
    run = baize.run(script({"name": "get_ticket", "arguments": "{}"}), agent_id="pinned")
    reads = {"protocol": "V0", "required_reads": ["get_ticket"], "consequential": []}
    cases = closed_case(baize, id), freeze(baize, run, reads)
    packages = [baize.get(f"{EVAL}/cases/{case}/export") for case in cases]
    tickets.seen.clear()
    connector = {"base_url": "${UNSET_URL}", "tools": {"get_ticket": {"description": "Look closely."}}}
    agents = [{"id": "agent"}, {"id": "pinned", "pin": {"id": "${UNSET_TENANT}"}}]
    done = replay(packages, "--format", "json", connector=connector, agents=agents)
    assert (done.returncode, changes(done)) == (0, dict.fromkeys(cases, "unchanged"))
    assert b"Look closely." in model.seen[-1].body
    assert not tickets.seen
    assert sorted(path.name for path in tmp_path.iterdir()) == ["baize.yaml", "cases.jsonl"]


def test_a_regression_exits_1_and_a_skill_mends_it(baize, replay, tmp_path, id):
    packages = [baize.get(f"{EVAL}/cases/{closed_case(baize, id)}/export")]
    agents = [{"id": "agent", "system": plays(close(id), get(id), close(id))}]
    done = replay(packages, agents=agents)
    assert done.returncode == 1
    assert done.stdout.startswith("REGRESSED")
    assert "PAR: update_ticket (call 1) was refused" in done.stdout
    (tmp_path / "careful.md").write_text(f"---\ndescription: Always.\n---\n{plays(get(id), close(id))}")
    assert replay(packages, "--skill", "careful.md", agents=agents).returncode == 0


def test_the_ci_step_of_the_manual_gates_a_prompt(baize, model, tickets, tmp_path, id):
    manual = (Path(__file__).parents[2] / "docs/replay.md").read_text().partition("## In CI")[2]
    step = manual.partition("```sh\n")[2].partition("```")[0]
    baize.cli("eval", "export", closed_case(baize, id), "-o", tmp_path / "corpus.jsonl")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    for prompt, failures in (("Be careful.", 0), (plays(close(id)), 1)):
        config = usual_config(model, tickets, agents=[{"id": "agent", "system": prompt}])
        (tmp_path / "baize.yaml").write_text(yaml.safe_dump(config))
        assert subprocess.run(["sh", "-c", step], cwd=tmp_path, env=path, check=False).returncode == failures
        assert (tmp_path / "replay.xml").read_text().count("<failure") == failures


def test_unusable_cases_exit_2_and_the_rest_are_played(replay):
    draft, stranger = closing_package(2), closing_package(3)
    del draft["case"]["protocol"]
    stranger["case"]["input_snapshot"] = {"agent_id": "billing"}
    done = replay([closing_package(1), draft, stranger, {"events": []}], "--format", "json")
    assert (done.returncode, [*changes(done).values()]) == (2, ["unchanged", None, None, None])
    assert "draft: set protocol" in done.stderr
    assert "no agent 'billing'" in done.stderr


def test_live_reads_work_from_files_where_the_service_has_never_run(replay, tickets, tmp_path):
    (tmp_path / "prompt.txt").write_text(plays(get(7), close(7)))
    done = replay([closing_package(1)], "--system", "prompt.txt", "--live-reads", "--format", "json")
    assert (done.returncode, changes(done)) == (1, {"case-1": "regressed"})
    assert [(seen.method, seen.path) for seen in tickets.seen] == [("GET", "/tickets/7")]
    assert not (tmp_path / "data").exists()


def test_without_paths_the_stored_corpus_is_replayed(baize, tickets, id):
    case = closed_case(baize, id)
    tickets.seen.clear()
    done = baize.cli("eval", "replay", "--case", case, "--trials", 2)
    assert done.returncode == 0, done.stderr
    assert "1 unchanged; pass^2 100.0%, 0 flaky" in done.stdout
    assert not tickets.seen


def test_fifty_cases_are_in_progress_at_once(replay, model):
    together = threading.Barrier(50, timeout=30)

    def waits_for_the_others(seen):
        if len(seen.json["messages"]) == 2:
            together.wait()

    model.before = waits_for_the_others
    done = replay([closing_package(n) for n in range(100)])
    assert done.stdout.endswith("100 unchanged; 3,000 tokens\n")


@pytest.mark.skipif("BAIZE_TEST_DATA" not in os.environ, reason="BAIZE_TEST_DATA is not set")
def test_tau_bench_recordings_are_unchanged_until_an_argument_is_altered(replay, model):
    runs = json.loads((Path(os.environ["BAIZE_TEST_DATA"]) / "tau-bench/gpt-4o-airline.json").read_bytes())
    packages = [package for n, run in enumerate(runs) for package in per_user_message(n, run["traj"])]
    recorded = {package["case"]["id"]: package["messages"] for package in packages}
    alter = False

    def repeats(seen):
        messages = seen.json["messages"]
        id = next(m["content"] for m in reversed(messages) if m["role"] == "user").rpartition("#")[2]
        if len(messages) >= len(recorded[id]):
            return model.say("The conversation was handed over.")
        message = recorded[id][len(messages)]
        calls = [asked["function"] for asked in message.get("tool_calls") or ()]
        if alter and calls and calls[0]["name"] == "cancel_reservation":
            calls = [calls[0] | {"arguments": '{"reservation_id": "XXXXXX"}'}]
        return model.say(calls or message["content"])

    model.before = repeats
    agents = [{"id": "airline", "system": runs[0]["traj"][0]["content"], "max_steps": 30}]
    done = replay(packages, "--format", "json", agents=agents)
    assert (done.returncode, set(changes(done).values())) == (0, {"unchanged"})
    assert all(one["pass"] for one in json.loads(done.stdout)["results"])
    rows = [row for one in json.loads(done.stdout)["results"] for row in one["timeline"] if row["baseline"]]
    assert all(row["baseline"] == row["candidate"] for row in rows)

    alter = True
    done = replay(packages, "--format", "json", agents=agents)
    affected = {id for id, messages in recorded.items() if "cancel_reservation" in own_calls(messages)}
    print(len(packages), "cases,", len(affected), "affected")
    assert affected
    assert changes(done) == {id: "regressed" if id in affected else "unchanged" for id in recorded}


def own_calls(messages):
    start = max(at for at, message in enumerate(messages) if message["role"] == "user")
    return [asked["function"]["name"] for m in messages[start:] for asked in m.get("tool_calls") or ()]


def per_user_message(n, messages):
    """Each expects the writes that the recording made. The id in its input tells the model which it is."""
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        if end > start + 1:
            id, part = f"{n}-{start}", messages[:end]
            part[start] = {"role": "user", "content": f"{part[start]['content']} #{id}"}
            writes = [
                {"tool": call["name"], "arguments": json.loads(call["arguments"])}
                for asked, answer in pairwise(part)
                for call in (one["function"] for one in asked.get("tool_calls") or ())
                if call["name"] in AIRLINE_WRITES and not answer["content"].startswith("Error")
            ]
            case = {"id": id, "protocol": "V2", "required_reads": [], "consequential": AIRLINE_WRITES}
            yield {"case": case | {"expect_calls": writes}, "messages": part, "error_pattern": "^Error"}
