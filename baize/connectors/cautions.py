"""Operations that an admin should look at before an agent gets them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from baize.connectors.operations.server import origin
from baize.tools.contract import Contract

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ADMIN = re.compile(r"\b(admins?|administration|sudo|superuser|impersonat\w+)\b")
_SECRET = re.compile(
    r"\b(tokens?|secrets?|passwords?|credentials?|(api|access|private|secret) ?keys?|oauth applications?)\b"
)


@dataclass(frozen=True, slots=True)
class Caution:
    code: str
    message: str
    tools: list[str]


def words(contract: Contract) -> str:
    """Of its name, path and tags."""
    return " ".join(_WORD.findall(" ".join((contract.name, contract.path or "", *contract.tags)))).lower()


def is_delicate(contract: Contract) -> bool:
    return bool(_ADMIN.search(found := words(contract)) or _SECRET.search(found))


def cautions(contracts: Iterable[Contract], audience: str) -> list[Caution]:
    admin = Caution("admin", "These administer the service. Exclude them unless an agent needs them.", [])
    secrets = Caution(
        "secrets", "These return or change secrets. Known kinds are masked, but excluding them is safer.", []
    )
    elsewhere = Caution("other_origin", "These go to another server, so they get no credentials.", [])
    for contract in contracts:
        found, server = words(contract), contract.binding.get("base_url")
        for caution, applies in (
            (admin, _ADMIN.search(found)),
            (secrets, _SECRET.search(found)),
            (elsewhere, server and origin(server) not in audience.split()),
        ):
            if applies:
                caution.tools.append(contract.name)
    return [caution for caution in (admin, secrets, elsewhere) if caution.tools]
