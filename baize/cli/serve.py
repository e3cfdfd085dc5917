import os
import sys
from pathlib import Path

import click

from baize.cli.options import config_option


@click.command()
@config_option
def serve(file: Path | None) -> None:
    """Run the service."""
    from baize import config
    from baize.web.listen import require_free

    settings = config.load(file)
    require_free(settings.listen)
    click.echo(f"Baize is starting. The console is at {settings.public_url}/ui")
    command = [sys.executable, "-m", "gunicorn", "--config=python:baize.gunicorn_settings", "baize.wsgi:app"]
    command += [f"--bind={settings.listen}", f"--workers={settings.workers}"]
    # A new process image, so that the master holds none of what was imported to check the file.
    os.execve(sys.executable, command, os.environ | {"BAIZE_CONFIG": str(config.locate(file))})
