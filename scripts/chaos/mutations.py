"""Small, seeded damage to valid input, which gets further into a parser than noise does."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

from baize import documents

# No text here names a host or a file.
TEXTS = (
    "", " ", "\n", "\r\n", "\t", "\0", "a\0b", "\ufeff", "\u202e", "\u2028", "\x85", "é", "İ", "ß", "工单",
    "😀", "0", "-1", "1.5", "1e999", "1e308", "-0", "NaN", "inf", "²", "٣", "1_0", "9" * 19, "9" * 5000,
    "true", "null", "{}", "[]", "[[]]", '{"a":', '{"a":1e999}', '"\\ud800"', "[" * 300, "a: b", "a: &a [*a]",
    "- x", "? [a]", "*", "**", "?", "[", "(", "(a+)+$", "\\", "'", '"', "%", "%s", "%zz", "%00", "{", "}",
    "{id}", "{0}", "{a.b}", "{{", "{{a}}", "{% x %}", "${", "${A}", "$", "#", "#/", "#/paths",
    "#/components/schemas/Node", "~1", ".", "..", "/", "//", "//[", ":", "a.b", "a.0", "a[0]", "a=b&c", "a,b",
    "<b>", "</", "-", "_", "***", "x" * 300, "x " * 20_000, "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59-23:59", "0001-01-01", "9999-12-31", "2024-02-30", "object", "array", "string",
    "integer", "file", "path", "query", "header", "cookie", "body", "formData",
)  # fmt: skip
NUMBERS = (0, 1, -1, 0.5, -0.0, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, 1.7e308, 1e-320)
KEYS = (
    "$ref",
    "type",
    "items",
    "properties",
    "enum",
    "default",
    "id",
    "name",
    "content",
    "error",
    "data",
    "",
)


@cache
def _samples():
    return documents.parse(Path(__file__).with_name("samples.yaml").read_bytes(), "samples.yaml")


def sample(name):
    return deepcopy(_samples()[name])


def odd(dice, depth=0):
    """Any JSON value."""
    kind = dice.randrange(9 if depth < 2 else 6)
    if kind < 3:
        return dice.choice(TEXTS)
    if kind < 6:
        return dice.choice(NUMBERS if kind == 3 else (None, True, False, [], {}, "\ud800"))
    if kind == 6:
        return [odd(dice, depth + 1) for _ in range(dice.randint(1, 2))]
    if kind == 7 or dice.random() < 0.8:
        return {dice.choice((*KEYS, dice.choice(TEXTS))): odd(dice, depth + 1)}
    levels = dice.choice((60, 150, 190, 198))
    return json.loads(dice.choice(("[" * levels + "]" * levels, '{"a":' * levels + "1" + "}" * levels)))


def mutated(dice, value, most=3):
    """A copy with a few values replaced, removed, wrapped, renamed, or copied from elsewhere in it."""
    root = [json.loads(json.dumps(value))]
    for _ in range(dice.randint(1, most)):
        places = list(_places(root))
        (parent, key), (other, other_key) = dice.choice(places), dice.choice(places)
        old, action = parent[key], dice.randrange(10)
        if action == 0 and parent is not root:
            del parent[key]
        elif action == 1:
            parent[key] = [old]
        elif action == 2:
            parent[key] = json.loads(json.dumps(other[other_key]))
        elif action == 3 and isinstance(parent, dict):
            parent[dice.choice((*KEYS, str(other_key), dice.choice(TEXTS)))] = parent.pop(key)
        elif action < 7 and isinstance(old, str):
            parent[key] = spliced(dice, old)
        elif action < 7 and isinstance(old, int | float):
            parent[key] = dice.choice(NUMBERS)
        else:
            parent[key] = odd(dice)
    return root[0]


def spliced(dice, text):
    at = dice.randint(0, len(text))
    return dice.choice((text[:at] + dice.choice(TEXTS) + text[at + dice.randrange(3) :], dice.choice(TEXTS)))


def garbled(dice, data):
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        at, length = dice.randint(0, len(data)), dice.choice((0, 1, 1, 4, 30))
        pieces = (
            b"",
            dice.randbytes(length),
            b"\xff" * length,
            dice.choice(TEXTS).encode(),
            data[at - length : at],
        )
        data[at : len(data) if dice.random() < 0.05 else at + length] = dice.choice(pieces)
    return bytes(data)


def written(value):
    """As JSON, with one number raised to what no float can hold."""
    return json.dumps(value).replace("1.7e+308", "1e999")


def as_file(dice, value):
    """Damaged as a value, and now and then as bytes instead."""
    if dice.random() < 0.1:
        return garbled(dice, json.dumps(value).encode())
    return written(mutated(dice, value)).encode()


def _places(parent, depth=0):
    for key in list(parent) if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list) and depth < 16:
            yield from _places(parent[key], depth + 1)
