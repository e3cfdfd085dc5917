import contextlib
import json
import os
import pty
import subprocess
import sys
import termios

import pytest
import yaml
from click.testing import CliRunner

from baize.cli.score import score
from baize.errors import Invalid
from baize.evidence.packages import count_lines, read_packages, read_paths
from tests.evidence.runs import SCRIPT, START, V1, call, run_script

CASE = V1 | {"id": "关闭"}
GOOD = {"case": CASE, "events": call("get") + call("update")}
BAD = {"case": V1 | {"id": "bad"}, "events": call("update")}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return name

    return save


def scored(*arguments):
    done = CliRunner().invoke(score, [*arguments, "--format", "json"], catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)


def test_the_script_reports_and_exits_by_the_worst_result(save):
    assert run_script(save("good.json", GOOD)).returncode == 0
    done = run_script("good.json", save("bad.json", BAD), "--format", "json")
    note = "PAR: update (call 1) needs a successful get first, but it was never called"
    assert done.returncode == 1
    assert json.loads(done.stdout) == {
        "results": [
            {"id": "关闭", "pass": True, "codes": [], "notes": []},
            {"id": "bad", "pass": False, "codes": ["PAR"], "notes": [note]},
        ],
        "passed": 1,
        "failed": 1,
        "errors": 0,
    }
    done = run_script("good.json", "bad.json", "gone.json")
    assert (done.returncode, done.stderr) == (
        2,
        "Error: gone.json: cannot be read: No such file or directory\n",
    )


@pytest.mark.skipif(not (SCRIPT.parents[1] / ".venv").exists(), reason="needs the project's .venv")
def test_an_interpreter_without_the_libraries_hands_over(save):
    bare = [os.path.realpath(sys.executable), "-S"]
    assert subprocess.run([*bare, SCRIPT, save("good.json", GOOD)], capture_output=True).returncode == 0


def test_scoring_loads_no_server_database_or_network_library(save):
    done = run_script(save("good.json", GOOD), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "baize.evidence.scoring" in loaded
    assert not loaded & {"flask", "gevent", "sqlite3", "requests", "openai", "yaml", "regex", "tqdm"}


def test_a_terminal_gets_a_progress_bar(save):
    save("all.jsonl", (json.dumps(GOOD) + "\n").encode() * 3)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, SCRIPT, "all.jsonl"], stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"0/3" in shown


def test_a_folder_is_read_in_order_and_a_broken_line_spoils_only_itself(save):
    save("all/a.yaml", yaml.safe_dump([GOOD, BAD]).encode())
    save("all/b.JSONL", b"\n".join([b"{oops", b"", json.dumps(GOOD).encode()]))
    save("all/.hidden.json", b"?")
    save("all/README.md", b"?")
    status, report = scored("all")
    assert [result["id"] for result in report["results"]] == ["关闭", "bad", "all/b.JSONL:1", "关闭"]
    assert (status, report["passed"], report["failed"], report["errors"]) == (2, 2, 1, 1)


def test_an_empty_folder_is_an_error(tmp_path):
    assert scored(str(tmp_path))[0] == 2


