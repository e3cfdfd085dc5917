from pathlib import Path
from typing import TYPE_CHECKING

import click

from baize.cli.options import ACTOR, config_option

if TYPE_CHECKING:
    from baize.operations.restore import Restored


@click.command()
@click.argument("target", default=".", metavar="[FILE_OR_FOLDER]")
@config_option
def backup(target: str, file: Path | None) -> None:
    """Copy the database, also while Baize runs, and print the copy's path."""
    from baize import config
    from baize.access.vault import KEY_FILE
    from baize.errors import Invalid
    from baize.operations.backup import make

    settings = config.load(file)
    if target.endswith("/") and not Path(target).is_dir():
        raise Invalid(f"There is no folder {target}. Make it first.")
    click.echo(make(settings.database, Path(target)))
    key = "BAIZE_SECRET_KEY" if settings.environment.get("BAIZE_SECRET_KEY") else settings.data_dir / KEY_FILE
    click.echo(
        f"The secret key is not in the copy. Keep {key} too, in another place: without it, connectors and "
        "accounts that were entered through the console or the API must be entered again.",
        err=True,
    )


@click.command()
@click.argument("copy", required=False, metavar="[FILE]", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--in-place", is_flag=True, help="The database was put back by other means, such as Litestream."
)
@config_option
def restore(copy: Path | None, in_place: bool, file: Path | None) -> None:
    """Go back to a copy. Stop Baize first.

    Every write of a run that was unfinished in the copy then waits for a person, marked as possibly sent.
    """
    if in_place == bool(copy):
        raise click.UsageError("Give either FILE or --in-place.")

    from baize import config
    from baize.operations.restore import Restore

    settings = config.load(file)
    job = Restore(settings.database, settings.environment.get("BAIZE_SECRET_KEY"), ACTOR)
    _report(job.from_file(copy) if copy else job.in_place())


def _report(restored: "Restored") -> None:
    from baize.access.vault import KEY_FILE
    from baize.store.stamps import moment

    since = f" Its last activity was at {moment(restored.as_of):%F %T} UTC." if restored.as_of else ""
    click.echo(f"Restored.{since}")
    if restored.kept:
        click.echo(f"The database that it replaces is kept in {restored.kept}")
    click.echo(
        f"Unfinished runs, whose writes will wait for a person as possibly sent: {restored.unfinished}"
    )
    click.echo("Everyone is signed out of the console. `baize user link NAME` prints a sign-in link.")
    if restored.access_changes is None:
        click.echo("Tokens and users that were removed since the copy work again. Check `baize user list`.")
    else:
        click.echo(f"Later revocations, removals and role changes that still hold: {restored.access_changes}")
    click.echo("Tool policies, connectors, agents and skills are as they were in the copy.")
    if restored.unreadable:
        some = ", ".join(restored.unreadable[:10]) + (", ..." if restored.unreadable[10:] else "")
        click.echo(
            f"Warning: the secret key here does not open the stored secrets of {some}. Before you start "
            f"Baize, put back BAIZE_SECRET_KEY, or {KEY_FILE} in the data folder, as it was when the copy "
            "was made. If it is lost, enter those secrets again.",
            err=True,
        )
