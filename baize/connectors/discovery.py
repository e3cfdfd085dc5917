"""What a connector offers, as its kind found it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools.contract import Contract, Skipped


class Down(Invalid):
    """The other side did not list its tools. Unlike a mistake in the settings, this may pass."""

    code = "invalid_spec"


@dataclass(frozen=True, slots=True)
class Facts:
    """Stored with the connector, so it holds no secret."""

    title: str = ""
    skipped: tuple[Skipped, ...] = ()
    base_url: str | None = None  # Where the description says that the service is.
    security_schemes: Mapping[str, Json] = field(default_factory=dict)
    login: Contract | None = None
    sources: Mapping[str, str] = field(default_factory=dict)  # The digest of each file that was read.
    unused_patterns: tuple[str, ...] = ()  # Of `include` and `exclude`.


@dataclass(frozen=True, slots=True)
class Discovery:
    contracts: Sequence[Contract]
    facts: Facts = Facts()
