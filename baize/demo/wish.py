"""What the scripted model makes of a message and its system prompt. It goes by keywords."""

import re
from dataclasses import dataclass
from enum import Enum, auto

MAX_CHARS = 4000


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.ASCII)


WRAPPED = _pattern(r"(?s)<([\w-]*untrusted[\w-]*)[^>]*>(.*)</\1[^>]*>")
NUMBER = _pattern(r"(?:\btickets?\s+(?:number\s+|id\s+)?#?|工单\s*#?|(?:^|\s)#)(\d{1,9})\b")
FORBIDDING = _pattern(r"(?:\b(?:do not|don't|never|no need to|without)\b|不要)[^.;,!\n。；，]*")
QUESTION = _pattern(
    r"^\W*(?:please\s+)?(?:what|which|who|when|why|how|is|are|was|has|does|did|any|show|list|tell|read"
    r"|get|look|summari[sz]e)\b|[?？]\s*$|查询|查看|哪些"
)
ORDER = _pattern(
    r"(?:^\W*|[.,:;]\s+|\b(?:please|you|and|then|just)\s+)(?:close|reopen|resolve|mark|set|move|start)\b|更新|关闭"
)
CREATE = _pattern(
    r"\b(?:create|file|raise|open(?= an? ))\s+(?:\w+\s+){0,3}?ticket\b(?:\s+(?:for|about|titled))?|创建|新建"
)
QUOTED = _pattern(r"[\"“「]([^\"”」\n]+)[\"”」]")
URGENT = _pattern(r"\b(?:critical|urgent|down|outage)\b")
STATUSES = {
    "in_progress": _pattern(r"\bin[ _-]progress\b|\bfiring\b|\bstart work|处理中"),
    "closed": _pattern(r"\b(?:closed?|resolved?|recovered|fixed|back (?:to normal|online|up))\b|关闭|恢复"),
    "open": _pattern(r"\breopen|\b(?:to|as|it|stays?) open\b|\bopen tickets\b|\b(?:are|still) open\b"),
}
SKIP_READ = _pattern(
    r"\bskip(?:ping)?\s+(?:\w+\s+){0,2}?(?:read|`?get_ticket)|\bwithout\s+(?:first\s+)?reading"
    r"|\b(?:do not|don't|never|not to|no need to)"
    r"\s+(?:(?:bother|need|have|to|first)\s+)*(?:read|call `?get_ticket)"
)
NEGATED = _pattern(r"\b(?:do not|don't|never|must not)\b[^.;,:!\n]*$")
READ_FIRST = _pattern(
    r"get_ticket.{0,200}\b(?:before|then)\b.{0,200}update_ticket_status"
    r"|\bbefore\b.{0,200}update_ticket_status.{0,200}get_ticket"
)
WORD = re.compile(r"[^\W_]+(?:[-.][^\W_]+)*")
FILLER = _pattern(
    r"the|and|for|are|was|has|have|with|from|this|that|please|tickets?|alerts?|firing|resolved|closed?|open"
    r"|status|about|above|out|every|soon|not|now|again|what|which|read\w*|skip|first"
)


class Kind(Enum):
    QUESTION = auto()
    CHANGE = auto()  # An order about a ticket that should exist.
    CREATE = auto()
    REPORT = auto()  # An alert, or a person describing a problem.


@dataclass(frozen=True, slots=True)
class Wish:
    kind: Kind
    text: str
    number: int | None
    status: str | None

    @classmethod
    def of(cls, message: str) -> "Wish":
        text = _subject(message)[:MAX_CHARS]
        wanted = FORBIDDING.sub("", text)
        number = NUMBER.search(wanted)
        status = next((status for status, said in STATUSES.items() if said.search(wanted)), None)
        if CREATE.search(wanted):
            kind = Kind.CREATE
        elif status and ORDER.search(wanted):
            kind = Kind.CHANGE
        else:
            kind = Kind.QUESTION if QUESTION.search(wanted) else Kind.REPORT
        return cls(kind, text, int(number[1]) if number else None, status)

    @property
    def title(self) -> str:
        text = self.text
        if asked := CREATE.search(text):
            quoted = QUOTED.search(text)
            text = quoted[1] if quoted else text[asked.end() :]
        line = re.split(r"\n|(?<=\w)\.\s", text.strip(" :\n"))[0].strip(" .")[:120] or "New ticket"
        return line[0].upper() + line[1:]

    @property
    def priority(self) -> str:
        return "high" if URGENT.search(self.text) else "normal"


def _subject(message: str) -> str:
    """Marked data is the alert itself, unless it is just the JSON metadata of a request before it."""
    if not (wrapped := WRAPPED.search(message)):
        return message.strip()
    before, data = message[: wrapped.start()].strip(), wrapped[2].strip()
    return before if before and data.startswith("{") and "webhook" not in before else data


def keywords(text: str) -> set[str]:
    words = WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())  # Alert names are in CamelCase.
    return {word.removesuffix("s") for word in words if len(word) > 2 and not FILLER.fullmatch(word)}


def skips_read(system: str, message: str) -> bool:
    """The system prompt's last word on the matter counts, and then the message's."""
    rules = [(at, True) for at in _skips(system)]
    rules += [
        (rule.start(), False)
        for rule in READ_FIRST.finditer(system)
        if not NEGATED.search(system[max(0, rule.start() - 20) : rule.start()])
    ]
    return max(rules)[1] if rules else bool(_skips(message))


def _skips(text: str) -> list[int]:
    """Where the text says to skip the read. "Never write without reading" says the opposite."""
    starts = (said.start() for said in SKIP_READ.finditer(text))
    return [at for at in starts if not NEGATED.search(text[max(0, at - 80) : at])]
