import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.console.corpus_form import Cells, arguments_of, cell, rows_of, submitted, value_of
from baize.errors import Invalid

TEXTS = st.text('ab01. \\",\n[é-') | st.sampled_from(["true", "null", "7", "1e5", "NaN", '"a"', "[]"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)
NAMES = st.text("ab01.\\", min_size=1)


def cells(*rows, prefix=""):
    return {f"{prefix}rows.{at}.{key}": text for at, row in enumerate(rows) for key, text in row.items()}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(NAMES, VALUES, max_size=4))
def test_any_arguments_survive_the_form(arguments):
    assert repr(arguments_of(Cells.of(cells(*rows_of(arguments))))) == repr(arguments)


@pytest.mark.parametrize(
    ("typed", "value"),
    [("closed", "closed"), ("7", 7), ('"7"', "7"), ("007", "007"), ("12e345", "12e345"), ("false", False)],
)
def test_a_cell_means_what_it_looks_like(typed, value):
    assert (repr(value_of(typed)), cell(value)) == (repr(value), typed)


def test_an_empty_list_is_set_only_where_the_form_says_so():
    assert set(submitted({}).values()) == {None}
    stated = submitted({"protocol": "V2", "exact_calls": "true", "none_need_fire": "true"})
    empty = {key for key, value in stated.items() if value == []}
    assert empty == {"required_reads", "consequential", "expect_calls", "expect_consequential_any"}


def test_blank_rows_are_ignored():
    assert (
        submitted(cells({"path": " ", "op": "eq", "value": ""}, prefix="expect_state.0."))["expect_state"]
        is None
    )


@pytest.mark.parametrize(
    ("rows", "field"),
    [
        ([{"path": "a"}], "rows.0.value"),
        ([{"value": "1"}], "rows.0.path"),
        ([{"path": ".", "value": "1"}], "rows.0.path"),
        ([{"path": "a", "value": "1"}, {"path": "a.b", "value": "1"}], "rows.1.path"),
        ([{"path": "a.b", "value": "1"}, {"path": "a", "value": "1"}], "rows.1.path"),
        ([{"path": "a.0", "value": "1"}, {"path": "a.2", "value": "1"}], "rows.1.path"),
    ],
)
def test_a_mistake_names_its_cell(rows, field):
    with pytest.raises(Invalid) as refused:
        arguments_of(Cells.of(cells(*rows)))
    assert refused.value.field == field
