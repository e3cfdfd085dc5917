import re
from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st

from baize.console import editing, filters

quick = settings(derandomize=True, deadline=None)
PIECES = [
    "<b>",
    "<img src=x>",
    "![a](",
    "[a](",
    "javascript:",
    "http://a/",
    ")",
    '"',
    "|-:|",
    "|",
    "\n",
    "`",
    "*",
]
texts = st.lists(st.sampled_from([*PIECES, "\u202e", "\r", "\0"]) | st.text(max_size=3)).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts, lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@quick
@given(texts)
@example("|a|\n|-:|\n|![a](http://a/) [a](javascript:x) <b>|")
def test_markdown_loads_and_runs_nothing(text):
    for tag, attributes in Parsed(filters.markdown(text)).tags:
        assert tag not in ("img", "b", "script")
        assert attributes.keys() <= {"href", "title", "class", "start", "tabindex"}
        assert not attributes.get("href", "").startswith("javascript:")


@quick
@given(texts, texts, texts)
def test_marking_a_difference_loses_no_text_and_leaves_nothing_unseen(shared, one, other):
    shown = Parsed(filters.contrasted(shared + one + shared, shared + other + shared))
    assert (
        re.sub(r"U\+([0-9A-F]{4})", lambda code: chr(int(code[1], 16)), shown.text) == shared + one + shared
    )
    assert {tag for tag, _ in shown.tags} <= {"mark"}
    assert not set(shown.text) & set("\u202e\0")


def test_line_ends_and_emoji_are_not_marked_but_what_hides_behind_them_is():
    plain = "a\r\nb\t\u26a0\ufe0f \U0001f469\U0001f3fd\u200d\U0001f4bb"
    assert filters.visible(plain) == plain
    assert filters.visible("a\rb a\u200db \u26a0\ufe0f\ufe0f \U000e0041").count("<mark") == 4


@quick
@given(st.dictionaries(st.sampled_from("abc"), values))
def test_a_form_that_is_sent_back_untouched_changes_no_argument(arguments):
    fields = editing.editable(arguments, {"properties": {"a": {"type": "string"}, "d": {"type": "boolean"}}})
    form = {field.input: field.text.replace("\n", "\r\n") for field in fields}
    assert editing.edited(fields, form, []) == arguments
