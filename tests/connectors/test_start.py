import json
import sqlite3
import threading
from contextlib import closing

import pytest
import yaml

from tests.harness import cli, usual_config
from tests.stub import Answer, eventually, free_port


def names(baize):
    return [tool["name"] for tool in baize.get("/v0/tools")["tools"]]


def rows(baize):
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db")) as db:
        return [
            db.execute(f"SELECT * FROM {t}").fetchall() for t in ("connectors", "tools", "catalog", "audit")
        ]


def test_a_restart_follows_the_file_and_changes_nothing_else(launch, tmp_path, tickets):
    (tmp_path / "main.json").write_text(json.dumps({"openapi": "3.0.0", "paths": {"/a": {"$ref": "a.json"}}}))
    (tmp_path / "a.json").write_text(json.dumps({"get": {"operationId": "before"}}))
    baize = launch(connector={"spec": str(tmp_path / "main.json")}, workers=2)
    baize.put(
        "/v0/connectors/hot", {"spec_content": tickets.spec, "base_url": tickets.url, "include": ["refund"]}
    )
    before = rows(baize)
    assert rows(baize.restart()) == before
    (tmp_path / "a.json").write_text(json.dumps({"get": {"operationId": "after"}}))
    assert sorted(names(baize.restart())) == ["after", "refund"]
    baize.config["connectors"] = []
    assert names(baize.restart()) == ["refund"]


def test_a_connector_that_is_down_keeps_its_tools_under_the_new_policy_and_is_retried(launch, tickets):
    baize = launch(connector={"spec": f"{tickets.url}/openapi.json", "auto_approve": ["refund"]})
    assert not baize.get("/v0/tools/refund")["require_approval"]
    tickets.before = lambda seen: Answer(b"<html>Back soon", headers={"Content-Type": "text/html"})
    baize.config["connectors"][0]["auto_approve"] = []
    assert len(names(baize.restart())) == 7
    assert baize.get("/v0/tools/refund")["require_approval"]
    assert "HTML" in baize.get("/v0/connectors/tickets")["problem"]
    tickets.before = lambda seen: {"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "back"}}}}
    eventually(lambda: names(baize) == ["back"])
    assert baize.get("/v0/connectors/tickets")["problem"] is None


def test_a_slow_connector_does_not_hold_up_the_start(launch, tickets):
    baize, release = launch(connector={"spec": f"{tickets.url}/openapi.json"}), threading.Event()
    tickets.before = lambda seen: release.wait(60) and None
    assert "not listed its tools yet" in baize.restart().get("/v0/connectors/tickets")["problem"]
    assert len(names(baize)) == 7
    release.set()
    eventually(lambda: baize.get("/v0/connectors/tickets")["problem"] is None)


def test_a_connector_that_was_never_reached_gets_its_tools_later(launch, tickets):
    tickets.before = lambda seen: Answer({}, 503)
    baize = launch(connector={"spec": f"{tickets.url}/openapi.json", "auto_approve": ["refund"]})
    assert names(baize) == []
    tickets.before = lambda seen: None
    eventually(lambda: names(baize))
    assert not baize.get("/v0/tools/refund")["require_approval"]


def test_a_disabled_connector_is_left_alone(launch, tickets):
    baize = launch(connector={"spec": f"{tickets.url}/openapi.json", "enabled": False})
    assert not baize.get("/v0/connectors/tickets")["enabled"]
    assert not tickets.seen


def test_settings_under_a_lost_key_say_so_and_can_be_entered_again(launch, tickets):
    baize, settings = launch(connectors=[]), {"spec_content": tickets.spec, "base_url": tickets.url}
    baize.put("/v0/connectors/hot", settings)
    baize.env["BAIZE_SECRET_KEY"] = "another key altogether"
    assert "another key" in baize.restart().get("/v0/connectors/hot")["problem"]
    assert "another key" in baize.post("/v0/tools/list_tickets/try", expect=400)["error"]["message"]
    baize.put("/v0/connectors/hot", settings)
    assert not baize.post("/v0/tools/list_tickets/try")["is_error"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"spec": "missing.yaml"}, "missing.yaml cannot be read"),
        ({"auto_approve": ["add_coment"]}, "no tool 'add_coment'. Did you mean 'add_comment'?"),
    ],
)
def test_a_mistake_in_the_file_stops_the_start(tmp_path, model, tickets, mistake, words):
    config = usual_config(model, tickets, mistake, listen=f"127.0.0.1:{free_port()}")
    (tmp_path / "baize.yaml").write_text(yaml.safe_dump(config))
    done = cli("serve", "--config", tmp_path / "baize.yaml")
    assert done.returncode
    assert "connectors.tickets: " in done.stderr
    assert done.stderr.count(words) == 1
    assert "Traceback" not in done.stderr


def test_a_changed_variable_is_reported_and_the_file_can_take_a_connector_over(launch, tickets, stranger):
    baize = launch(connectors=[], env={"BAIZE_CONNECTOR_URL": stranger.url})
    baize.put("/v0/connectors/hot", {"spec_content": tickets.spec, "base_url": "${BAIZE_CONNECTOR_URL}"})
    baize.env["BAIZE_CONNECTOR_URL"] = tickets.url
    assert "Re-import" in baize.restart().get("/v0/connectors/hot")["problem"]
    assert baize.post("/v0/connectors/hot/reimport")["problem"] is None
    assert baize.post("/v0/tools/list_tickets/try")["content"]["tickets"]
    baize.config["connectors"] = [{"id": "hot", "spec": f"{tickets.url}/openapi.json", "include": ["refund"]}]
    assert names(baize.restart()) == ["refund"]
    assert baize.get("/v0/connectors/hot")["in_file"]
