"""The reference MCP servers, and one on the `mcp` package's newest protocol, through gunicorn."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import call, script
from tests.stub import eventually, free_port

HERE = Path(__file__).parent


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def connect(launch, **mcp):
    baize = launch(connectors=[{"id": "real", "type": "mcp", "mcp": mcp}])
    eventually(lambda: baize.get("/v0/tools")["tools"], 90)
    assert baize.get("/v0/connectors/real")["skipped"] == []
    return baize


def read(baize, name, /, **arguments):
    (result,) = baize.results(baize.run(script(call(name, **arguments))))
    assert not result["is_error"], result
    return result["content"]


def write(baize, name, /, **arguments):
    run = baize.start(script(call(name, **arguments)))
    assert baize.approve(run)["writes"] == {"applied": 1, "failed": 0}, baize.results(run)


@contextmanager
def listening(command, port):
    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "PORT": str(port)}) as server:
        try:
            eventually(is_up, 90)
            yield
        finally:
            server.kill()


def test_time(launch):
    baize = connect(launch, command=installed("mcp-server-time"))
    found = read(baize, "convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Shanghai")
    assert "T20:00:00+08:00" in found["target"]["datetime"]


def test_git(launch, tmp_path):
    command, repository = installed("mcp-server-git"), str(tmp_path)
    subprocess.run(["git", "init", "-q", repository], check=True)
    (tmp_path / "notes.txt").write_text("hello")
    baize = connect(launch, command=command, args=["--repository", repository])
    assert "notes.txt" in read(baize, "git_status", repo_path=repository)["raw"]
    write(baize, "git_add", repo_path=repository, files=["notes.txt"])
    assert subprocess.check_output(["git", "ls-files"], cwd=repository) == b"notes.txt\n"


def test_filesystem(launch, tmp_path):
    baize = connect(launch, command=installed("mcp-server-filesystem"), args=[str(tmp_path)])
    write(baize, "write_file", path=str(tmp_path / "a.txt"), content="白泽")
    assert (tmp_path / "a.txt").read_text() == "白泽"
    assert read(baize, "read_text_file", path=str(tmp_path / "a.txt")) == {"content": "白泽"}
    (tmp_path / "a.png").write_bytes(bytes(30_000))
    image = read(baize, "read_media_file", path=str(tmp_path / "a.png"))
    assert image["_attachments"] == [{"type": "image", "mime_type": "image/png", "bytes": 30_000}]
    assert len(json.dumps(image)) < 500


def test_everything_over_stdio(launch):
    baize = connect(launch, command=installed("mcp-server-everything"), env={"PLANTED": "planted-secret"})
    assert "5" in read(baize, "get-sum", a=2, b=3)["raw"]
    assert read(baize, "get-tiny-image")["_attachments"][0]["mime_type"] == "image/png"
    environment = read(baize, "get-env")
    assert environment["PLANTED"] == "[masked]"
    assert not [name for name in environment if name.startswith("BAIZE")]


def test_everything_over_http_and_across_a_restart(launch):
    port = free_port()
    command = ["node", "-r", HERE / "loopback.cjs", installed("mcp-server-everything"), "streamableHttp"]
    with listening(command, port):
        baize = connect(launch, url=f"http://127.0.0.1:{port}/mcp")
        assert read(baize, "echo", message="hello") == {"raw": "Echo: hello"}
    with listening(command, port):
        write(baize, "toggle-simulated-logging")
        assert "temperature" in read(baize, "get-structured-content", location="Chicago")
    assert "Traceback" not in baize.log, baize.log


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_tool_that_appears_within_one_session_of_the_newest_protocol(launch, transport):
    def check(baize):
        assert read(baize, "protocol")["result"] >= "2026"
        write(baize, "unlock")
        eventually(lambda: "unlocked" in [tool["name"] for tool in baize.get("/v0/tools")["tools"]])
        assert read(baize, "unlocked", place={"city": "Xi'an"}) == {"result": "Xi'an"}
        assert "Traceback" not in baize.log, baize.log

    command, port = [sys.executable, str(HERE / "modern.py")], free_port()
    if transport == "stdio":
        return check(connect(launch, command=command[0], args=command[1:]))
    with listening(command, port):
        return check(connect(launch, url=f"http://127.0.0.1:{port}/mcp"))
