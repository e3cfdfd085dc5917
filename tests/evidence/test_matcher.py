import pytest
from pydantic import TypeAdapter, ValidationError

from baize.evidence.matcher import Fields, decide, matches

fields = TypeAdapter(Fields).validate_python


def op(name, value):
    return {"op": name, "value": value}


@pytest.mark.parametrize(
    ("matcher", "value", "outcome"),
    [
        (7, "7", True),
        ("7", 7.0, True),
        (0.1, "0.10", True),
        (7, 8, False),
        ("7.0", "7", False),
        (7, "007", None),
        (9007199254740993, "9007199254740992", False),
        (True, 1, None),
        (0, False, None),
        (None, None, True),
        (None, "", False),
        ("open", "Open", False),
        ("open", ["open"], None),
        ([1, {"a": 2}], ["1", {"a": "2"}], True),
        ([1], [1, 2], False),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        (op("ne", 7), "7", False),
        (op("ne", None), "bob", True),
        (op("contains", "链路"), "链路评测", True),
        (op("contains", "bug"), ["debug"], False),
        (op("contains", 7), ["7"], True),
        (op("contains", "a"), {"a": 1}, None),
        (op("regex", r"\d$"), "T-1", True),
        (op("regex", "^1"), 21, False),
        (op("regex", "x"), ["x"], None),
        (op("in", [1, 2]), "2", True),
        (op("in", [1, 2]), 3, False),
        (op("in", [1, 2]), "two", None),
        (op("lt", 10), "9", True),
        (op("lt", "10"), "9", True),
        (op("lt", 10), 10, False),
        (op("le", 10), 10, True),
        (op("gt", 10), 10, False),
        (op("GE", 10), 10, True),
        (op("lt", 10), "NaN", None),
        (op("lt", 10), True, None),
        (op("lt", "2026-01-01T00:00:00Z"), "2026-01-01T07:00:00+08:00", True),
        (op("gt", "2026-01-01"), "soon", None),
        (op("lt", "b"), "a", True),
    ],
)
def test_operators(matcher, value, outcome):
    assert decide(fields({"x": matcher}), {"x": value}) is outcome
    assert matches(fields({"x": matcher}), {"x": value}) is bool(outcome)


@pytest.mark.parametrize("matcher", [None, op("ne", 1), op("lt", 1), op("regex", "")])
@pytest.mark.parametrize("path", ["b", "a.1", "a.-1", "a.0.x.y"])
def test_a_missing_path_never_matches_and_decides_nothing(matcher, path):
    assert not matches(fields({path: matcher}), {"a": [{"x": 1}]})
    assert decide(fields({path: matcher}), {"a": [{"x": 1}]}) is None


def test_paths_are_dotted_with_numbers_for_positions():
    assert matches(fields({"a.1.b": 2, "m.0": 1}), {"a": [{}, {"b": 2}], "m": {"0": 1}})


def test_another_type_is_unequal_but_decides_nothing():
    assert matches(fields({"x": op("ne", "prod")}), {"x": None})
    assert decide(fields({"x": op("ne", "prod")}), {"x": ["prod"]}) is None


def test_a_certain_mismatch_outweighs_an_unknown():
    assert decide(fields({"gone": 1, "x": 1}), {"x": 2}) is False


@pytest.mark.parametrize("matcher", ["acme", op("in", ["acme"]), op("contains", "cm"), op("regex", "^ac")])
def test_letter_case_is_folded_on_request(matcher):
    assert decide(fields({"x": matcher}), {"x": "ACME"}) is False
    assert decide(fields({"x": matcher}), {"x": "ACME"}, fold_case=True) is True


def test_a_runaway_pattern_gives_up():
    assert decide(fields({"x": op("regex", "^(a|aa)+$")}), {"x": "a" * 80 + "!"}) is None


@pytest.mark.parametrize(
    "matcher", [op("like", 1), {"op": "eq"}, op("in", 1), op("regex", "("), op("regex", 1), op("lt", [1])]
)
def test_a_meaningless_matcher_is_refused(matcher):
    with pytest.raises(ValidationError):
        fields({"x": matcher})


@pytest.mark.parametrize("matcher", [1e999, op("ge", 1e999), op("in", [1, {"a": -1e999}])])
def test_a_number_that_cannot_be_stored_is_refused(matcher):
    with pytest.raises(ValidationError, match="too large"):
        fields({"x": matcher})


def test_matchers_are_written_as_they_were_given():
    given = {"a": 7, "b": op("lt", 3), "c": op("eq", {"op": "add"}), "d": None}
    assert TypeAdapter(Fields).dump_python(fields(given)) == given
