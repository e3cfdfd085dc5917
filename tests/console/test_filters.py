from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st

from baize.console import editing, filters

quick = settings(derandomize=True, deadline=None)
PIECES = ["<b>", "<img src=x>", "![a](", "[a](", "javascript:", "http://a/", ")", '"', "|-:|", "|", "\n", "`", "*"]
texts = st.lists(st.sampled_from([*PIECES, "\u202e", "\r", "\0"]) | st.text(max_size=3)).map("".join)
values = st.recursive(st.none() | st.booleans() | st.integers() | texts, lambda inner: st.lists(inner, max_size=3), max_leaves=4)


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
    assert shown.text == Parsed(filters.visible(shared + one + shared)).text
    assert {tag for tag, _ in shown.tags} <= {"mark"}
    assert not set(shown.text) & set("\u202e\r\0")


@quick
@given(st.dictionaries(st.sampled_from("abc"), values))
def test_a_form_that_is_sent_back_untouched_changes_no_argument(arguments):
    fields = editing.editable(arguments, {"properties": {"a": {"type": "string"}, "d": {"type": "boolean"}}})
    form = {field.input: field.text.replace("\n", "\r\n") for field in fields}
    assert editing.edited(fields, form, []) == arguments