@pytest.mark.parametrize("suffix", ["json", "jsonl", "yaml"])
@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", ""),
        (b"\xff\x00\x01", ""),
        (b'{"case": {', ""),
        (b"[" * 5000, ""),
        ([], ""),
        (7, "case"),
        (CASE, "case"),
        ({"case": CASE}, "events"),
        (GOOD | {"events": []}, "events"),
        (GOOD | {"events": [{}]}, "events.0.type"),
        (GOOD | {"state": []}, "state"),
        (GOOD | {"case": CASE | {"protocol": "V9"}}, "protocol"),
        (GOOD | {"case": {"protocol": "V1"}}, "required_reads"),
        ({"case": CASE, "messages": []}, "messages"),
        ({"case": CASE, "messages": [{"role": "ai"}]}, "messages.0.role"),
        (
            {"case": CASE, "messages": [{"role": "assistant", "content": [{"input": {}}]}]},
            "messages.0.content",
        ),
        ({"case": CASE, "messages": [], "error_pattern": "("}, "error_pattern"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_broken_file_is_named_with_its_field_and_never_passes(save, suffix, content, named):
    status, report = scored(save(f"broken.{suffix}", content))
    (result,) = report["results"]
    assert (status, set(result)) == (2, {"id", "error"})
    assert result["error"].startswith(f"broken.{suffix}")
    assert named in result["error"]


@pytest.mark.parametrize("suffix", ["json", "jsonl", "yaml"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, suffix):
    package = GOOD | {"case": CASE | {"protocol": "v1"}}
    text = yaml.safe_dump(package) if suffix == "yaml" else json.dumps(package, ensure_ascii=False) + "\n\n"
    saved = save(f"windows.{suffix}", text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert scored(saved) == scored(save("clean.json", GOOD))


def test_case_events_and_state_can_come_in_separate_files(save):
    stateful = CASE | {"id": 7, "expect_state": [{"fields": {"status": "closed"}}]}
    save("EVAL.yaml", yaml.safe_dump({"harness": "evidence-eval", "cases": [CASE, stateful]}).encode())
    save("events.jsonl", "\n".join(map(json.dumps, GOOD["events"])).encode())
    parts = ["--case", "EVAL.yaml", "--events", "events.jsonl"]
    assert scored(*parts, "--id", "7")[1]["results"][0]["codes"] == ["STATE"]
    assert scored(*parts, "--id", "7", "--state", save("state.json", {"status": "closed"}))[0] == 0
    for choice in ([], ["--id", "8"]):
        status, report = scored(*parts, *choice)
        assert status == 2
        assert report["results"][0]["error"].endswith("choose one with --id: 关闭, 7")


@pytest.mark.parametrize("arguments", [[], ["--case", "a.json"], ["a.json", "--id", "x"]])
def test_an_incomplete_command_is_a_usage_error(arguments):
    assert CliRunner().invoke(score, arguments).exit_code == 2


def asking(*names):
    calls = [{"id": "same", "function": {"name": name, "arguments": "{}"}} for name in names]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def told(content):
    return {"role": "tool", "tool_call_id": "same", "content": content}


@pytest.mark.parametrize(
    ("messages", "codes"),
    [
        ([asking("get"), told("No Error"), asking("update"), told("")], []),
        ([asking("get"), told([{"type": "text", "text": "Error: gone"}]), asking("update")], ["PAR"]),
        ([asking("get", "update"), told("{}"), told("{}")], ["PAR"]),
        ([asking("get"), told("{}"), asking("update"), told("Error: locked")], ["NO_ACTION"]),
    ],
)
def test_chat_messages_are_scored_like_events(save, messages, codes):
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Done"}]}
    messages = [{"role": "user", "content": "Close it"}, *messages, reply]
    package = {"case": CASE | {"reply_contains": ["done"]}, "messages": messages, "error_pattern": "^Error"}
    assert scored(save("chat.json", package))[1]["results"][0]["codes"] == codes


def test_text_beside_a_tool_call_is_no_reply(save):
    messages = [asking("get"), told("{}"), asking("update") | {"content": "Done"}, told("{}")]
    package = {"case": CASE | {"reply_contains": ["done"]}, "messages": messages}
    assert scored(save("chat.json", package))[1]["results"][0]["codes"] == ["REPLY"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_json_lines_read_alike_from_a_file_and_an_upload_however_they_were_saved(tmp_path, encoding, end):
    line = json.dumps({"case": V1 | {"id": "上\u2028"}, "events": [START]}, ensure_ascii=False)
    (file := tmp_path / "a.jsonl").write_bytes(f"{line}{end}{end}{line}{end}".encode(encoding))
    for found in (read_paths([file]), read_packages(file.read_bytes(), file.name)):
        assert [package.id for package in found] == ["上\u2028"] * 2
    assert count_lines([file]) == 2


def test_json_lines_under_another_name_are_told_what_to_do(save):
    lines = (json.dumps(GOOD) + "\n").encode() * 2
    status, report = scored(save("export.json", lines))
    assert (status, "name the file .jsonl" in report["results"][0]["error"]) == (2, True)
    with pytest.raises(Invalid, match="send it as application/jsonl"):
        read_packages(lines, "body.json")
