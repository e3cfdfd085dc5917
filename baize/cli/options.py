"""What commands share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from baize.config import Config
    from baize.web.parts import Parts

ACTOR = "command line"  # In the audit trail.

config_option = click.option(
    "--config",
    "-c",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The configuration file. [default: $BAIZE_CONFIG, else baize.yaml]",
)


def load_config(file: Path | None, adapt: Callable[..., Any] | None = None) -> "Config":
    """Patches first, as deadlines need gevent's sockets and `ssl` must not be imported before them."""
    from gevent import monkey

    monkey.patch_all()

    from baize import config

    return config.load(file, adapt)


@contextmanager
def opened(config: "Config") -> Iterator["Parts"]:
    """The service's parts, on its database, with nothing started. The service may be running meanwhile."""
    from baize import service

    with ExitStack() as cleanup:
        yield service.build(config, cleanup)
