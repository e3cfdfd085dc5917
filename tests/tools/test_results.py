import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.errors import Invalid
from baize.jsontext import encode, loads
from baize.tools.results import BUDGET, fit, select


def tickets(count):
    return [
        {
            "url": f"https://example.com/api/tickets/{n}",
            "id": n,
            "title": f"Ticket {n}",
            "user": {"login": f"user{n}", "avatar_url": "https://example.com/" + "a" * 300},
            "body": f"{n} " + "word " * 400,
            "state": "open",
        }
        for n in range(count)
    ]


def part(answer, path):
    return next((note for note in answer.get("_cut", {}).get("parts", []) if note["path"] == path), {})


def pages(content, path, **arguments):
    offset = 0
    while offset is not None:
        answer = select(content, {"call_id": "c1", "path": path, "offset": offset, **arguments}, BUDGET)
        assert len(encode(answer)) <= BUDGET
        yield answer["value"]
        offset = part(answer, path).get("next_offset")


def test_a_result_that_fits_is_the_same_object():
    content = {"data": tickets(3)}
    assert fit(content, "c1", len(encode(content))) is content


def test_a_list_keeps_every_row_with_less_in_each():
    headers = {"X-Total-Count": "60", "Link": '<https://example.com/?page=2>; rel="next"'}
    cut = fit({"data": tickets(30), "_headers": headers, "http_status": 206, "total": 60}, "c1", BUDGET)
    assert [row["title"] for row in cut["data"]] == [f"Ticket {n}" for n in range(30)]
    assert cut["data"][7]["body"].startswith("7 word")
    assert (cut["_headers"], cut["http_status"], cut["total"]) == (headers, 206, 60)
    assert cut["_cut"]["call_id"] == "c1"
    assert "read_result" in cut["_cut"]["how"]
    assert "body" in part(cut, "data")["shortened_fields"]


def test_links_and_long_text_go_before_names_and_rows_go_last():
    cut = fit({"data": tickets(200)}, "c1", BUDGET)
    assert cut["data"][199] == {
        "id": 199,
        "title": "Ticket 199",
        "user": {"login": "user199"},
        "state": "open",
    }
    assert part(cut, "data")["omitted_fields"] == ["body", "url"]

    cut = fit({"data": tickets(4_000)}, "c1", BUDGET)
    assert part(cut, "data")["total_rows"] == 4_000
    assert part(cut, "data")["next_offset"] == len(cut["data"]) > 200


def test_chosen_fields_come_whole_and_paging_misses_no_row():
    content = {"data": tickets(100)}
    rows = [row for page in pages(content, "data", fields=["body", "user.login"]) for row in page]
    assert rows == [{"body": row["body"], "user": {"login": row["user"]["login"]}} for row in content["data"]]


def test_long_text_can_be_read_to_its_end():
    text = "".join(f'{n} 行 "quoted" \x01😀\n' for n in range(5_000))
    cut = fit({"raw": text}, "c1", BUDGET)
    assert cut["raw"] == text[: part(cut, "raw")["next_offset"]]
    assert len(encode(cut)) > BUDGET * 0.9
    assert "".join(pages({"raw": text}, "raw")) == text


def test_a_record_with_very_many_fields_keeps_its_scalars_and_can_be_paged():
    content = {f"host{n}": {"load": n} for n in range(3_000)} | {"total": 3_000, "http_status": 200}
    cut = fit(content, "c1", BUDGET)
    assert (cut["total"], cut["http_status"]) == (3_000, 200)
    rest = select(content, {"path": "$", "offset": part(cut, "$")["next_offset"]}, BUDGET * 10)["value"]
    assert cut.keys() - {"_cut"} | rest.keys() == content.keys()


def test_without_a_path_fields_and_offset_mean_the_main_list():
    content = {"result": {"items": tickets(50), "count": 50}, "ok": True}
    assert select(content, {"fields": ["id"], "offset": 48}, BUDGET) == {"value": [{"id": 48}, {"id": 49}]}
    assert select(content, {"fields": ["ok"]}, BUDGET) == {"value": {"ok": True}}


@pytest.mark.parametrize("path", ["@odata.items.1.title", "$.@odata.items[1].title"])
def test_a_path_may_have_brackets_and_keys_with_dots(path):
    assert select({"@odata.items": tickets(2)}, {"path": path}, BUDGET) == {"value": "Ticket 1"}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"path": "rows"}, "Its fields are: data"),
        ({"path": "data.9"}, "It has 2 rows"),
        ({"path": "data", "offset": 2}, "past the end"),
        ({"path": "data.0.id", "offset": 1}, "single value"),
        ({"path": "data", "fields": ["nope"]}, "url, id, title"),
        ({"offset": -1}, "whole number"),
        ({"fields": "id"}, "list"),
        ({"path": 5}, "must be text"),
    ],
)
def test_a_wrong_selection_says_what_there_is(arguments, says):
    with pytest.raises(Invalid, match=says):
        select({"data": tickets(2)}, arguments, BUDGET)


def test_extreme_shapes_stay_within_the_budget():
    deep = "x" * 50_000
    for _ in range(95):
        deep = {"a": [deep]}
    for content in (deep, {"k" * 50_000: 1}, {"data": [0] * 1_000_000}, {"raw": "x" * 10_000_000}):
        cut = fit(content, "c1", BUDGET)
        assert len(encode(cut)) <= BUDGET
        assert cut["_cut"]["parts"]


TEXT = st.builds(str.__mul__, st.text(max_size=4), st.sampled_from([1, 30, 900]))
KEYS = st.sampled_from(["id", "name", "url", "a.b", "body"]) | st.text(max_size=5)
VALUES = st.recursive(
    st.none() | st.integers(-9, 10**12) | TEXT,
    lambda inner: (
        st.builds(list.__mul__, st.lists(inner, max_size=3), st.sampled_from([1, 6]))
        | st.dictionaries(KEYS, inner, max_size=6)
    ),
    max_leaves=20,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=5), st.sampled_from([1_000, 2_500, BUDGET]))
def test_any_result_fits_as_json_and_says_when_it_was_cut(content, budget):
    before = encode(content)
    cut = fit(content, "c1", budget)
    assert len(encode(cut)) <= budget
    assert loads(encode(cut)) == cut
    assert cut == content or "_cut" in cut
    assert len(encode(select(content, {"call_id": "c1"}, budget))) <= budget
    assert encode(content) == before
