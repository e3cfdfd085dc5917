"""A module joins the navigation by declaring `links`."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules

from baize import console
from baize.access.roles import May

MAIN = ("Runs", "Approvals", "Conversations", "Evaluation", "Overview")
SETTINGS = ("Agents", "Connectors", "Tools", "Skills", "Channels", "Users", "Audit", "My account")


@dataclass(frozen=True, slots=True)
class Link:
    label: str  # One of MAIN or SETTINGS, which give the order.
    endpoint: str
    may: May
    also: tuple[str, ...] = ()  # Other modules whose pages belong under this link.

    def covers(self, endpoint: str | None) -> bool:
        return bool(endpoint) and str(endpoint).split(".")[1] in (self.endpoint.split(".")[1], *self.also)


def declared() -> dict[str, list[Link]]:
    """By the heading that they stand under."""
    modules = (import_module(f"{console.__name__}.{found.name}") for found in iter_modules(console.__path__))
    links = {link.label: link for module in modules for link in getattr(module, "links", ())}
    sections = {"": MAIN, "Settings": SETTINGS}
    return {name: [links[label] for label in labels if label in links] for name, labels in sections.items()}
