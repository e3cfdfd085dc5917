"""Whether two calls address the same kind of record: the same connector and path template."""

import re
from collections.abc import Hashable
from urllib.parse import unquote

from baize.evidence.matcher import texts_in
from baize.evidence.timeline import Call


def kind_of(call: Call) -> Hashable:
    """For an index. An argument can spell a fixed segment by chance, so compare with `same_kind`."""
    return call.resource_kind or tuple(None if varies else text for text, varies in _segments(call))


def same_kind(one: Call, other: Call) -> bool:
    if one.resource_kind and other.resource_kind:
        return one.resource_kind == other.resource_kind
    ones, others = _segments(one), _segments(other)
    return len(ones) == len(others) and all(
        text == other_text or (varies and other_varies)
        for (text, varies), (other_text, other_varies) in zip(ones, others, strict=True)
    )


def _segments(call: Call) -> list[tuple[str, bool]]:
    """Each with whether it looks like a variable: it holds a digit, or comes from an argument."""
    resource = call.resource or ""
    connector, _, path = resource.partition(":") if ":" in resource else ("", "", resource)
    texts = map(str.casefold, texts_in(call.arguments))
    given = {part for text in texts for part in (text, *text.split("/")) if part}
    return [
        (connector, False),
        *((s, bool(re.search(r"\d", s)) or unquote(s).casefold() in given) for s in path.split("/")),
    ]
