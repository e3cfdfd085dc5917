"""Skill drafts."""

import yaml

from tests.browser import Console
from tests.harness import close_ticket, script
from tests.replay.cases import EVAL, close, closed_case, finished, get, plays


def drafted(baize, run):
    draft = baize.get(f"{EVAL}/runs/{run}/skill-draft")
    return draft, yaml.safe_load(draft["eval_yaml"])["cases"][0]


def test_a_blind_write_gives_a_skill_that_reads_first_and_a_case_that_catches_it(baize, id):
    draft, case = drafted(baize, run := baize.run(script(close(id))))
    assert draft["suggested_id"] == "update-ticket"
    assert "Call `get_ticket` for the very record" in draft["markdown"]
    assert str(id) not in draft["markdown"]
    assert draft["basis"][0].startswith("PAR: update_ticket (call 1) was refused")
    assert (case["protocol"], case["required_reads"]) == ("V1", ["get_ticket"])
    assert baize.get("/v0/skills")["skills"] == []

    install = f"{EVAL}/runs/{run}/skill-draft/install"
    assert baize.post(install, {"id": "careful"})["has_eval"]
    baize.post(install, {"id": "careful"}, 409)
    baize.user("op", "operator").post(install, {}, 403)
    (result,) = baize.post("/v0/skills/careful/eval/run", {"agent_id": "agent"})["results"]
    assert "PAR" in result["codes"]
    edited = draft["markdown"] + plays(get(id), close(id))
    baize.post(install, {"id": "careful", "markdown": edited, "replace": True})
    (result,) = baize.post("/v0/skills/careful/eval/run", {"agent_id": "agent"})["results"]
    assert result["pass"]
    baize.request("DELETE", "/v0/skills/careful", expect=204)


def test_a_rejection_and_its_comment_are_in_the_draft(baize, id):
    run = baize.start(close_ticket(id))
    baize.decide(baize.pending(run)[0], "reject", comment="Ask the owner\nfirst.")
    draft, case = drafted(baize, run)
    assert "An approver rejected `update_ticket`: “Ask the owner first.”" in draft["markdown"]
    assert "needs no `update_ticket`" in draft["markdown"]
    assert "- Where the request calls for no change" in draft["markdown"]
    assert "Read first" not in draft["markdown"]
    assert case["protocol"] == "V0"


def test_the_case_expects_what_the_approver_corrected_it_to(baize, id):
    run = baize.start(close_ticket(id))
    baize.decide(baize.pending(run)[0], arguments={"id": id, "status": "pending"})
    baize.wait(run, "succeeded")
    draft, case = drafted(baize, run)
    assert "An approver corrected `status`" in draft["markdown"]
    assert case["expect_calls"] == [{"tool": "update_ticket", "arguments": {"id": id, "status": "pending"}}]


def test_a_run_without_calls_gives_a_draft_without_its_secret(baize):
    run = baize.run("My password=hunter2-Xy77 does not work")
    assert "hunter2" not in str(drafted(baize, run))
    assert Console(baize).get(f"/ui/runs/{run}/skill-draft").status_code == 200


def test_only_a_failed_result_gives_a_draft(baize, id):
    case = closed_case(baize, id)
    bad = finished(baize, case_ids=[case], system=plays(get(id)))["id"]
    assert "make it" in baize.get(f"{EVAL}/replays/{bad}/results/0/skill-draft")["markdown"]
    good = finished(baize, case_ids=[case])["id"]
    baize.request("GET", f"{EVAL}/replays/{good}/results/0/skill-draft", expect=409)


def test_polish_keeps_the_front_matter_and_may_lose_no_tool(baize, model):
    body = {"markdown": "---\nname: a\ndescription: b\n---\nYou call `get_ticket`."}
    model.before = lambda seen: model.say("```markdown\nCall `get_ticket`.\n```")
    polished = baize.post(f"{EVAL}/skill-draft/polish", body)["markdown"]
    assert polished == "---\nname: a\ndescription: b\n---\n\nCall `get_ticket`.\n"
    model.before = lambda seen: model.say("Do your best.")
    assert "left out get_ticket" in baize.post(f"{EVAL}/skill-draft/polish", body, 502)["error"]["message"]
