from collections.abc import Iterator
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from baize.cli.options import config_option, load_config, opened
from baize.errors import Refusal

if TYPE_CHECKING:
    from baize.config import Config
    from baize.connectors.cautions import Caution
    from baize.runs.settings import Agent
    from baize.web.parts import Parts

SHOWN_TOOLS = 3


class Mark(Enum):
    OK = "ok  ", "green"
    NOTE = "note", "yellow"
    FAIL = "FAIL", "red"


Finding = tuple[Mark, str]


@click.command()
@config_option
def check(file: Path | None) -> None:
    """Validate the file, and reach the model and each connector. Nothing is written to them."""
    import logging

    config, failed = load_config(file), False
    logging.disable(logging.WARNING)  # Each problem is said once, below.
    for mark, text in _findings(config):
        click.echo(f"{click.style(*mark.value)} {text}")
        failed |= mark is Mark.FAIL
    if failed and (empty := [n for n, v in config.environment.items() if n.startswith("BAIZE_") and not v]):
        click.echo(f"These variables are empty: {', '.join(empty)}. Set them in .env or the environment.")
    raise SystemExit(failed)


def _findings(config: "Config") -> Iterator[Finding]:
    from baize.service import verify

    yield Mark.OK, "configuration"
    with TemporaryDirectory() as scratch:
        # Tools are imported into a database of their own, so that a running service sees no change.
        trial = config.model_copy(update={"data_dir": Path(scratch)})
        with opened(trial) as parts:
            yield from _models(parts)
            yield from _tools(config, parts)
        with opened(config if config.database.exists() else trial) as parts:
            try:
                verify(config, parts)
            except Refusal as refusal:
                yield Mark.FAIL, refusal.message
            else:
                for channel in config.inbox:
                    url = config.public_url + channel.path
                    yield Mark.OK, f"channel {channel.id}: takes {channel.scheme} webhooks at {url}"


def _models(parts: "Parts") -> Iterator[Finding]:
    from baize.model.client import ModelError

    for name, model in parts.models.items():
        try:
            model.check()
            yield Mark.OK, f"model {name}: {model.settings.name} answers"
        except ModelError as error:
            yield Mark.FAIL, f"model {name}: {error}"


def _tools(config: "Config", parts: "Parts") -> Iterator[Finding]:
    from baize.connectors.check import reach

    reached = True
    for settings in config.connectors:
        report = reach(parts.connectors.host, settings)
        reached &= report.ok
        yield Mark.OK if report.ok else Mark.FAIL, f"connector {settings.id}: {report.message}"
        yield from (_caution(settings.id, caution) for caution in report.cautions)
    if reached and config.connectors:
        try:
            parts.connectors.start()
        except Refusal as refusal:
            yield Mark.FAIL, refusal.message
        else:
            yield from (_agent(agent, parts) for agent in config.agents)


def _caution(connector_id: str, caution: "Caution") -> Finding:
    names, more = ", ".join(caution.tools[:SHOWN_TOOLS]), len(caution.tools[SHOWN_TOOLS:])
    which = names and f" ({names}{f' and {more} more' * bool(more)})"
    return Mark.NOTE, f"connector {connector_id}, warning:{caution.code}{which}: {caution.message}"


def _agent(agent: "Agent", parts: "Parts") -> Finding:
    try:
        tools = parts.kits.get(agent.id).toolbox.tools.values()
    except Refusal as refusal:
        return Mark.FAIL, refusal.message
    unused = [glob for glob in agent.tools if not any(fnmatchcase(tool.name, glob) for tool in tools)]
    text = f"agent {agent.id}: {len(tools)} tools, of which {sum(tool.writes for tool in tools)} write"
    return Mark.OK, text + "".join(f"; {glob!r} matches none of this file's" for glob in unused)
