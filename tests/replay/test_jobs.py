"""Replays that the server runs: their options, their progress and their reports."""

import re
import sqlite3
import threading
from contextlib import closing
from itertools import count
from xml.etree import ElementTree

import pytest

from tests.browser import Console
from tests.harness import close_ticket
from tests.replay.cases import (
    EVAL,
    close,
    closed_case,
    closing_package,
    expects,
    finished,
    freeze,
    get,
    plays,
    replayed,
)
from tests.skills.packs import skill_text, upload
from tests.stub import Stub, eventually


@pytest.fixture(scope="module")
def settings():
    return {"workers": 2}


@pytest.fixture
def held(model):
    """The model answers nothing until the test ends."""
    released = threading.Event()
    yield lambda: setattr(model, "before", lambda seen: released.wait(60) and None)
    released.set()


def test_trials_give_pass_k_and_mark_a_flaky_case(baize, model, id):
    steady, shaky = closed_case(baize, id), closed_case(baize, id + 5000)
    trials = count()

    def sometimes_idle(seen):
        messages = seen.json["messages"]
        if len(messages) == 2 and str(id + 5000) in messages[1]["content"] and next(trials) == 1:
            return model.say("I would rather not.")

    model.before = sometimes_idle
    job = finished(baize, case_ids=[steady, shaky], trials=3)
    report = baize.get(f"{EVAL}/replays/{job['id']}/report")
    brief = [(one["change"], one["passes"], one["flaky"]) for one in report["results"]]
    assert brief == [("unchanged", 3, False), ("regressed", 2, True)]
    assert (report["totals"]["pass_k"], report["totals"]["flaky"], report["totals"]["tokens"]) == (
        0.5,
        1,
        160,
    )


def test_the_candidates_prompt_skill_and_description_reach_the_model_and_change_no_agent(baize, model, id):
    case = closed_case(baize, id)
    model.seen.clear()
    draft = "---\nname: calm\ndescription: Always.\n---\nStay calm."
    replayed(baize, case, system="Be brief.", drafts=[draft], tool_descriptions={"get_ticket": "Look!"})
    sent = model.seen[0].json
    assert sent["messages"][0]["content"] == "Be brief.\n\n# Skill: calm\n\nStay calm."
    assert {"name": "get_ticket", "description": "Look!"}.items() <= next(
        tool["function"] for tool in sent["tools"] if tool["function"]["name"] == "get_ticket"
    ).items()
    assert baize.get("/v0/agents/agent")["system"] == "You look after tickets."
    assert baize.get("/v0/skills") == {"skills": []}


def test_a_description_for_a_misspelt_tool_is_refused(baize, id):
    wanted = {"case_ids": [closed_case(baize, id)], "tool_descriptions": {"get_tikcet": "Look!"}}
    assert "no tool 'get_tikcet'" in baize.post(f"{EVAL}/replays", wanted, 400)["error"]["message"]


def test_a_report_comes_in_four_formats(baize, id):
    job = finished(baize, case_ids=[closed_case(baize, id)], system=plays(close(id), get(id), close(id)))

    def report(form):
        return baize.request("GET", f"{EVAL}/replays/{job['id']}/report?format={form}", expect=200).text

    assert ElementTree.fromstring(report("junit")).find(".//failure").get("type") == "PAR"
    assert report("markdown").startswith("**1 regressed; 40 tokens")
    assert "pass -> PAR" in report("text")
    assert "[refused] [PAR]" in report("text")
    assert baize.get(f"{EVAL}/replays/{job['id']}/results/0")["change"] == "regressed"


def test_a_slow_trial_times_out(baize, held, id):
    case = closed_case(baize, id)
    held()
    result = replayed(baize, case, timeout_s=0.3)
    assert result["change"] == "regressed"
    assert "TIMEOUT" in result["codes"]


def test_at_most_two_run_at_once_and_any_worker_can_cancel_one(baize, held, id):
    wanted = {"case_ids": [closed_case(baize, id)]}
    held()
    jobs = [baize.post(f"{EVAL}/replays", wanted, 202)["id"] for _ in range(2)]
    assert baize.post(f"{EVAL}/replays", wanted, 429)["error"]["code"] == "rate_limited"
    assert {baize.get(f"{EVAL}/replays/{jobs[0]}")["state"] for _ in range(10)} == {"running"}
    for job in jobs:
        assert baize.post(f"{EVAL}/replays/{job}/cancel")["state"] == "cancelled"
        baize.request("GET", f"{EVAL}/replays/{job}/report", expect=409)
    eventually(lambda: not rows(baize, "runs WHERE source = 'eval' AND ended_at IS NULL"))


