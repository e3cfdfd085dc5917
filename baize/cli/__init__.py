"""The `baize` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

from typing import Any

import click

from baize.cli import backup, check, corpus, demo, init, replay, score, send, serve, users
from baize.errors import Refusal


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            problem = refusal.message
        except UnicodeEncodeError:
            problem = "Some text is in another encoding. Set the terminal and the locale to UTF-8."
        click.echo(f"Error: {problem}", err=True)
        raise click.exceptions.Exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="baize-runtime")
def main() -> None:
    """A sidecar agent runtime: your APIs become tools, and every write waits for a person."""


@main.group("eval")
def evaluate() -> None:
    """Score and replay recorded runs."""


for command in (check.check, demo.demo, init.init, send.send, serve.serve, users.user):
    main.add_command(command)
main.add_command(backup.backup)
main.add_command(backup.restore)
for command in (corpus.export, corpus.gate, corpus.take_in, replay.replay, replay.skill, score.score):
    evaluate.add_command(command)
