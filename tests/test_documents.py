import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from baize import documents
from baize.documents import parse
from baize.errors import Invalid


def test_yaml_is_read_as_version_1_2():
    text = b"on: no\n200: 2024-01-01\nat: 12:30:00\neq: =\nzip: 01234\n"
    text += b"n: [1, -2.5, 1e3, 0x1f, ~, true, '7', .inf]"
    assert parse(text, "a.yaml") == {
        "on": "no",
        "200": "2024-01-01",
        "at": "12:30:00",
        "eq": "=",
        "zip": "01234",
        "n": [1, -2.5, 1000.0, 31, None, True, "7", ".inf"],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", ['{\r\n\t"name": "Zoë 白泽"\r\n}', "---\r\nname: Zoë 白泽\r\n...\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(text, encoding):
    assert parse(text.encode(encoding), "export.txt") == {"name": "Zoë 白泽"}


def test_merged_keys_yield_to_own_keys_and_share_nothing():
    found = parse(b"a: &a {x: [1], y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}", "a.yaml")
    assert found["c"] == {"x": [1], "y": 3, "z": 2}
    assert found["c"]["x"] is not found["a"]["x"]


def test_an_empty_file_is_none():
    assert parse(b"# nothing\n", "a.yaml") is None


def test_a_repeated_key_can_be_allowed():
    assert parse(b"a: 1\na: 2", "a.yaml", repeated_keys=True) == {"a": 2}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a: 1\nb: 2\na: 3", "line 3: the key 'a' appears twice"),
        (b'{"a": 1, "a": 2}', "the key 'a' appears twice"),
        (b'{"a": 1,\n"b": }', "line 2: not valid JSON"),
        (b"a: 1\n\tb: 2", "line 2: not valid YAML: indent with spaces"),
        (b"```yaml\na: 1\n```", "line 1: .*Markdown fence"),
        ("a:\xa01\nb: 2".encode(), "no-break space"),
        (b'// note\n{\n"a": 1}', "JSON has none"),
        (b"a: 1\nb: \x07", "line 2: not valid YAML"),
        ("a: 1\nb: Zoë\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ('{"a":\n"Zoë"}'.encode("cp1252"), "line 2: this is not UTF-8"),
        (b"a: 1\n---\nb: 2", "line 3: a second YAML document"),
        (b"a: !env HOME", "needs quotes"),
        (b"a: {{name}}", "a key must be text"),
        (b"a: &a [*a]", "no finished anchor"),
        (BOMB.encode(), "aliases expand"),
        (CHAIN.encode(), "nested more than 200"),
        (b"[" * 100_000, "nested more than 200|nesting depth"),
        (b'{"a":' * 100_000, "nested more than 200"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "nested more than 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(data, message):
    with pytest.raises(Invalid, match=rf"^my\.file.*({message})"):
        parse(data, "my.file")


def test_an_oversized_file_is_refused():
    with pytest.raises(Invalid, match="larger than 64 MiB"):
        parse(bytes(documents.MAX_BYTES + 1), "a.json")


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("abc é白:#-\n'\""),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc1 "), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(values)
def test_both_notations_give_the_same_value(value):
    document = {"value": value}
    assert parse(yaml.safe_dump(document).encode(), "a") == document
    assert parse(json.dumps(document).encode(), "a") == document
