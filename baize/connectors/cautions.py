"""Operations that an admin should look at before an agent gets them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from baize.connectors.operations.server import origin
from baize.tools.contract import Contract

MESSAGES = {
    "admin": "These administer the service. Exclude them unless an agent needs them.",
    "secrets": "These return or change secrets. Known kinds are masked, but excluding them is safer.",
    "other_origin": "These go to another server, so they get no credentials.",
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ADMIN = re.compile(r"\b(admins?|administration|sudo|superuser|impersonat\w+)\b")
_SECRET = re.compile(
    r"\b(tokens?|secrets?|passwords?|credentials?|(api|access|private|secret) ?keys?|o ?auth app\w*)\b"
)


@dataclass(frozen=True, slots=True)
class Caution:
    code: str
    message: str
    tools: list[str]


def words(name: str, path: str | None, tags: Iterable[str]) -> str:
    return " ".join(_WORD.findall(" ".join((name, path or "", *tags)))).lower()


def codes(name: str, path: str | None, tags: Iterable[str]) -> list[str]:
    """Of the cautions that go by an operation's words."""
    found = words(name, path, tags)
    return [code for code, pattern in (("admin", _ADMIN), ("secrets", _SECRET)) if pattern.search(found)]


def cautions(contracts: Iterable[Contract], audience: str, unused_patterns: Sequence[str]) -> list[Caution]:
    found = {code: Caution(code, message, []) for code, message in MESSAGES.items()}
    for contract in contracts:
        for code in codes(contract.name, contract.path, contract.tags):
            found[code].tools.append(contract.name)
        if (server := contract.binding.get("base_url")) and origin(server) not in audience.split():
            found["other_origin"].tools.append(contract.name)
    raised = [caution for caution in found.values() if caution.tools]
    if unused_patterns:
        message = (
            f"In `include` or `exclude`, nothing matches {', '.join(unused_patterns)}. "
            "A path is matched as the description writes it, without the base path."
        )
        raised.append(Caution("unused_pattern", message, []))
    return raised
