from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.errors import Conflict, Invalid
from baize.store.database import Store
from baize.tools import records, rules
from baize.tools.contract import Contract, Effect
from baize.tools.policy import ReadFirst, Terms, ToolEdit
from baize.tools.registry import Registry, register


def contract(name, method, path):
    return Contract(
        name, "", {"type": "object"}, Effect.READ if method == "GET" else Effect.WRITE, method, path
    )


GET, POST = contract("act", "GET", "/a"), contract("act", "POST", "/a")


class Desk:
    def __init__(self, store):
        self.store, self.registry = store, Registry(store)

    def put(self, *contracts, connector="c", **terms):
        with self.store.write() as tx:
            return register(tx, connector, "openapi", contracts, Terms(**terms))

    def edit(self, **fields):
        self.registry.edit("act", ToolEdit(**fields), "ann")

    @property
    def policy(self):
        return self.registry.catalog().get("act").policy


@pytest.fixture
def desk(tmp_path):
    with closing(Store(tmp_path / "baize.db")) as store:
        yield Desk(store)


def test_writes_are_gated_unless_named_and_reads_only_when_named(desk):
    for one, terms, gated in [
        (GET, {}, False),
        (GET, {"require_approval": ["act"]}, True),
        (POST, {}, True),
        (POST, {"auto_approve": ["act"]}, False),
        (POST, {}, True),
    ]:
        desk.put(one, **terms)
        assert desk.policy.require_approval is gated


def test_edits_survive_a_reimport_and_an_absence(desk):
    desk.put(POST)
    desk.edit(enabled=False, description="Mine", require_approval=False)
    assert desk.put().removed == ["act"]
    assert desk.put(replace(POST, description="Theirs")).added == ["act"]
    assert (desk.policy.enabled, desk.policy.description, desk.policy.require_approval) == (
        False,
        "Mine",
        False,
    )


def test_only_an_admin_turns_a_known_write_into_a_read(desk):
    desk.put(POST)
    desk.put()
    desk.put(GET)
    desk.put(replace(GET, path="/b"))
    assert (desk.policy.effect, desk.policy.require_approval) == (Effect.WRITE, True)
    desk.edit(effect="read")
    assert (desk.policy.effect, desk.policy.require_approval) == (Effect.READ, False)


@pytest.mark.parametrize("moved", [replace(POST, path="/b"), replace(POST, method="DELETE")])
@pytest.mark.parametrize(
    "terms",
    [
        {"auto_approve": ["act"]},
        {"tools": {"act": {"effect": "read"}}},
        {"rules": [{"tools": ["act"], "action": "allow"}]},
    ],
)
def test_a_changed_method_or_path_drops_an_exemption_until_it_is_granted_again(desk, moved, terms):
    def needed():
        return rules.demand(desk.policy.rules, desk.policy.require_approval, {}).approvals

    desk.put(POST, **terms)
    assert needed() == 0
    assert desk.put(moved, **terms).exemptions_dropped == ["act"]
    desk.put(moved, **terms)
    assert needed() == 1
    desk.put(moved)
    desk.put(moved, **terms)
    assert needed() == 0


def test_a_new_rule_does_not_bring_back_a_dropped_exemption(desk):
    allow, moved = {"tools": ["act"], "action": "allow"}, replace(POST, path="/b")
    desk.put(POST, rules=[allow])
    desk.put(moved, rules=[allow, {"tools": ["*"], "when": {"x": 1}}])
    assert rules.demand(desk.policy.rules, True, {"x": 2}).approvals == 1


def test_what_was_waived_for_a_read_is_not_waived_for_a_write(desk):
    desk.put(GET)
    desk.edit(require_approval=False)
    desk.edit(effect="write")
    assert desk.policy.require_approval
    desk.edit(effect=None, require_approval=False)
    desk.put(replace(GET, effect=Effect.WRITE))
    assert desk.policy.require_approval


def test_a_misspelt_name_or_a_taken_one_changes_nothing(desk):
    desk.put(POST)
    catalog = desk.registry.catalog()
    with pytest.raises(Invalid, match="Did you mean 'act'"):
        desk.put(POST, rules=[{"tools": ["acts"], "action": "deny"}])
    with pytest.raises(Conflict, match="prefix"):
        desk.put(GET, connector="other")
    assert desk.registry.catalog() is catalog


