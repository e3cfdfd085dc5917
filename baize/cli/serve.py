import os
import sys
from pathlib import Path

import click

from baize.cli.options import config_option

GRACEFUL_S = 120  # Longer than a call's deadline, so that a write in flight can finish.


@click.command()
@config_option
def serve(file: Path | None) -> None:
    """Run the service."""
    import socket

    from baize import config
    from baize.errors import Invalid

    settings = config.load(file)
    host, _, port = settings.listen.rpartition(":")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        raise Invalid(f"listen: {settings.listen} cannot be used: {error.strerror}.") from None
    click.echo(f"Baize is starting. The console is at {settings.public_url}/ui")
    options = {
        "config": os.devnull,
        "bind": settings.listen,
        "workers": settings.workers,
        "worker-class": "gevent",
        "worker-connections": 10_000,
        "keep-alive": 5,
        "timeout": 120,
        "graceful-timeout": GRACEFUL_S,
        "log-level": "warning",
    }
    # A new process image, so that the master holds none of what was imported to check the file.
    command = [sys.executable, "-m", "gunicorn", *(f"--{name}={value}" for name, value in options.items())]
    environment = os.environ | {"BAIZE_CONFIG": str(config.locate(file))}
    os.execve(sys.executable, [*command, "--no-control-socket", "baize.wsgi:app"], environment)
