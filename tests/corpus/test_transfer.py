import json

import pytest
import yaml

from tests.corpus.cases import EVAL, UNGATED, V1, blind_close, clear, database, ingest, offline, package, path
from tests.harness import ROOT, call, close_ticket, script

SECRETS = {
    "pin": "pin-3f9a71c2",
    "prompt": "prompt-77b1e0",
    "variable": "variable-51d0aa",
    "history": "history-0c4e19",
    "argument": "argument-9d27f3",
    "result": "result-64aa08",
    "binding": "binding-e81b5c",
    "default": "default-2b6f40",
    "rule": "rule-a90c37",
    "state": "state-15fe6d",
    "stub": "stub-c3d822",
}


@pytest.fixture(scope="module")
def settings():
    return {"connector": UNGATED}


@pytest.fixture(autouse=True)
def empty(baize):
    clear(baize)


def upload(client, data, type="application/jsonl", expect=200, **query):
    headers = {"Content-Type": type}
    return client.request(
        "POST", f"{EVAL}/import", data=data, headers=headers, params=query, expect=expect
    ).json()


def test_an_export_holds_no_secret_and_gets_the_same_verdict_offline(launch, tickets, id, tmp_path):
    spec = yaml.safe_load((ROOT / "tests" / "tickets.yaml").read_text())
    fields = spec["paths"]["/tickets"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    fields["properties"]["password"]["default"] = SECRETS["default"]
    fixed = {"type": "string", "enum": [SECRETS["binding"]], "default": SECRETS["binding"]}
    header = {"name": "X-Vendor-Token", "in": "header", "required": True, "schema": fixed}
    tenant = {"name": "tenant_token", "in": "query", "schema": {"type": "string"}}
    spec["paths"]["/refunds"]["post"]["parameters"] = [header, tenant]
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    rule = {"tools": ["create_ticket"], "when": {"password": {"op": "in", "value": [SECRETS["rule"]]}}}
    system = f"Sign in with password={SECRETS['prompt']} or ${{CRM_API_KEY}}. The tenant is {SECRETS['pin']}."
    baize = launch(
        env={"CRM_API_KEY": SECRETS["variable"]},
        agents=[{"id": "agent", "system": system, "pin": {"tenant_token": SECRETS["pin"]}}],
        connector=UNGATED | {"spec": str(tmp_path / "spec.json"), "rules": [rule]},
    )
    tickets.ticket(id)["client_secret"] = SECRETS["result"]

    def sets(password):
        turns = script(
            call("get_ticket", id=id), call("update_ticket", id=id, password=password), f"Now {password}"
        )
        return baize.run(f"Make it {password}. {turns}", conversation_id="talk")

    sets(SECRETS["history"])
    expected = [{"tool": "update_ticket", "arguments": {"password": SECRETS["argument"]}}]
    good = ingest(
        baize,
        sets(SECRETS["argument"]),
        **V1,
        expect_calls=expected,
        reply_contains=[f"now {SECRETS['argument']}"],
        state_snapshot={"id": id, "token": SECRETS["state"]},
        expect_state=[{"fields": {"id": id, "token": {"op": "regex", "value": SECRETS["state"]}}}],
        stub_results={"get_token": {"name": "ci", "token": SECRETS["stub"]}},
        forbid_tools=["get_token", "revoke_token2"],
    )
    bad = ingest(baize, baize.run(blind_close(id)), **V1)
    assert (good["verdict"]["pass"], bad["verdict"]["codes"]) == (True, ["PAR"])
    assert (good["forbid_tools"], good["stub_results"]["get_token"]["name"]) == (
        ["get_token", "revoke_token2"],
        "ci",
    )

    one, whole = tmp_path / "one.json", tmp_path / "whole.jsonl"
    one.write_bytes(baize.request("GET", path(good, "/export")).content)
    whole.write_bytes(baize.request("GET", f"{EVAL}/export").content)
    with database(baize) as db:
        stored = str(db.execute("SELECT * FROM cases JOIN case_contents USING (n)").fetchall())
    for text in (one.read_text(), whole.read_text(), stored):
        assert [name for name, secret in SECRETS.items() if secret in text] == []
    with database(baize) as db:
        given = str(db.execute("SELECT body FROM snapshots").fetchall())
    assert all(SECRETS[name] in given for name in ("pin", "prompt", "variable", "binding", "default", "rule"))
    in_console = [{"id": case["id"], **baize.post(path(case, "/score"))} for case in (good, good, bad)]
    assert offline(one, whole)["results"] == in_console


def test_a_key_that_is_masked_from_now_on_is_masked_in_earlier_cases_too(launch, tmp_path):
    baize = launch()
    state = {
        "state_snapshot": {"iban": "DE02120300000000202051"},
        "expect_state": [{"fields": {"iban": "x"}}],
    }
    baize.post(f"{EVAL}/import", package("old", "get_ticket", "update_ticket", **state))
    assert baize.get(f"{EVAL}/cases")["items"][0]["codes"] == ["STATE"]
    baize.config["mask_keys"] = ["iban"]
    baize.restart()
    (file := tmp_path / "old.json").write_bytes(baize.request("GET", f"{EVAL}/cases/old/export").content)
    assert "DE02" not in file.read_text()
    assert baize.get(f"{EVAL}/cases")["items"][0]["codes"] == offline(file)["results"][0]["codes"] == []


def test_an_export_comes_back_unchanged(baize, id):
    ingest(baize, baize.run(close_ticket(id)), **V1, expect_calls=[], notes="打印机 🖨")
    ingest(baize, baize.run("A draft"))
    exported = baize.request("GET", f"{EVAL}/export").content
    assert len(baize.request("GET", f"{EVAL}/export?drafts=false").content.splitlines()) == 1
    assert upload(baize, exported)["skipped"] == 2
    assert upload(baize, exported, replace=True)["replaced"] == 2
    clear(baize)
    assert upload(baize, b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n"))["created"] == 2
    assert baize.request("GET", f"{EVAL}/export").content == exported


def test_a_broken_package_is_named_and_the_others_are_kept(baize):
    lines = [
        package("fine"),
        package("wrong", protocol="V7"),
        package("broken") | {"events": [{"data": {}}]},
        package("../up"),
        package(None),
        package(None),
    ]
    tally = upload(baize, "\n".join([*map(json.dumps, lines), "{"]))
    assert [tally[key] for key in ("created", "skipped", "failed")] == [2, 1, 4]
    for error, start in zip(
        tally["errors"], ("2: case: protocol", "3: events.0.type", "4: case.id", "7: not"), strict=True
    ):
        assert error.startswith(f"body.jsonl:{start}")
    assert "body.jsonl:1" in upload(baize, b"{", expect=400)["error"]["message"]
    assert "empty" in upload(baize, b"", expect=400)["error"]["message"]


def test_runs_of_other_frameworks_and_yaml_can_be_imported(baize):
    asked = {"id": "1", "type": "function", "function": call("update_ticket", id=1)}
    messages = [{"role": "user", "content": "Close it"}, {"role": "assistant", "tool_calls": [asked]}]
    upload(
        baize, yaml.safe_dump({"case": {"id": "theirs", **V1}, "messages": messages}), "application/x-yaml"
    )
    assert baize.post(f"{EVAL}/cases/theirs/score")["codes"] == ["PAR"]


def test_the_gate_fails_when_a_case_is_not_as_expected(baize, tmp_path):
    nothing = baize.cli("eval", "gate")
    assert (nothing.returncode, "no confirmed case" in nothing.stderr) == (2, True)
    cases = [
        package("good", "get_ticket", "update_ticket"),
        package("bad", "update_ticket"),
        package("d", protocol=None),
    ]
    (file := tmp_path / "cases.json").write_text(json.dumps(cases))
    assert baize.cli("eval", "import", file).stdout == "3 added, 0 replaced, 0 already there, 0 unusable\n"
    failing = baize.cli("eval", "gate", "--format", "json")
    assert (failing.returncode, failing.stderr) == (1, "Drafts, which are not scored: 1\n")
    assert baize.cli("eval", "export", "--no-drafts", "-o", out := tmp_path / "out.jsonl").returncode == 0
    assert json.loads(failing.stdout) == offline(out)
    baize.patch(f"{EVAL}/cases/bad", {"expect_codes": ["PAR"]})
    assert baize.cli("eval", "gate").returncode == 0


def test_the_commands_name_what_is_missing_and_leave_the_output_file(baize, tmp_path):
    (kept := tmp_path / "kept.jsonl").write_text("earlier")
    unknown = baize.cli("eval", "export", "nothing", "-o", kept)
    assert (unknown.returncode, "no case 'nothing'" in unknown.stderr, kept.read_text()) == (
        2,
        True,
        "earlier",
    )
    unusable = baize.cli("eval", "import", kept)
    assert (unusable.returncode, "kept.jsonl:1" in unusable.stderr) == (2, True)
