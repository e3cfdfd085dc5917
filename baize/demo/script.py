"""The scripted model's next move, worked out afresh from the conversation each time.

A play is a generator: it yields a call and is sent that call's result. Replaying the results that the
conversation already holds brings it to its next move.
"""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from baize import jsontext
from baize.demo.wish import Kind, Wish, keywords, skips_read
from baize.jsontext import Json

MAX_ATTEMPTS = 3
LISTED = 20
TICKET_SKILL = re.compile(r"^- (?=.*ticket)(\S+):", re.IGNORECASE | re.MULTILINE)
HELP = (
    "I am a scripted model that only knows the sample ticket service. Try “Which tickets are open?”, "
    "“Close ticket 3”, or an alert such as “Disk usage on db-1 is at 96%”."
)


@dataclass(frozen=True, slots=True)
class Move:
    text: str
    tool: str | None = None
    arguments: Json = field(default_factory=dict)


Play = Generator[Move, Json, str]


def next_move(messages: list[Json], tools: list[str]) -> Move:
    system = "\n".join(_text(message) for message in messages if message["role"] in ("system", "developer"))
    asked = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=None)
    if asked is None:
        return Move(HELP)
    wish = Wish.of(_text(messages[asked]))
    play = _with_skill(wish, system, "activate_skill" in tools)
    try:
        move = next(play)
        for result in _results(messages[asked:]):
            move = play.send(result)
    except StopIteration as end:
        return Move(end.value)
    # A connector may put a prefix before its tools' names.
    if offered := next((name for name in tools if move.tool and name.endswith(move.tool)), None):
        return Move(move.text, offered, move.arguments)
    return Move(f"My next step needs the tool `{move.tool}`, which I was not offered, so I stop here.")


def _with_skill(wish: Wish, system: str, can_load: bool) -> Play:
    if can_load and (skill := TICKET_SKILL.search(system.rpartition("activate_skill")[2])):
        loaded = yield Move(
            f"The skill `{skill[1]}` fits, so I will load it.", "activate_skill", {"id": skill[1]}
        )
        system += f"\n{loaded.get('instructions', '')}"
    return (yield from _play(wish, skips_read(system, wish.text)))


def _play(wish: Wish, skip_read: bool) -> Play:
    if wish.kind is Kind.REPORT and not wish.number and len(keywords(wish.text)) < 2:
        return HELP
    listing = yield Move("I will look at the ticket queue first.", "list_tickets")
    if problem := _problem(listing):
        return f"I could not list the tickets: {problem}"
    tickets = listing.get("tickets", [])
    number = wish.number or _best_match(wish, tickets)
    if wish.kind is Kind.CREATE:
        return (yield from _create(wish, "That is what was asked"))
    if wish.kind is Kind.QUESTION:
        return (yield from _describe(number)) if number else _overview(tickets, wish.status)
    if number:
        return (yield from _change(wish, number, skip_read))
    if wish.kind is Kind.CHANGE or wish.status == "closed":
        return "No ticket matches that, so I changed nothing. Name one by its number, as in “Close ticket 3”."
    return (yield from _create(wish, "No ticket matches this"))


def _best_match(wish: Wish, tickets: list[Json]) -> int | None:
    """An alert must share two words with a title, so that another host's disk is another ticket."""
    words = keywords(wish.text)
    shared = {ticket["id"]: len(words & keywords(ticket.get("title", ""))) for ticket in tickets}
    best: int | None = max(shared, key=shared.__getitem__, default=None)
    return best if best and shared[best] >= (2 if wish.kind is Kind.REPORT else 1) else None


def _overview(tickets: list[Json], status: str | None) -> str:
    chosen = [ticket for ticket in tickets if status in (None, ticket.get("status"))]
    noun = "ticket" if len(chosen) == 1 else "tickets"
    head = f"The list shows {len(chosen)} {noun}" + (f" with the status {_words(status)}." if status else ".")
    rows = [f"- {_link(ticket)}: {_words(ticket.get('status'))}" for ticket in chosen[:LISTED]]
    return "\n".join([head, "", *rows]).strip()


def _read(number: int, why: str) -> Move:
    return Move(why, "get_ticket", {"id": number})


