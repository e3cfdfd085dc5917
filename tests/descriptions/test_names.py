from hypothesis import given, settings
from hypothesis import strategies as st

from baize.tools import names


def test_legal_names_are_kept_and_others_made_legal():
    wanted = ["getPet", "issues/list-for-repo", "créer un café", "2fa"]
    assert names.assign(wanted) == ["getPet", "issues_list-for-repo", "creer_un_cafe", "_2fa"]


def test_a_prefix_is_joined_with_one_underscore():
    assert names.assign(["get"], prefix="crm") == names.assign(["get"], prefix="crm_") == ["crm_get"]


def test_a_name_that_was_legal_wins_a_clash():
    assert names.assign(["a.b", "a_b"])[1] == "a_b"


def test_duplicates_keep_their_names_when_reordered():
    first = names.assign(["list", "list"], ["GET /a", "GET /b"])
    assert names.assign(["list", "list"], ["GET /b", "GET /a"]) == first[::-1]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("a_/1白", max_size=3) | st.sampled_from([*sorted(names.RESERVED), "x" * 65, "x" * 66]))
)
def test_names_are_legal_unique_and_not_reserved(wanted):
    given_names = names.assign(wanted)
    assert len(set(given_names) - names.RESERVED) == len(wanted)
    assert all(names.LEGAL.fullmatch(name) for name in given_names)
