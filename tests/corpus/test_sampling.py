import pytest

from baize.corpus.sampling import STRIDE, shuffled
from tests.corpus.cases import EVAL, clear, database

START = 1_700_000_000  # 2023-11-14T22:13:20Z
RUNS = 2 * STRIDE + 500
V0 = {"protocol": "V0", "required_reads": [], "consequential": []}


@pytest.fixture(scope="module", autouse=True)
def history(baize):
    """Ordinary runs a second apart. The first three are each special in one way, as are the last two."""
    special = {1: {"status": "failed"}, 2: {"took": 9}, RUNS - 1: {"source": "eval"}, RUNS: {"took": None}}
    with database(baize) as db:
        for n in range(1, RUNS + 1):
            run = {"status": "succeeded", "took": 0.5, "source": "api"} | special.get(n, {})
            db.execute(
                "INSERT INTO runs (id, agent_id, conversation_id, source, owner, depth, status, created_at,"
                " ended_at, input) VALUES (?1, 'agent', ?1, ?2, 'user:admin', 0, ?3, ?4, ?4 + ?5, 'Hello')",
                (
                    f"run_{n}",
                    run["source"],
                    run["status"] if run["took"] else "waiting_human",
                    START + n,
                    run["took"],
                ),
            )
            kinds = ["run.started", *(["hitl.rejected", "llm.tool_call"] if n == 3 else ())]
            db.executemany(
                'INSERT INTO events (run_id, seq, type, at, data) VALUES (?, ?, ?, ?, \'{"name":"a"}\')',
                [(f"run_{n}", seq, kind, START + n) for seq, kind in enumerate(kinds)],
            )


@pytest.fixture(autouse=True)
def empty(baize):
    clear(baize)


def candidates(baize, **query):
    return [int(run["id"][4:]) for run in baize.get(f"{EVAL}/runs", **query)["items"]]


def sources(baize, batch):
    return [baize.get(f"{EVAL}/cases/{id}")["source_run_id"] for id in batch["case_ids"]]


def test_the_seed_demo_gives_the_documented_order():
    assert shuffled(["run_a", "run_b", "run_c"], "demo") == ["run_c", "run_b", "run_a"]


def test_candidates_are_the_newest_real_runs_that_have_ended(baize):
    assert candidates(baize) == list(range(RUNS - 2, RUNS - 102, -1))
    assert len(candidates(baize, limit=600)) == 500
    assert candidates(baize, limit=5000, fetch_limit=5000) == list(range(RUNS - 2, 0, -1))


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"status": "failed"}, [1]),
        ({"min_duration_ms": 9000}, [2]),
        ({"min_duration_ms": 9001}, []),
        ({"event_type": "hitl.rejected"}, [3]),
        ({"event_type": "llm.tool_call"}, [3]),
        ({"from": "2023-11-14T22:13:24Z", "to": "2023-11-15T06:13:26+08:00"}, [6, 5, 4]),
        ({"status": "failed", "event_type": "hitl.rejected"}, []),
        ({"agent_id": "other"}, []),
    ],
)
def test_a_rare_match_far_back_is_found(baize, query, found):
    assert candidates(baize, **query) == found


def test_the_same_seed_draws_the_same_batch_and_another_seed_another(baize):
    first = baize.post(f"{EVAL}/sample", {"seed": "demo"})
    counts = {"candidates": 100, "sampled": 10, "created": 10, "skipped": 0, "scored": 0, "errors": []}
    assert first.items() >= counts.items()
    assert sources(baize, first) == shuffled([f"run_{n}" for n in candidates(baize)], "demo")[:10]
    assert baize.post(f"{EVAL}/sample", {"seed": "demo"}) == first | {"created": 0, "skipped": 10}
    assert baize.post(f"{EVAL}/sample", {"seed": "other"})["case_ids"] != first["case_ids"]


def test_score_mode_applies_the_template_and_draft_mode_only_collects(baize):
    scored = baize.post(f"{EVAL}/sample", {"mode": "score", "max_n": 20, **V0})
    assert (scored["created"], scored["scored"]) == (20, 20)
    assert baize.get(f"{EVAL}/calibration-summary")["passed_count"] == 20
    collected = baize.post(f"{EVAL}/sample", {"mode": "draft", "status": "failed", **V0})
    assert (collected["scored"], sources(baize, collected)) == (0, ["run_1"])
    assert baize.get(f"{EVAL}/calibration-summary")["draft_count"] == 1


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"max_n": 21}, "max_n"),
        ({"mode": "score", "protocol": "V1"}, "required_reads"),
        ({"status": "running"}, "status"),
        ({"from": "2024-01-02T00:00:00Z", "to": "2024-01-01T00:00:00Z"}, "from"),
        ({"sead": "x"}, "sead"),
    ],
)
def test_a_bad_request_is_named_and_adds_nothing(baize, body, named):
    assert named in baize.post(f"{EVAL}/sample", body, 400)["error"]["message"]
    assert baize.get(f"{EVAL}/cases")["items"] == []