def _describe(number: int) -> Play:
    ticket = yield _read(number, f"I will read ticket {number} for the details.")
    if problem := _problem(ticket):
        return f"I could not read ticket {number}: {problem}"
    return (
        f"Ticket {_link(ticket)} is {_words(ticket.get('status'))}. {ticket.get('description', '')}".strip()
    )


def _change(wish: Wish, number: int, skip_read: bool) -> Play:
    status = wish.status or "in_progress"
    why = "That is what was asked"
    if wish.kind is Kind.REPORT:
        why = "The report says that the problem is " + ("over" if status == "closed" else "happening now")
    read = (
        None
        if skip_read
        else _read(number, f"Ticket {number} is the one. I will read it before I change it.")
    )
    for _ in range(MAX_ATTEMPTS):
        known = f"I have not read ticket {number}, as instructed."
        if read:
            ticket = yield read
            if problem := _problem(ticket):
                return f"I could not read ticket {number}, so I changed nothing: {problem}"
            if ticket.get("status") == status:
                return f"Ticket {_link(ticket)} is already {_words(status)}, so I changed nothing."
            known = f"Ticket {number}, “{ticket.get('title')}”, is {_words(ticket.get('status'))}."
        text = f"{known} {why}, so I am asking to mark it {_words(status)}."
        result = yield Move(text, "update_ticket_status", {"id": number, "status": status})
        if not (problem := _problem(result)):
            return _changed(result, number, status)
        code, revised = _code(result), Wish.of(_comment(result))
        if code == "evidence_missing":
            read = _read(
                number, f"The change was held back because I had not read ticket {number}. Reading it now."
            )
        elif "revis" in code and (revised.number or number, revised.status or status) != (number, status):
            number, status = revised.number or number, revised.status or status
            why = "The approver asked for something else"
            read = _read(number, f"The approver sent that back. I will read ticket {number} and try again.")
        else:
            break
    return f"My change to ticket {number} did not go through: {problem}"


def _changed(result: Json, number: int, status: str) -> str:
    ticket = _ticket_in(result.get("_record_now", result))
    if not ticket:
        return f"The change to ticket {number} was sent. The result does not show the ticket as it now is."
    report = f"Ticket {_link(ticket)} is now {_words(ticket['status'])}."
    if ticket is result and (ticket["id"], ticket["status"]) != (number, status):
        report += (
            f" I had asked to mark ticket {number} {_words(status)}; that was edited before it was sent."
        )
    return report


def _create(wish: Wish, why: str) -> Play:
    fields = {"title": wish.title, "description": wish.text, "priority": wish.priority}
    result = yield Move(f"{why}, so I am asking to open a new ticket.", "create_ticket", fields)
    if problem := _problem(result):
        return f"The new ticket did not go through: {problem}"
    ticket = _ticket_in(result)
    return f"I opened ticket {_link(ticket)}." if ticket else "The request to open a ticket was sent."


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _results(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        if message["role"] == "tool":
            try:
                result = jsontext.loads(_text(message))
            except ValueError:
                result = None
            yield result if isinstance(result, dict) else {"error": {"message": _text(message)[:300]}}


def _error(result: Json) -> Json:
    error = result.get("error") or {}
    return error if isinstance(error, dict) else {"code": error, "message": result.get("message", error)}


def _code(result: Json) -> str:
    return str(_error(result).get("code", ""))


def _comment(result: Json) -> str:
    return str(_error(result).get("comment") or result.get("comment") or _error(result).get("message", ""))


def _problem(result: Json) -> str | None:
    if error := _error(result):
        return str(error.get("message") or error.get("code"))
    return f"the service answered {result['http_status']}." if "http_status" in result else None


def _ticket_in(result: Json) -> Json | None:
    return result if result.keys() >= {"id", "title", "status"} else None


def _link(ticket: Json) -> str:
    label = f"#{ticket.get('id')} " + re.sub(r"[\\\[\]*_`<]", r"\\\g<0>", str(ticket.get("title", "")))
    return f"[{label}]({ticket['html_url']})" if "html_url" in ticket else label


def _words(status: object) -> str:
    return str(status).replace("_", " ")
