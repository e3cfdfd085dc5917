import pytest

from baize.errors import Invalid
from baize.tools.validation import Validator


def check(schema, value, **root):
    return Validator({"type": "object", "properties": {"a": schema}, **root}).check({"a": value})


@pytest.mark.parametrize(
    ("schema", "given", "final"),
    [
        ({"type": "integer"}, "7", 7),
        ({"type": "integer"}, 7.0, 7),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "boolean"}, "False", False),
        ({"type": "string"}, 7, "7"),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "7", 7),
        ({"oneOf": [{"type": "integer"}, {"type": "string"}]}, "7", "7"),
        ({"type": ["string", "null"]}, None, None),
        ({"properties": {"b": {"type": "string"}}}, {"b": None}, {}),
        ({"type": "number", "multipleOf": 0.01}, 19.99, 19.99),
        ({}, "7", "7"),
    ],
)
def test_arguments_are_mended_only_where_the_meaning_is_certain(schema, given, final):
    assert repr(check(schema, given)) == repr({"a": final})


@pytest.mark.parametrize(
    ("schema", "given", "message"),
    [
        ({"type": "integer"}, "007", "a: '007' is not of type 'integer'"),
        ({"type": "integer"}, 1.5, "not of type"),
        ({"type": "integer"}, True, "not of type"),
        ({"type": "number"}, "1e999", "not of type"),
        ({"type": "boolean"}, "1", "not of type"),
        ({"enum": ["open", "closed"]}, "shut", "one of .'open', 'closed'"),
        ({"items": {"required": ["id"]}}, [{}], "a.0: 'id' is a required"),
        ({"properties": {"b": {}}, "additionalProperties": False}, {"c": 1}, "'c' is unknown.*: b"),
        ({"anyOf": [{"type": "integer"}, {"type": "array"}]}, "x", "'integer'.*'array'"),
        ({"pattern": r"^\p{L}+$"}, "1", "does not match"),
        ({"maxLength": 3}, "x" * 9999, "^.{,150}$"),
        ({"$ref": "#/properties/a"}, 1, "nest too deeply"),
    ],
)
def test_a_refusal_tells_the_model_what_to_change(schema, given, message):
    with pytest.raises(Invalid, match=message):
        check(schema, given)


def test_local_references_are_followed():
    assert check({"$ref": "#/$defs/n"}, "7", **{"$defs": {"n": {"type": "integer"}}}) == {"a": 7}


def test_null_for_a_required_argument_is_refused():
    with pytest.raises(Invalid, match="'a' is a required"):
        check({"type": "string"}, None, required=["a"])


@pytest.mark.parametrize(
    "schema",
    [{"pattern": r"\u{1F600}["}, {"pattern": "((a{999}){999}){999}"}, {"type": "file"}, {"minLength": "3"}],
)
def test_a_broken_keyword_constrains_nothing(schema):
    assert check(schema, "x") == {"a": "x"}


def test_a_slow_pattern_ends_in_a_refusal_in_any_dialect():
    dialect = {"$schema": "http://json-schema.org/draft-07/schema#"}
    with pytest.raises(Invalid, match="too long to check"):
        check({"pattern": "^(a|aa)+$", **dialect}, "a" * 80 + "!", **dialect)
