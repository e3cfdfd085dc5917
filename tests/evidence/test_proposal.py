from baize.evidence.proposal import propose
from tests.evidence.runs import ask, call, event


def test_a_run_that_only_reads_is_v0():
    events = call("search_tools", effect="read") + call("list", effect="read") + call("get", error=True)
    assert propose(events, {"close"}).written() == {
        "protocol": "V0",
        "required_reads": ["list"],
        "consequential": ["close"],
    }


def test_prose_new_ids_and_late_reads_are_not_proposed():
    events = call("list", effect="read")
    events += call("create", {"title": "A new one", "queue": 3}, {"id": 9}, effect="write", target="d:/t")
    events += call("get", effect="read") + call("update", {"id": 9, "status": "closed"}, effect="write")
    assert propose(events).written() == {
        "protocol": "V2",
        "required_reads": ["list"],
        "consequential": ["create", "update"],
        "chain": [{"after": "create", "before": "update"}],
        "expect_calls": [
            {"tool": "create", "arguments": {"queue": 3}},
            {"tool": "update", "arguments": {"status": "closed"}},
        ],
    }


def test_a_held_call_is_a_write_where_effects_are_not_logged():
    proposal = propose(call("get") + ask("close") + event("hitl.waiting", tool_name="close"))
    assert (proposal.protocol, proposal.consequential) == ("V1", ["close"])
