"""Lists of tools into contracts, and MCP content into results."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.connectors.mcp import results
from baize.connectors.mcp.kind import SPELLING
from baize.connectors.plugins import listing
from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid
from baize.tools.names import LEGAL
from baize.tools.validation import Validator
from tests.remote.server import tool

WORDS = st.sampled_from(["type", "object", "properties", "$ref", "#", "required", "items", "allOf", "enum"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


def listed(tools, **more):
    return listing.read(tools, SPELLING, ConnectorSettings(type="mcp", mcp={"command": "x"}, **more))


def text(value):
    return {"type": "text", "text": value}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(JSON | st.fixed_dictionaries({"name": st.text(max_size=70), "inputSchema": JSON}), max_size=4)
)
def test_every_entry_becomes_a_legal_tool_or_is_reported(tools):
    found = listed(tools)
    names = {contract.name for contract in found.contracts if LEGAL.fullmatch(contract.name)}
    assert len(names) + len(found.facts.skipped) == len(tools)
    assert '"$ref": "' not in json.dumps([contract.input_schema for contract in found.contracts])


def test_a_schema_that_refers_to_itself_still_validates():
    node = {"properties": {"size": {"type": "integer"}, "next": {"$ref": "#/$defs/Node"}}}
    schema = {"properties": {"head": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}}
    validator = Validator(listed([tool("walk", inputSchema=schema)]).contracts[0].input_schema)
    assert validator.check(fine := {"head": {"size": 1, "next": {"size": 2}}}) == fine
    with pytest.raises(Invalid):
        validator.check({"head": {"size": "large"}})


def test_selection_takes_either_name_and_an_include_must_match():
    tools = [tool("git.log"), tool("git.reset"), tool("time")]
    found = listed(tools, prefix="my", include=["Git.*"], exclude=["my_git_reset"])
    assert [contract.name for contract in found.contracts] == ["my_git_log"]
    with pytest.raises(Invalid, match="include matches nothing"):
        listed(tools, include=["gti*"])


def test_a_write_cannot_hide_behind_a_read_of_the_same_name_or_a_loose_hint():
    found = listed([tool("a", read=True), tool("a"), tool("b", annotations={"readOnlyHint": "false"})])
    assert [(contract.name, contract.effect) for contract in found.contracts] == [("b", "write")]


@pytest.mark.parametrize(
    ("answer", "content"),
    [
        ({"content": []}, {}),
        ({"content": [text("007"), text("b")]}, {"raw": "007\nb"}),
        ({"content": [text("[INFO] up")]}, {"raw": "[INFO] up"}),
        ({"content": [text('{"a": null}')]}, {"a": None}),
        ({"content": [text('{"a": 1}'), text('{"a": 2}')]}, {"data": [{"a": 1}, {"a": 2}]}),
        ({"content": [text("again")], "structuredContent": [1]}, {"data": [1]}),
        ({"content": [text("Why")], "structuredContent": {"a": 1}, "isError": True}, {"raw": "Why", "a": 1}),
        (
            {"content": [{"type": "resource", "resource": {"uri": "a:b", "blob": "YWI="}}]},
            {"_attachments": [{"type": "resource", "uri": "a:b", "bytes": 2}]},
        ),
    ],
)
def test_content_is_always_one_object(answer, content):
    assert results.result(answer).content == content


def test_the_mcp_package_is_not_imported_until_a_connection_is_made():
    code = "import sys, baize.service, baize.connectors.mcp.kind; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
