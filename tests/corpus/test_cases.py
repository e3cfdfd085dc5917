import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from baize.runs.setup import Snapshot
from tests.corpus.cases import EVAL, UNGATED, V1, blind_close, clear, database, ingest, package, path
from tests.harness import call, close_ticket, script


@pytest.fixture(scope="module")
def settings():
    return {"connector": UNGATED}


def agreement(baize):
    summary = baize.get(f"{EVAL}/calibration-summary")
    return [summary[key] for key in ("calibrated_count", "agree_count", "disagree_count", "agreement_rate")]


def test_a_case_freezes_the_events_and_what_the_run_was_given(baize, id):
    baize.run("Hello there", conversation_id=f"talk-{id}")
    run = baize.run(close_ticket(id), conversation_id=f"talk-{id}")
    exported = baize.get(path(ingest(baize, run), "/export"))
    assert exported.keys() == {"case", "events"}
    assert exported["events"] == baize.events(run)
    given = exported["case"]["input_snapshot"]
    assert list(given) == list(Snapshot.__annotations__)
    assert (given["system"], given["model"]) == ("You look after tickets.", "scripted")
    assert [message["content"] for message in given["history"]] == ["Hello there", "Done."]
    contracts = {tool["contract"]["name"]: tool["contract"] for tool in given["tools"]}
    assert contracts["update_ticket"]["input_schema"]["properties"]["password"] == {"type": "string"}


def test_a_case_outlives_its_run(baize, id):
    run = baize.run(close_ticket(id))
    case = ingest(baize, run, **V1)
    before = baize.get(path(case, "/export"))
    with database(baize) as db:
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
    baize.request("GET", f"/v0/runs/{run}", expect=404)
    assert baize.get(path(case, "/export")) == before
    assert baize.post(path(case, "/score")) == {"pass": True, "codes": [], "notes": []}


def test_a_run_is_ingested_once_unless_replace_is_given(baize, id):
    run = baize.run(close_ticket(id))
    with ThreadPoolExecutor(6) as pool:
        tries = list(pool.map(lambda _: baize.request("POST", f"{EVAL}/cases", {"run_id": run}), range(6)))
    assert sorted(one.status_code for one in tries) == [201] + [409] * 5
    assert {one.json()["error"]["code"] for one in tries if not one.ok} == {"conflict"}
    replaced = ingest(baize, run, replace=True, **V1)
    (listed,) = baize.get(f"{EVAL}/cases", source_run_id=run)["items"]
    assert (listed["id"], listed["outcome"]) == (replaced["id"], "pass")


def test_only_a_real_run_that_has_ended_can_be_ingested(baize, id):
    def refusal(run, status):
        return baize.post(f"{EVAL}/cases", {"run_id": run}, status)["error"]["code"]

    assert refusal("run_none", 404) == "run_not_found"
    run = baize.run(script(call("refund", amount=1)), "waiting_human")
    assert refusal(run, 409) == "not_ended"
    baize.approve(run)
    with database(baize) as db:
        db.execute("UPDATE runs SET source = 'eval' WHERE id = ?", (run,))
    assert refusal(run, 400) == "invalid_request"


def test_a_draft_is_not_scored_until_it_has_all_three_fields(baize, id):
    case = ingest(baize, baize.run(close_ticket(id)), protocol="v1", consequential=["update_ticket"])
    assert (case["status"], case["verdict"]) == ("draft", None)
    assert baize.post(path(case, "/score"), expect=400)["error"]["code"] == "not_scorable"
    assert baize.patch(path(case, "/calibration"), {"agree": True}, 400)["error"]["code"] == "not_scorable"
    confirmed = baize.patch(path(case), {"required_reads": []})
    assert (confirmed["status"], confirmed["protocol"], confirmed["outcome"]) == ("confirmed", "V1", "pass")
    assert baize.patch(path(case), {"required_reads": None})["outcome"] == "draft"


def test_the_proposal_confirms_a_case_as_it_is(baize, id):
    case = ingest(baize, baize.run(close_ticket(id)))
    proposal = baize.get(path(case, "/proposal"))
    assert proposal == V1 | {
        "expect_calls": [{"tool": "update_ticket", "arguments": {"id": id, "status": "closed"}}]
    }
    assert baize.patch(path(case), proposal)["verdict"]["pass"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"chain": [{"after": "a", "before": "b"}]}, "chain"),
        ({"required_reads": ["update_ticket"]}, "required_reads"),
        ({"protocol": "V9"}, "protocol"),
        ({"input_snapshot": {}}, "input_snapshot"),
        ({"state_snapshot": "closed"}, "state_snapshot"),
        ({"expect_state": [{"fields": {"a": {"op": "regex", "value": "("}}}]}, "expect_state"),
    ],
)
def test_a_change_that_cannot_mean_anything_is_refused(baize, id, change, named):
    case = ingest(baize, baize.run(close_ticket(id)), **V1)
    assert named in baize.patch(path(case), change, 400)["error"]["message"]
    assert baize.get(path(case)) == case


def test_changes_to_different_fields_at_once_are_all_kept(baize, id):
    case = ingest(baize, baize.run(close_ticket(id)), **V1)
    changes = {"notes": "n", "forbid_tools": ["refund"], "reply_contains": ["done"], "expect_codes": ["PAR"]}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: baize.patch(path(case), {key: changes[key]}), changes))
    assert baize.get(path(case)).items() >= changes.items()