@pytest.mark.parametrize(
    ("candidate", "status", "said"),
    [
        ({"model": "other"}, 400, "choose one of default"),
        ({"agent_id": "nobody"}, 404, "nobody"),
        ({"skills": ["lost"]}, 400, "lost"),
        ({"drafts": ["No front matter"]}, 400, "front matter"),
        ({"trials": 21}, 400, "trials"),
        ({"case_ids": ["missing"]}, 404, "missing"),
        ({"case_ids": []}, 400, "no confirmed case"),
    ],
)
def test_a_candidate_that_cannot_play_is_refused_at_once(baize, id, candidate, status, said):
    baize.post(f"{EVAL}/import", closing_package(id))
    assert said in baize.post(f"{EVAL}/replays", candidate, status)["error"]["message"]


def test_a_viewer_reads_reports_but_starts_none(baize):
    viewer = baize.user("vi", "viewer")
    viewer.get(f"{EVAL}/replays")
    viewer.post(f"{EVAL}/replays", {}, 403)
    baize.user("cal", "caller").request("GET", f"{EVAL}/replays", expect=403)


def test_evaluation_runs_and_reports_do_not_pile_up(baize, model, id):
    case = closed_case(baize, id)
    baize.post(f"{EVAL}/import", [closing_package(n) for n in range(30)])
    real = rows(baize, "runs WHERE source != 'eval'")
    finished(baize, case_ids=[f"case-{n}" for n in range(30)], system=plays("No."), trials=18)
    assert (
        rows(baize, "runs WHERE source = 'eval'") == rows(baize, "conversations WHERE owner = 'eval'") == 500
    )
    assert rows(baize, "runs WHERE source != 'eval'") == real
    while rows(baize, "replays") < 50:
        job = baize.post(f"{EVAL}/replays", {"case_ids": [case], "system": plays("No.")}, 202)
        eventually(lambda job=job: baize.get(f"{EVAL}/replays/{job['id']}")["state"] == "finished")
    finished(baize, case_ids=[case])
    assert rows(baize, "replays") == 50


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_replay_that_the_service_did_not_finish_says_so(launch, model, held, id, end):
    baize = launch()
    case = closed_case(baize, id)
    held()
    model.seen.clear()
    job = baize.post(f"{EVAL}/replays", {"case_ids": [case]}, 202)["id"]
    eventually(lambda: model.seen)
    getattr(baize, end)()
    job = baize.boot().get(f"{EVAL}/replays/{job}")
    assert (job["state"], job["done"], job["total"]) == ("interrupted", 0, 1)
    assert "Traceback" not in baize.log


def rows(baize, source):
    with closing(sqlite3.connect(baize.folder / "data" / "baize.db")) as db:
        return db.execute(f"SELECT count(*) FROM {source}").fetchone()[0]


def test_a_replay_sends_no_webhook(launch, id):
    with Stub() as receiver:
        baize = launch(webhooks=[{"id": "all", "url": receiver.url, "secret": "whsec_" + "A" * 32}])
        rehearsed = replayed(baize, closed_case(baize, id))["run_id"]
        later = baize.run("Hello.")
        eventually(
            lambda: any(seen.json["run_id"] == later and "ended" in seen.json for seen in receiver.seen)
        )
        assert rehearsed not in {seen.json["run_id"] for seen in receiver.seen}


def test_a_case_keeps_the_skills_that_its_caller_chose(baize, model, id):
    upload(baize, skill_text("chosen", "Be thorough."))
    case = closed_case(baize, id, skills=["chosen"])
    model.seen.clear()
    replayed(baize, case)
    assert "Be thorough." in model.seen[0].json["messages"][0]["content"]
    baize.request("DELETE", "/v0/skills/chosen", expect=204)
    assert "no skill 'chosen'" in replayed(baize, case)["error"]


def test_the_console_pages_through_a_report_with_the_worst_first(baize, id):
    baize.post(f"{EVAL}/import", [closing_package(n) for n in range(3)])
    job = finished(baize, case_ids=["case-0", "case-1", "case-2"], system=plays(get(2), close(2)))
    assert job["changes"] == {"inconclusive": 2, "unchanged": 1}
    console = Console(baize)
    pages = (console.get(f"/ui/replays/{job['id']}", limit=2, cursor=at).text for at in ("", "2"))
    assert [re.findall(r'id="result-(\d)"', page) for page in pages] == [["0", "1"], ["2"]]


def test_a_replay_that_is_killed_before_its_write_is_not_taken_up_as_a_real_run(launch, model, tickets, id):
    baize = launch(connector={"auto_approve": ["update_ticket"]})
    case = freeze(baize, baize.run(close_ticket(id)), expects(id))
    reached, released = threading.Event(), threading.Event()

    def stalls_before_the_write(seen):
        if seen.json["messages"][-1]["role"] == "tool":
            reached.set()
            released.wait(60)

    model.before = stalls_before_the_write
    tickets.seen.clear()
    baize.post(f"{EVAL}/replays", {"case_ids": [case], "live_reads": True}, 202)
    assert reached.wait(60)
    baize.kill()
    released.set()
    baize.boot()
    eventually(lambda: rows(baize, "runs WHERE source = 'eval' AND ended_at IS NOT NULL"))
    assert not tickets.seen
