import os
import sys
from pathlib import Path

import click

from baize.cli.options import config_option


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
    command = [sys.executable, "-m", "gunicorn", "--config=python:baize.gunicorn_settings", "baize.wsgi:app"]
    command += [f"--bind={settings.listen}", f"--workers={settings.workers}"]
    # A new process image, so that the master holds none of what was imported to check the file.
    os.execve(sys.executable, command, os.environ | {"BAIZE_CONFIG": str(config.locate(file))})
