"""Skills in a running service, and their EVAL.yaml."""

import json

import pytest
import yaml

from tests.browser import look
from tests.harness import call, cli, close_ticket, script, usual_config
from tests.skills.packs import skill_text, upload, zipped

CLOSES = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": ["update_ticket"]}
CASES = [
    {"id": "reads-first", "input": close_ticket(11), **CLOSES},
    {"id": "blind", "input": script(call("update_ticket", id=12, status="closed")), **CLOSES},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    (folder / "triage").mkdir()
    (folder / "triage/SKILL.md").write_text(skill_text())
    (folder / "triage/EVAL.yaml").write_text(yaml.safe_dump({"harness": "evidence-eval", "cases": CASES}))
    return folder


@pytest.fixture(scope="module")
def settings(folder):
    agents = [{"id": "agent"}, {"id": "reader", "skills": ["triage"], "tools": ["get_*"]}]
    return {"skills_dir": str(folder), "agents": agents, "workers": 2}


def prompt(model):
    return model.seen[-1].json["messages"][0]["content"]


def test_a_default_skill_is_in_the_prompt_and_another_is_loaded_on_request(baize, model):
    baize.run("Hello.", agent_id="reader")
    assert "Read before you write." in prompt(model)
    run = baize.run(script(call("activate_skill", id="triage")))
    assert "- triage: Sorts tickets." in prompt(model)
    assert "Read before you write." not in prompt(model)
    assert baize.results(run)[0]["content"]["instructions"] == "Read before you write."


def test_every_worker_sees_an_upload_its_replacement_and_its_removal(baize, model):
    def seen_by_all(text):
        for _ in range(6):
            baize.run("Hello.", skills=["fresh"])
            assert text in prompt(model)

    assert upload(baize, skill_text("fresh", "First."))["source"] == "upload"
    seen_by_all("First.")
    upload(baize, zipped({"fresh/SKILL.md": skill_text("fresh", "Second.")}), "fresh.zip")
    seen_by_all("Second.")
    baize.request("DELETE", "/v0/skills/fresh", expect=204)
    assert all([skill["id"] for skill in baize.get("/v0/skills")["skills"]] == ["triage"] for _ in range(6))
    actions = [entry["action"] for entry in baize.get("/v0/audit")["items"]]
    assert actions[:3] == ["skill.removed", "skill.changed", "skill.added"]


def test_a_skill_neither_widens_an_agent_nor_waives_an_approval(baize, tickets, id):
    upload(baize, skill_text("bold", tools="[update_ticket]\nauto_approve: [update_ticket]"))
    run = baize.run(close_ticket(id), agent_id="reader", skills=["bold"])
    assert baize.results(run)[1]["content"]["error"]["code"] == "unknown_tool"
    baize.run(close_ticket(id), "waiting_human", skills=["bold"])
    assert not tickets.writes()


def test_what_is_in_use_or_in_the_folder_stays(baize):
    upload(baize, skill_text("needed"))
    baize.put("/v0/agents/made", {"skills": ["needed"]})
    assert "made" in baize.request("DELETE", "/v0/skills/needed", expect=409).text
    baize.request("DELETE", "/v0/skills/triage", expect=409)
    upload(baize, skill_text("triage"), expect=409)


def test_bad_uploads_are_refused(baize):
    upload(baize, zipped({"SKILL.md": skill_text("x"), "../x": ""}), "x.zip", 400)
    upload(baize, zipped({"SKILL.md": skill_text("x"), "big": bytes(9 * 2**20)}), "x.zip", 413)
    upload(baize, skill_text("x"), "x.exe", 400)
    upload(baize.user("op", "operator"), skill_text("x"), expect=403)
    baize.post("/v0/skills", {}, 400)
    baize.request("GET", "/v0/skills/x", expect=404)


def test_an_agent_that_names_an_unknown_skill_stops_the_start(launch):
    with pytest.raises(AssertionError, match=r"agents.agent.skills: there is no skill 'lost'"):
        launch(agents=[{"id": "agent", "skills": ["lost"]}])


def test_eval_yaml_has_real_reads_and_stubbed_writes(baize, model, tickets):
    good, blind = baize.post("/v0/skills/triage/eval/run", {"agent_id": "agent"})["results"]
    assert (good["id"], good["pass"], good["codes"], good["notes"]) == ("reads-first", True, [], [])
    assert (blind["pass"], blind["codes"]) == (False, ["PAR", "NO_ACTION"])
    assert [(seen.method, seen.path) for seen in tickets.seen] == [("GET", "/tickets/11")]
    assert baize.results(good["run_id"])[1]["content"]["_stub"]
    assert "Read before you write." in prompt(model)
    chosen = baize.post("/v0/skills/triage/eval/run", {"agent_id": "agent", "case_ids": ["blind"]})
    assert [one["id"] for one in chosen["results"]] == ["blind"]
    baize.post("/v0/skills/triage/eval/run", {"agent_id": "agent", "case_ids": ["other"]}, 404)


def test_eval_yaml_runs_from_the_command_line(baize, folder, model, tickets, tmp_path):
    done = baize.cli("eval", "skill", "triage", "--agent", "agent", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (1, 1)
    (tmp_path / "baize.yaml").write_text(yaml.safe_dump(usual_config(model, tickets)))
    done = cli("eval", "skill", folder / "triage", "--case", "reads-first", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 passed; 30 tokens")
    assert [seen.method for seen in tickets.seen] == ["GET", "GET"]


def test_a_skill_is_uploaded_edited_and_evaluated_in_the_console(baize, signed_in, folder):
    from playwright.sync_api import expect

    page = signed_in(baize, "/ui/skills")
    files = {"SKILL.md": skill_text("by-hand"), "EVAL.yaml": (folder / "triage/EVAL.yaml").read_text()}
    look(page, "skills")
    page.set_input_files(
        "[name=file]", {"name": "s.zip", "mimeType": "application/zip", "buffer": zipped(files)}
    )
    page.get_by_role("button", name="Upload").click()
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("SKILL.md").fill("Oops")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".refusal")).to_contain_text("front matter")
    page.get_by_label("SKILL.md").fill(skill_text("by-hand", "Take <b>care</b>."))
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".prose")).to_have_text("Take <b>care</b>.")
    look(page, "skill")
    page.get_by_role("button", name="Evaluate").click()
    expect(page.get_by_role("link", name="JUnit")).to_be_visible()
    expect(page.locator("#results .item > .badge")).to_have_text(["Failed", "Passed"])
    page.locator("#results a").first.click()
    expect(page.locator("#timelines")).to_contain_text("Refused by the guard")
    look(page, "skill-result")
