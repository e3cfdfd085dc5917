import json

import pytest
from jsonschema import Draft202012Validator

from baize.errors import Invalid

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture
def taking(tool):
    """A tool with this body."""

    def taking(schema, required=True, **components):
        body = {"required": required, "content": {"application/json": {"schema": schema}}}
        contract = tool("POST /a", {"components": {"schemas": components}}, requestBody=body)
        Draft202012Validator.check_schema(contract.input_schema)
        assert "$ref" not in json.dumps(contract.input_schema)
        return contract

    return taking


def test_a_cycle_is_cut_and_deep_values_still_arrive(taking, send):
    node = {"required": ["name"], "properties": {"name": TEXT, "children": {"items": ref("Node")}}}
    contract = taking(ref("Node"), Node=node)
    tree = {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}
    assert send(contract, **tree).json == tree
    assert len(json.dumps(contract.input_schema)) < 500


def test_references_that_multiply_give_a_bounded_schema(taking, send):
    levels = {f"L{n}": {"properties": {f"p{k}": ref(f"L{n + 1}") for k in range(10)}} for n in range(30)}
    contract = taking(ref("L0"), **levels, L30=TEXT)
    assert len(json.dumps(contract.input_schema)) < 100_000
    assert send(contract, p9={"p9": {"p9": {"p9": {}}}}).json == {"p9": {"p9": {"p9": {"p9": {}}}}}


def test_a_wide_body_keeps_every_argument_within_the_bound(taking):
    wide = {"properties": {f"p{n}": ref("Code") for n in range(500)}}
    schema = taking(wide, Code=TEXT | {"enum": list(map(str, range(1000)))}).input_schema
    assert len(schema["properties"]) == 500
    assert len(json.dumps(schema)) < 100_000


def test_all_of_is_merged_and_read_only_fields_are_not_asked_for(taking):
    base = {"required": ["id", "name"], "properties": {"id": ref("Id"), "name": TEXT | {"maxLength": 9}}}
    more = {"required": ["size"], "properties": {"size": NUMBER, "name": {"maxLength": 20, "minLength": 1}}}
    schema = taking({"allOf": [ref("Base"), more]}, Base=base, Id=NUMBER | {"readOnly": True}).input_schema
    assert schema["required"] == ["name", "size"]
    assert schema["properties"] == {"name": TEXT | {"maxLength": 9, "minLength": 1}, "size": NUMBER}


@pytest.mark.parametrize(
    ("written", "converted"),
    [
        (TEXT | {"enum": ["a"], "nullable": True}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"oneOf": [TEXT, NUMBER], "nullable": True}, {"oneOf": [TEXT, NUMBER, {"type": "null"}]}),
        ({"allOf": [TEXT], "x-nullable": True}, {"type": ["string", "null"]}),
        ({"type": ["null", "integer"]}, {"type": ["integer", "null"]}),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        (TEXT | {"enum": [1, True]}, TEXT | {"enum": ["1", "true"]}),
        (NUMBER | {"enum": ["Primary"]}, TEXT | {"enum": ["Primary"]}),
        (
            {"oneOf": [{"required": ["a"]}, {"required": ["a", "b"]}]},
            {"anyOf": [{"required": ["a"]}, {"required": ["a", "b"]}]},
        ),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "date", "maxLength": "3", "x-note": 1}, {}),
        ({"pattern": "/^a+$/"}, {"pattern": "^a+$"}),
        ({"pattern": r"\p{L}"}, {}),
        ({"oneOf": [TEXT | {"format": "date"}, TEXT]}, {"anyOf": [TEXT | {"format": "date"}, TEXT]}),
        (
            {"properties": {"type": TEXT | {"required": True}}},
            {"type": "object", "required": ["type"], "properties": {"type": TEXT}},
        ),
    ],
)
def test_older_and_careless_forms_keep_their_meaning(taking, written, converted):
    assert taking({"properties": {"a": written}}).input_schema["properties"]["a"] == converted


def test_alternative_bodies_share_flat_arguments_and_stay_alternatives(taking, send):
    card = {"required": ["card"], "properties": {"card": TEXT}}
    bank = {"required": ["iban"], "properties": {"iban": TEXT}}
    contract = taking({"oneOf": [card, bank]})
    assert send(contract, iban="x").json == {"iban": "x"}
    for arguments in ({}, {"card": "x", "iban": "x"}):
        with pytest.raises(Invalid):
            send(contract, **arguments)


def test_a_discriminator_tells_the_model_its_values(taking, send):
    pet = {
        "required": ["kind"],
        "properties": {"kind": TEXT},
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": ref("Cat")["$ref"], "dog": "Dog"}},
    }
    cat = {"allOf": [ref("Pet"), {"required": ["lives"], "properties": {"lives": NUMBER}}]}
    contract = taking(ref("Pet"), Pet=pet, Cat=cat, Dog={"allOf": [ref("Pet")]})
    assert send(contract, kind="cat", lives="9").json == {"kind": "cat", "lives": 9}
    assert send(contract, kind="dog").json == {"kind": "dog"}
    with pytest.raises(Invalid, match="'lives' is a required"):
        send(contract, kind="cat")


def test_an_optional_body_is_whole_or_absent(taking, send):
    contract = taking({"required": ["a"], "properties": {"a": TEXT, "b": TEXT}}, required=False)
    assert send(contract).body == b""
    with pytest.raises(Invalid, match="'a' is a dependency of 'b'"):
        send(contract, b="x")


def test_an_object_or_null_is_still_flat(taking, send):
    assert send(taking({"anyOf": [{"properties": {"a": TEXT}}, {"type": "null"}]}), a="x").json == {"a": "x"}
