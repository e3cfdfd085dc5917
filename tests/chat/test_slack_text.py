from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.channels.slack import card, text
from baize.channels.slack.app import SCHEME
from baize.runs.approvals import Approval
from baize.runs.card import Card, Concern, Note, Shown
from baize.runs.run import Run
from baize.runs.sight import Change
from baize.tools.rules import Demand
from tests.chat.slack import buttons, elements, fault, pings, shown

BITS = [
    "<!channel>",
    "<@U1>",
    "\n",
    "\n\n",
    "**",
    "`",
    "```",
    "- ",
    "> ",
    "# ",
    "|a|\n|-|\n",
    "[a](",
    ")",
    " ",
    '"',
]
BITS += ["https://a.example/", "\x01" * 900, "\u202e" * 500, "长" * 1500, '\\"' * 900, "*a* " * 200]
TEXTS = st.lists(st.sampled_from(BITS) | st.text(max_size=5), max_size=12).map("".join)
RUN = Run(1, "run_1", "a" * 64, "c", "chat", "user:ann", "u" * 64, *[None] * 13)


def wire(message):
    body = asdict(message) | {"parse": "none"}
    assert (fault(body), pings(body)) == (None, False)
    return body


def test_the_signature_of_slacks_documented_example_verifies():
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
        b"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
        b"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F"
        b"96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "X-Slack-Request-Timestamp": "1531420618",
        "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    assert SCHEME.verify(["8f742231b10e8888abcd99yyyzzz85a5"], headers, body, now=1531420618) is None


def test_markdown_becomes_rich_text():
    markdown = "# Title\n\nA **bold** `a<b` at https://a.example/x.\n\n"
    markdown += "1. one\n   - two\n\n> said\n\n|a|b|\n|-|-|\n|1|2|"
    (message,) = map(wire, text.reply(markdown, "URL"))
    assert (
        shown(message)
        == "Title\n\nA bold a<b at https://a.example/x.\n1. one\n    • two\nsaid\n|a|b|\n|-|-|\n|1|2|"
    )
    styled = [(one["text"], *one["style"]) for one in elements(message) if "style" in one]
    assert styled == [("Title", "bold"), ("bold", "bold"), ("a<b", "code")]
    assert {"type": "link", "url": "https://a.example/x"} in elements(message)


def test_a_reply_past_the_limit_says_where_the_rest_is():
    messages = list(map(wire, text.reply("word " * 30_000, "https://baize.example/run")))
    assert len(messages) == text.MOST_MESSAGES
    assert shown(messages[-1]).endswith("https://baize.example/run")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(TEXTS.filter(str.strip))
def test_any_reply_or_notice_is_one_that_slack_takes(markdown):
    assert [wire(message) for message in (*text.reply(markdown, "URL"), text.notice(markdown))]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(TEXTS, TEXTS)
def test_any_card_is_one_that_slack_takes_and_is_approvable_only_if_whole(value, prose):
    changes, notes = [Change("title", "old", value)], [Note(Concern.STALE, value)]
    request, demand = Shown("PATCH", "https://a.example/1", {}, value), Demand(2, (prose,), True)
    what = Card(
        "t" * 64, prose, {}, request, demand, changes, prose, prose, True, prose, None, [], notes, changes
    )
    approval = Approval(1, "apr_1", "run_1", "c", "approval", "pending", 0, 9, None, ["ann"], what)
    message = wire(card.message(approval, RUN, "https://baize.example/ui/approvals/apr_1"))
    assert ("Approve" in buttons(message)) == (
        "not shown" not in shown(message).partition("Changed since")[2].rpartition("It needs")[0]
    )
    assert not {"\u202e", "\x01"} & set(shown(message))


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("<@UBOT> is a &lt; b &amp;&amp; &amp;lt;?", "is a < b && &lt;?"),
        ("ask <@U2> in <#C1|ops> <!here>", "ask @U2 in #ops @here"),
        ("<mailto:a@b.example|a@b.example> <http://b.example|b.example>", "a@b.example b.example"),
        (
            "<https://a.example/?x=1&amp;y=2> <https://a.example|this>",
            "https://a.example/?x=1&y=2 this (https://a.example)",
        ),
    ],
)
def test_slacks_markup_reaches_the_model_as_the_person_typed_it(sent, meant):
    assert text.heard(sent, "UBOT") == meant