@pytest.mark.parametrize(
    ("method", "path", "read", "own"),
    [
        ("PATCH", "/pulls/{n}", "pull", True),
        ("POST", "/pulls/{n}/merge", "pull", False),
        ("DELETE", "/pulls/{n}/merge", "merged", True),
        ("DELETE", "/pulls/{n}/labels/{id}", "pull", False),
        ("PUT", "/settings/", "settings", True),
        ("POST", "/settings", None, None),
        ("POST", "/pulls", None, None),
    ],
)
def test_a_write_rests_on_its_own_path_or_the_nearest_readable_record(method, path, read, own):
    reads = {
        "pulls": "/pulls",
        "pull": "/pulls/{index}",
        "merged": "/pulls/{index}/merge",
        "settings": "/settings",
    }
    contracts = [contract(name, "GET", at) for name, at in reads.items()] + [contract("write", method, path)]
    link = records.links(contracts, {}).get("write")
    assert (link and link.read, link and link.own) == (read, own)


RULE = st.builds(
    lambda op, value, rest: rules.Rule(tools=["act"], when={"x": {"op": op, "value": value}}, **rest),
    st.sampled_from(["eq", "ne", "lt", "ge"]),
    st.integers(0, 3),
    st.sampled_from([{"action": "allow"}, {"action": "deny"}, {}, {"approvals": 2}, {"approvers": ["a"]}]),
)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(RULE, max_size=4), st.integers(0, 3), st.sampled_from([{}, {"x": None}, {"x": []}, {"x": {}}])
)
def test_a_missing_or_mistyped_value_is_never_easier_than_a_proper_one(some, proper, odd):
    for voters in ([], ["a"], ["b"], ["a", "b"]):
        if rules.demand(some, True, odd).is_met(voters, None):
            assert rules.demand(some, True, {"x": proper}).is_met(voters, None)


def test_taking_back_an_edit_leaves_the_connectors_setting(desk):
    desk.put(GET, require_approval=["act"])
    desk.edit(require_approval=False)
    desk.edit(require_approval=None)
    assert desk.policy.require_approval


@pytest.mark.parametrize(
    ("old", "terms", "edit"),
    [
        (GET, {}, {"effect": "write"}),
        (GET, {"require_approval": ["old"]}, {}),
        (POST, {"require_login": ["old"]}, {"enabled": False}),
        (POST, {"rules": [{"tools": ["ol*"], "approvals": 2}], "tools": {"old": {"enabled": False}}}, {}),
        (replace(POST, method=None, path=None, operation_id="remote"), {}, {"require_login": True}),
    ],
)
def test_a_renamed_tool_keeps_its_restrictions(desk, old, terms, edit):
    desk.put(replace(old, name="old"), **terms)
    before = desk.registry.edit("old", ToolEdit(**edit), "ann").policy
    for _ in range(2):
        desk.put(old, **terms)
        assert desk.policy == before


def test_a_renamed_tool_loses_its_exemptions_and_its_old_rules_can_be_lifted(desk):
    terms = {"auto_approve": ["old"], "rules": [{"tools": ["old"], "when": {"a": 1}, "action": "deny"}]}
    desk.put(replace(POST, name="old"), **terms)
    desk.put(POST, **terms)
    assert (desk.policy.require_approval, len(desk.policy.rules)) == (True, 1)
    desk.put(POST)
    assert desk.policy.rules == ()


@pytest.mark.parametrize("action", ["allow", "deny"])
def test_a_second_spelling_of_a_name_counts_against_the_call(action):
    """Go and .NET services match names in any letter case, and take the last."""
    limit = {"op": "le" if action == "allow" else "gt", "value": 50}
    rule = rules.Rule(tools=["act"], when={"order.amount": limit}, action=action)
    for arguments in (
        {"order": {"amount": 5, "Amount": 5000}},
        {"order": {"amount": 5}, "ORDER": {"amount": 5000}},
    ):
        assert rule.applies(arguments) is (action == "deny")
    assert rule.applies({"order": {"amount": 5, "id": 1, "ID": 2}}) is (action == "allow")


def test_a_declared_read_follows_a_new_prefix(desk):
    read = contract("look", "GET", "/b")
    terms = {"tools": {"old": {"read_first": {"tool": "old_look"}}}}
    desk.put(replace(POST, name="old"), replace(read, name="old_look"), **terms)
    desk.put(POST, read, **terms)
    assert desk.policy.read_first.tool == "look"


def test_tools_without_paths_share_only_the_fields_that_are_mapped():
    read, write = Contract("issue", "", {}, Effect.READ), Contract("comment", "", {})
    assert not records.links([read, write], {"comment": ReadFirst(tool="issue")})["comment"].own
