import json
from dataclasses import replace

import gevent
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from baize.tools.contract import Contract, Effect
from baize.tools.offer import FIRST_BYTES, MOST_TOOLS, Offer

TEXT = {"type": "string"}
GUARD = "Call get_thing with the same id first."


def filler(count, words=0):
    schema = {"properties": {f"field{n}": TEXT | {"description": "Long prose. " * 9} for n in range(words)}}
    return [Contract(f"sync_unit{n}", "Synchronise a unit.", schema, method="POST") for n in range(count)]


def function(schema, description="Does it.", others=0, effect=Effect.WRITE):
    tools = [Contract("tool", description, schema, effect, method="POST"), Contract("get_thing", "", {})]
    return json.loads(Offer(tools + filler(others), {}).definition("tool"))["function"]


def test_a_small_catalog_is_offered_whole():
    offer = Offer(filler(30), {})
    assert not offer.searchable
    assert offer.first("anything") == [f"sync_unit{n}" for n in range(30)]
    assert Offer([], {}).first("anything") == Offer([], {}).search("anything") == []


@pytest.mark.parametrize("words", [0, 8, 300])
def test_a_large_catalog_is_offered_within_the_limits(words):
    offer = Offer(filler(200, words), {})
    names = [*offer.first("synchronise every unit"), "search_tools", "read_result"]
    assert offer.searchable
    assert 8 < len(set(names)) == len(names) <= MOST_TOOLS
    assert len(b"[%s]" % b",".join(map(offer.definition, names))) <= FIRST_BYTES - 1_000


def test_a_write_never_comes_without_its_read():
    writes = filler(200, 8)
    reads = [Contract(f"zz{n}", "Opaque.", {}, Effect.READ) for n in range(200)]
    pairs = {write.name: read.name for write, read in zip(writes, reads, strict=True)}
    offer = Offer(writes + reads, pairs)
    for names in (offer.first("synchronise a unit"), offer.search("synchronise")):
        assert {pairs[name] for name in names if name in pairs} == set(names) - set(pairs) != set()


def test_a_read_that_the_agent_may_not_call_is_not_offered():
    assert "hidden" not in Offer(filler(40), {"sync_unit0": "hidden"}).first("sync_unit0")


def test_tools_named_in_the_request_or_the_instructions_come_first():
    offer = Offer(filler(500), {}, purpose="Always finish with `sync_unit499`.")
    assert offer.first("Use sync_unit321.")[:2] == ["sync_unit321", "sync_unit499"]
    assert offer.search("sync_unit77")[0] == "sync_unit77"


def test_an_unlikely_large_tool_gives_way_to_small_ones():
    tools = filler(100, 2)
    large = replace(
        tools[0], name="sync_all", input_schema={"properties": {"x": {"enum": ["y" * 2_500]}, "z": {}}}
    )
    assert "sync_all" in Offer([large, *tools], {}).first("synchronise a unit")
    assert "sync_all" not in Offer([*tools[:40], large, *tools[40:]], {}).first("synchronise a unit")


def test_the_instruction_to_read_first_is_not_searched():
    guarded = Contract("edit", f"Edit a thing.\n\n{GUARD}", {})
    offer = Offer([guarded, Contract("get_thing", "", {})], {})
    assert offer.search("edit") == ["edit"]
    assert offer.search("same id") == []


def test_other_work_goes_on_while_an_index_is_built():
    offer = Offer(filler(500), {})
    runs = [gevent.spawn(offer.first, "synchronise") for _ in range(2)]
    assert gevent.spawn(lambda: [run.ready() for run in runs]).get() == [False, False]
    assert runs[0].get() == runs[1].get() != []


def test_a_large_catalog_leaves_out_prose_that_says_nothing_new():
    fields = {
        "folder_id": TEXT | {"description": "The unique identifier of the folder."},
        "per_page": {"type": "integer", "description": "How many results come at a time. " * 9},
        "force": {"type": "boolean", "description": "Even when <b>shared</b>."},
    }
    brief = function({"properties": fields}, "List a folder. Lists the specified folder.", 40, Effect.READ)
    assert brief["description"] == "List a folder."
    prose = {name: field.get("description") for name, field in brief["parameters"]["properties"].items()}
    assert prose == {"folder_id": None, "per_page": None, "force": "Even when shared."}
    warned = function({"properties": fields}, "Delete a folder. Deletes its files too.", others=40)
    assert warned["description"] == "Delete a folder. Deletes its files too."
    assert warned["parameters"]["properties"]["per_page"]["description"].startswith("How many")
    chinese = "删除文件夹\n\n删除文件夹之后无法恢复"
    assert function({"properties": fields}, chinese, others=40)["description"] == chinese


