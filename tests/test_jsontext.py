import pytest

from baize import jsontext


def test_what_strict_parsers_refuse_is_read_and_can_be_written():
    value = jsontext.receive(b'\xef\xbb\xbf{"a": NaN, "b": "\\ud83d", "c": 1e999}')
    assert jsontext.dumps(value) == '{"a":null,"b":"?","c":null}'


@pytest.mark.parametrize("depth", [102, 199, 201, 100_000])
def test_deep_input_is_refused_while_there_is_room_to_wrap_it(depth):
    wrapped = {"data": {"content": jsontext.receive("[" * 100 + "]" * 100)}}
    assert jsontext.loads(jsontext.dumps(wrapped)) == wrapped
    with pytest.raises(ValueError, match=r"deep|recursion"):
        jsontext.receive("[" * depth + "]" * depth)
