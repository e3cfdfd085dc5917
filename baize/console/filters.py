"""Template filters. Whatever they are given stays text."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from baize import jsontext
from baize.channels.unseen import UNSEEN
from baize.runs.card import Shown
from baize.store.stamps import moment

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def when(value: datetime | float | None, style: str = "full") -> Markup:
    """UTC, which console.js turns into the reader's time: `full`, `clock`, `date` or `relative`."""
    if value is None:
        return Markup("—")
    at = value if isinstance(value, datetime) else moment(value)
    tag = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return tag.format(at.isoformat(timespec="seconds"), style, at.strftime("%Y-%m-%d %H:%M UTC"))


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"


def visible(value: object) -> Markup:
    """Each character that cannot be seen becomes a mark with its code point."""
    html = str(escape(str(value)))
    return Markup(UNSEEN.sub(lambda found: f'<mark class="unseen">U+{ord(found[0]):04X}</mark>', html))


def contrasted(text: str, other: str) -> Markup:
    """Marks the stretch between the start and the end that it shares with `other`."""
    start = _shared(text, other)
    end = len(text) - _shared(text[start:][::-1], other[start:][::-1])
    if start == end or end - start == len(text):
        return visible(text)
    pieces = map(visible, (text[:start], text[start:end], text[end:]))
    return Markup('{}<mark class="differs">{}</mark>{}').format(*pieces)


def markdown(text: str) -> Markup:
    return Markup(_parser().render(text))


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def tersely(value: object, most: int = 100) -> str:
    """One line that stands for a value which is shown whole elsewhere."""
    text = value if isinstance(value, str) else jsontext.dumps(value)
    return text if len(text) <= most else f"{text[:most]}…"


def as_sent(request: Shown) -> str:
    head = [
        f"{request.method} {request.url}",
        *(f"{name}: {value}" for name, value in request.headers.items()),
    ]
    return "\n".join(head if request.body is None else [*head, "", request.body])


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    return sum(takewhile(bool, map(eq, one, other)))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    def focusable(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        return '<table tabindex="0">'  # It may scroll sideways.

    def cell(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        return f"<{tokens[at].tag}>"  # Its alignment would be an inline style.

    parser = MarkdownIt("js-default", {"breaks": True}).disable("image")
    for name, rule in (("table_open", focusable), ("th_open", cell), ("td_open", cell)):
        parser.add_render_rule(name, rule)
    return parser


ALL: dict[str, Callable[..., Any]] = {
    "when": when,
    "duration": duration,
    "visible": visible,
    "contrasted": contrasted,
    "markdown": markdown,
    "counted": counted,
    "tersely": tersely,
    "as_sent": as_sent,
    "json": lambda value: jsontext.dumps(value, indent=2),
    "number": lambda value: f"{value:,}",
}