def test_a_plain_schema_is_offered_as_it_is():
    state = {"type": "string", "enum": ["open", "closed"], "description": "The new state."}
    schema = {"type": "object", "properties": {"state": state, "n": {"type": "integer", "minimum": 1}}}
    schema["required"] = ["state"]
    assert function(schema) == {"name": "tool", "description": "Does it.", "parameters": schema}


def test_references_and_compositions_become_plain():
    node = {"type": "object", "properties": {"name": TEXT, "next": {"$ref": "#/$defs/node"}}}
    schema = {
        "$defs": {"node": node},
        "allOf": [
            {"properties": {"node": {"$ref": "#/$defs/node"}}, "required": ["node"]},
            {"properties": {"note": {"type": ["string", "null"], "x-order": 1}, "tags": {"type": "array"}}},
        ],
        "oneOf": [
            {
                "properties": {"kind": {"const": "a"}, "size": {"type": "integer"}},
                "required": ["kind", "size"],
            },
            {"properties": {"kind": {"const": "b"}}, "required": ["kind"]},
        ],
    }
    assert function(schema)["parameters"] == {
        "type": "object",
        "properties": {
            "node": {"type": "object", "properties": {"name": TEXT, "next": {}}},
            "note": TEXT,
            "tags": {"type": "array", "items": {}},
            "kind": {"anyOf": [TEXT | {"enum": ["a"]}, TEXT | {"enum": ["b"]}]},
            "size": {"type": "integer"},
        },
        "required": ["node", "kind"],
    }


def test_an_oversized_tool_keeps_what_is_required_and_its_last_instruction():
    wide = {"type": "object", "properties": {f"f{n}": TEXT | {"description": "x " * 90} for n in range(40)}}
    state = {"type": "string", "enum": ["open", "closed"], "description": "Where it stands. " + "More. " * 50}
    schema = {"properties": {f"part{n}": wide for n in range(20)} | {"state": state}, "required": ["state"]}
    trimmed = function(schema, "Edit a thing. " + "Detail. " * 900 + f"\n\n{GUARD}", others=40)
    assert len(json.dumps(trimmed, separators=(",", ":"))) <= 3_000
    assert trimmed["description"].startswith("Edit a thing.")
    assert trimmed["description"].endswith(f"\n\n{GUARD}")
    assert trimmed["parameters"]["required"] == ["state"]
    assert trimmed["parameters"]["properties"].keys() == schema["properties"].keys()
    assert trimmed["parameters"]["properties"]["state"]["enum"] == ["open", "closed"]
    assert trimmed["parameters"]["properties"]["state"]["description"].startswith("Where it stands.")


def test_references_that_multiply_or_chain_stay_bounded():
    def to(n):
        return {"$ref": f"#/$defs/{n + 1}"}

    wide = {str(n): {"properties": dict.fromkeys("abcdefgh", to(n))} for n in range(50)}
    chain = {str(n): to(n) for n in range(3_000)}
    for definitions in (wide, chain):
        assert len(json.dumps(function({"$defs": definitions, "properties": {"a": to(-1)}}))) < 20_000


NAMES = st.sampled_from("abc")
SCHEMAS = st.recursive(
    st.sampled_from(
        [
            True,
            {},
            TEXT,
            {"type": ["integer", "string"]},
            {"enum": [1, "a"]},
            {"const": "b"},
            {"type": "array"},
        ]
    ),
    lambda inner: st.one_of(
        st.fixed_dictionaries({"type": st.just("array"), "items": inner}),
        st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(NAMES, inner)},
            optional={"required": st.lists(NAMES, unique=True)},
        ),
        st.dictionaries(
            st.sampled_from(["allOf", "anyOf", "oneOf"]), st.lists(inner, min_size=1, max_size=3), max_size=1
        ),
    ),
    max_leaves=8,
)
INSTANCES = [1, "a", "b", [], [1], ["a"], {}, {"a": 1}, {"a": "a", "b": "b"}, {"c": []}, {"a": {}, "c": 1}]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(SCHEMAS)
def test_the_offered_schema_is_valid_and_accepts_what_the_full_one_does(inner):
    full = {"type": "object", "properties": {"x": inner}}
    offered = function(full)["parameters"]
    Draft202012Validator.check_schema(offered)
    for instance in INSTANCES:
        if Draft202012Validator(full).is_valid({"x": instance}):
            Draft202012Validator(offered).validate({"x": instance})
