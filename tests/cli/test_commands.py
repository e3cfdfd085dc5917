import os
import ssl
import subprocess
import sys

import pytest
import trustme
import yaml

from tests.harness import Baize, Model, Tickets, cli, close_ticket, usual_config
from tests.stub import Answer, free_port

ENV = {name: value for name, value in os.environ.items() if not name.startswith("BAIZE_")}


def check(tmp_path, config):
    (tmp_path / "baize.yaml").write_text(yaml.safe_dump(config))
    done = cli("check", cwd=tmp_path, env=ENV)
    assert done.stderr == ""
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == bool(failures)
    return failures


def test_help_imports_nothing_heavy():
    code = "import sys, baize.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"flask", "gevent", "pydantic", "openai", "requests", "yaml"} & set(loaded)


@pytest.mark.parametrize("with_api", [False, True])
def test_init_writes_a_file_that_check_accepts(tmp_path, model, tickets, with_api):
    options = ["--spec", f"{tickets.url}/openapi.json", "--base-url", tickets.url] * with_api
    assert cli("init", "--model-url", model.url, *options, cwd=tmp_path, env=ENV).returncode == 0
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    done = cli("check", cwd=tmp_path, env=ENV | {"BAIZE_CONNECTOR_TOKEN": "t0ken"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("agent assistant: 7 tools, of which 5 write" in done.stdout) is with_api
    assert ("Bearer t0ken" in [seen.headers["Authorization"] for seen in tickets.seen]) is with_api
    assert (len(model.seen), tickets.writes(), (tmp_path / "data").exists()) == (1, [], False)
    assert "exists" in cli("init", cwd=tmp_path, env=ENV).stderr


def test_check_finds_a_wrong_key(tmp_path, model, tickets):
    model.before = tickets.before = lambda seen: Answer({"error": {"message": "Who are you?"}}, 401)
    of_model, of_connector = check(tmp_path, usual_config(model, tickets))
    assert "api_key" in of_model
    assert "401" in of_connector


def test_check_finds_a_wrong_url(tmp_path, model, tickets):
    model.before = tickets.before = lambda seen: Answer(b"<h1>Lost</h1>", 404, {"Content-Type": "text/html"})
    assert ["base_url" in failure for failure in check(tmp_path, usual_config(model, tickets))] == [
        True,
        True,
    ]


def test_check_finds_a_dead_service(tmp_path, model, tickets):
    dead = f"http://127.0.0.1:{free_port()}"
    config = usual_config(model, tickets, {"base_url": dead}, model={"base_url": dead, "name": "m"})
    assert ["refused" in failure for failure in check(tmp_path, config)] == [True, True]


def test_check_finds_a_pin_that_pins_nothing_and_a_channel_without_its_agent(tmp_path, model, tickets):
    agents, inbox = [{"id": "a", "pin": {"qeue": "x"}}], [{"id": "c", "agent_id": "b", "secret": "s3cret"}]
    of_agent, of_channel = check(tmp_path, usual_config(model, tickets, agents=agents, inbox=inbox))
    assert "'qeue'" in of_agent
    assert "no agent 'b'" in of_channel


def test_check_refuses_what_a_start_would(tmp_path, model, tickets):
    agents = [{"id": "a", "skills": ["triage"]}]
    (failure,) = check(tmp_path, usual_config(model, tickets, agents=agents))
    assert "no skill 'triage'" in failure


@pytest.mark.parametrize(
    "command",
    [
        ["baize", "check"],
        ["baize", "serve"],
        ["gunicorn", "-k", "gevent", "-b", "127.0.0.1:0", "baize.wsgi:app"],
    ],
)
def test_a_bad_file_gives_one_clear_message(tmp_path, command):
    (tmp_path / "baize.yaml").write_text("modle: {}\n")
    options = {"cwd": tmp_path, "env": ENV | {"HOME": str(tmp_path)}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-m", *command], timeout=60, **options)
    assert done.returncode
    assert done.stderr.count("modle is not a setting. The nearest is 'model'.") == 1
    assert "Traceback" not in done.stderr


def test_a_port_in_use_is_named(tmp_path, model, tickets):
    taken = f"127.0.0.1:{model.server_port}"
    (tmp_path / "baize.yaml").write_text(yaml.safe_dump(usual_config(model, tickets, listen=taken)))
    assert f"listen: {taken} cannot be used" in cli("serve", cwd=tmp_path, env=ENV).stderr


@pytest.mark.parametrize("plain", [False, True], ids=["serve", "gunicorn"])
def test_a_run_works_over_https(tmp_path, plain):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Model(tls=context) as model, Tickets(tls=context) as tickets:
        config = usual_config(model, tickets, {"tls": {"ca_file": "ca.pem"}})
        config["model"]["tls"] = {"ca_file": "ca.pem"}
        with Baize(tmp_path, config, plain=plain) as baize:
            baize.approve(baize.start(close_ticket(1)))
        assert [write.json for write in tickets.writes()] == [{"status": "closed"}]
