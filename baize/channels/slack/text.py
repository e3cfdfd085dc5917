"""Slack's rich text, where a mention is an element of its own. None is made here, so nobody is pinged."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from baize import jsontext
from baize.jsontext import Json

SECTION, CODE, QUOTE = "rich_text_section", "rich_text_preformatted", "rich_text_quote"
MOST_JSON = 9000  # Slack refuses blocks of about 13,000 characters in all.
PIECE = 1000  # Fits a message even if every character needs escaping.
MOST_MESSAGES = 10
MOST_MARKDOWN = 100_000
STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
URL = re.compile(r"(https?://[!#-'*-;=?-Z_a-z~]{1,1900}(?<![.,;:!?*']))")
ENTITY = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


@dataclass(frozen=True, slots=True)
class Message:
    text: str  # For notifications. It is parsed, so `of` escapes it.
    blocks: list[Json]

    @classmethod
    def of(cls, summary: str, parts: list[Json], *more: Json) -> "Message":
        text = html.escape(" ".join(summary.split())[:200], quote=False)
        return cls(text, [{"type": "rich_text", "elements": parts}, *more])


def words(text: str, *styles: str) -> Json:
    return {"type": "text", "text": text} | ({"style": dict.fromkeys(styles, True)} if styles else {})


def link(url: str, label: str = "") -> Json:
    return {"type": "link", "url": url} | ({"text": label} if label else {})


def part(kind: str, *elements: Json) -> Json:
    return {"type": kind, "elements": list(elements)}


def notice(text: str) -> Message:
    """Plain text in one message, with its addresses as links."""
    parts, *rest = _packed((SECTION, element) for element in _linked(text))
    return Message.of(text, parts + [part(SECTION, words("[The rest was cut.]"))] * bool(rest))


def reply(markdown: str, rest_url: str) -> list[Message]:
    """As many messages as it takes, up to a limit past which the last one says where the rest is."""
    messages = [_message(parts) for parts in _packed(_elements(markdown[:MOST_MARKDOWN]))]
    if len(messages) > MOST_MESSAGES or len(markdown) > MOST_MARKDOWN:
        return [
            *messages[: MOST_MESSAGES - 1],
            notice(f"The reply is too long for Slack. All of it: {rest_url}"),
        ]
    return messages or [notice(markdown)]


def heard(text: str, bot: str | None) -> str:
    """A person's message without Slack's markup, and without the mention that addressed us."""

    def plain(found: re.Match[str]) -> str:
        target, label = found.groups()
        if target == f"@{bot}":
            return ""
        if target.startswith(("@", "#", "!")):
            return target[0].replace("!", "@") + (label or target[1:]).lstrip("@")
        same = not label or label == re.sub(r"^\w+:(//)?", "", target) or label == target
        return (label or target) if same else f"{label} ({target})"

    return ENTITY.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _message(parts: list[Json]) -> Message:
    start = "".join(one.get("text") or one["url"] for one in parts[0]["elements"])
    return Message.of(start.strip() or "…", parts)


def _packed(elements: Iterable[tuple[str, Json]]) -> Iterator[list[Json]]:
    parts: list[Json] = []
    size = 0
    for kind, element in elements:
        cost = len(jsontext.dumps(element)) + 50  # It may open a part.
        if parts and size + cost > MOST_JSON:
            yield parts
            parts, size = [], 0
        if not parts or parts[-1]["type"] != kind:
            parts.append(part(kind))
        parts[-1]["elements"].append(element)
        size += cost
    if parts:
        yield parts


def _elements(markdown: str) -> Iterator[tuple[str, Json]]:
    """Each with the kind of part that holds it."""
    lines = re.split(r"\r\n?|\n", markdown)
    previous, bullet, depth, quotes, heading, in_table = "", "", 0, 0, False, False
    for token in _parser().parse(markdown):
        if token.type == "table_open" or token.type in ("fence", "code_block"):
            source = "\n".join(lines[slice(*token.map or (0, 0))]) if token.nesting else token.content
            text = ("\n\n" if previous == CODE else "") + source.rstrip("\n")
            yield from ((CODE, piece) for piece in _pieces(text))
            previous = CODE
        elif token.type == "inline" and not in_table:
            kind = QUOTE if quotes else SECTION
            gap = "" if kind != previous else "\n" if depth else "\n\n"
            for element in (*_pieces(gap + bullet), *_inline(token, ["bold"] * heading)):
                yield kind, element
            previous, bullet = kind, ""
        elif token.type == "list_item_open":
            bullet = "    " * depth + (f"{token.info}. " if token.info else "• ")
        depth += token.nesting * (token.tag == "li")
        quotes += token.nesting * (token.tag == "blockquote")
        heading = token.type == "heading_open"
        in_table = token.nesting > 0 if token.tag == "table" else in_table


def _inline(inline: Token, styles: list[str]) -> Iterator[Json]:
    target = ""
    for token in inline.children or ():
        if token.tag in STYLES:
            styles = [*styles, STYLES[token.tag]] if token.nesting > 0 else styles[:-1]
        elif token.type == "link_open":
            target = "" if token.markup == "autolink" else str(token.attrs["href"])
        elif token.type == "link_close":
            yield from _linked(f" ({target})" if target else "")  # A label hides no address.
        elif token.type == "code_inline":
            yield from _pieces(token.content, "code")
        else:
            yield from _linked("\n" if token.tag == "br" else token.content, *styles)


def _linked(text: str, *styles: str) -> Iterator[Json]:
    for at, piece in enumerate(URL.split(text)):
        yield from [link(piece)] if at % 2 else _pieces(piece, *styles)


def _pieces(text: str, *styles: str) -> list[Json]:
    return [words(text[at : at + PIECE], *styles) for at in range(0, len(text), PIECE)]


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("js-default").disable("image")