def test_the_rates_and_the_chart_count_as_the_offline_report_does(baize):
    clear(baize)
    assert baize.get(f"{EVAL}/calibration-summary")["pass_rate"] is None
    baize.post(
        f"{EVAL}/import",
        [
            package("good", "get_ticket", "update_ticket"),
            package("blind", "update_ticket"),
            package("twice", "update_ticket", "update_ticket"),
            package("known", "update_ticket", expect_codes=["PAR"]),
            package("draft", protocol=None),
            package("empty") | {"events": []},
        ],
    )
    summary = baize.get(f"{EVAL}/calibration-summary")
    counts = [summary[f"{kind}_count"] for kind in ("case", "scored", "passed", "failed", "draft", "error")]
    assert (counts, summary["pass_rate"], summary["codes"]) == (
        [6, 4, 2, 2, 1, 1],
        0.5,
        {"PAR": 2, "MULTI": 1},
    )

    def listed(**query):
        return [case["id"] for case in baize.get(f"{EVAL}/cases", **query)["items"]]

    assert listed(code="PAR", outcome="fail") == ["twice", "blind"]
    assert listed(q="KNOW") == ["known"]
    assert listed(limit=2, cursor=baize.get(f"{EVAL}/cases", limit=2)["next_cursor"]) == ["known", "twice"]


def test_the_agreement_rate_moves_when_assertions_change(baize, id):
    clear(baize)
    run = baize.run(close_ticket(id))
    wrong = ingest(baize, run, **V1, reply_contains=["refund"])
    right = ingest(baize, baize.run(blind_close(id)), **V1)
    marked = baize.patch(path(wrong, "/calibration"), {"agree": False, "note": "It did fine."})["calibration"]
    assert (marked["ought_to_pass"], marked["agree"], marked["note"]) == (True, False, "It did fine.")
    baize.patch(path(right, "/calibration"), {"agree": True})
    assert agreement(baize) == [2, 1, 1, 0.5]
    assert [case["id"] for case in baize.get(f"{EVAL}/cases", disputed=True)["items"]] == [wrong["id"]]
    baize.patch(path(wrong), {"reply_contains": None})
    assert agreement(baize) == [2, 2, 0, 1]
    ingest(baize, run, replace=True, **V1, forbid_tools=["get_ticket"])
    assert agreement(baize) == [2, 1, 1, 0.5]
    baize.patch(path(wrong), {"protocol": None})
    assert agreement(baize) == [1, 1, 0, 1]
    assert baize.patch(path(right, "/calibration"), {"agree": None})["calibration"] is None
    assert agreement(baize) == [0, 0, 0, None]


def test_verdicts_stored_under_other_rules_are_scored_again(baize):
    clear(baize)
    baize.post(f"{EVAL}/import", [package(f"old-{n}", "update_ticket") for n in range(120)])
    with database(baize) as db:  # As a release that let blind writes pass left them, with people's consent.
        db.execute(
            "UPDATE cases SET rules = 'older', outcome = 'pass', passed = 1, codes = '',"
            " ought = 1, judged_by = 'ana', judged_at = 0, judgement = ''"
        )
    assert baize.get(f"{EVAL}/cases/old-3")["outcome"] == "fail"
    assert agreement(baize) == [120, 0, 120, 0]
    assert baize.get(f"{EVAL}/calibration-summary")["codes"] == {"PAR": 120}


def test_operators_change_the_corpus_and_viewers_read_it(baize, id):
    viewer, caller = baize.user("vi", "viewer"), baize.user("cal", "caller")
    case = ingest(baize.user("op", "operator"), baize.run(close_ticket(id)), **V1)
    reads = [f"{EVAL}/{rest}" for rest in ("runs", "cases", "calibration-summary", "export")]
    for url in (*reads, path(case), path(case, "/export"), path(case, "/proposal")):
        viewer.request("GET", url, expect=200)
        caller.request("GET", url, expect=403)
    changes = [("POST", f"{EVAL}/{rest}") for rest in ("sample", "cases", "import")]
    changes += [("PATCH", path(case)), ("DELETE", path(case)), ("PATCH", path(case, "/calibration"))]
    for method, url in (*changes, ("POST", path(case, "/check-state"))):
        viewer.request(method, url, {}, expect=403)
    assert case["id"] in json.dumps(baize.get("/v0/audit", actor="op", action="case.added"))


def test_a_deleted_case_is_gone_and_its_run_can_be_ingested_again(baize, id):
    run = baize.run(close_ticket(id))
    case = ingest(baize, run)
    baize.request("DELETE", path(case), expect=204)
    for method, rest in (("GET", ""), ("DELETE", ""), ("PATCH", ""), ("POST", "/score"), ("GET", "/export")):
        assert baize.request(method, path(case, rest), expect=404).json()["error"]["code"] == "case_not_found"
    ingest(baize, run)


def test_a_case_that_later_rules_refuse_is_listed_as_an_error(baize):
    clear(baize)
    baize.post(f"{EVAL}/import", package("once-valid"))
    with database(baize) as db:
        db.execute("UPDATE cases SET rules = 'older'")
        db.execute("UPDATE case_contents SET fields = json_set(fields, '$.protocol', 'V3')")
    assert [case["outcome"] for case in baize.get(f"{EVAL}/cases")["items"]] == ["error"]


def test_a_judgement_does_not_pass_to_another_run_imported_under_its_id(baize):
    clear(baize)
    baize.post(f"{EVAL}/import", package("one", "update_ticket"))
    baize.patch(f"{EVAL}/cases/one/calibration", {"agree": True})
    baize.post(f"{EVAL}/import?replace=true", package("one", "update_ticket", required_reads=[]))
    assert agreement(baize) == [1, 0, 1, 0]
    baize.post(f"{EVAL}/import?replace=true", package("one", "get_ticket"))
    assert agreement(baize) == [0, 0, 0, None]
