from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from baize.access.roles import Role
from baize.cli.options import ACTOR, config_option

if TYPE_CHECKING:
    from baize.access.users import Users

ROLES = click.Choice([role.value for role in Role], case_sensitive=False)


@contextmanager
def _users(file: Path | None) -> Iterator["Users"]:
    from baize import config
    from baize.access.users import Users
    from baize.store.database import Store

    settings = config.load(file)
    with closing(Store(settings.database)) as store:
        yield Users(store, settings.public_url)


@click.group()
def user() -> None:
    """Manage people and their tokens."""


@user.command()
@click.argument("name")
@click.option("--role", type=ROLES, default=Role.OPERATOR.value, show_default=True)
@config_option
def add(name: str, role: str, file: Path | None) -> None:
    """Add a user and print their sign-in link."""
    with _users(file) as users:
        if users.find(name):
            raise click.ClickException(f"{name} exists. `baize user role` changes their role.")
        users.put(name, Role(role), ACTOR)
        click.echo(users.link(name, ACTOR))


@user.command()
@click.argument("name")
@click.argument("role", type=ROLES)
@config_option
def role(name: str, role: str, file: Path | None) -> None:
    """Change a user's role."""
    with _users(file) as users:
        users.put(users.get(name).name, Role(role), ACTOR)


@user.command("list")
@config_option
def list_users(file: Path | None) -> None:
    """List users, with their tokens and sessions."""
    with _users(file) as users:
        for person in users.everyone():
            click.echo(f"{person.name}\t{person.role}")
            for held in users.tokens(person.name):
                click.echo(f"  {held.id}\t{held.kind}\t{held.created_at:%Y-%m-%d}\t{held.label}")


@user.command()
@click.argument("name")
@click.option("--label", default="", help="What the token is for.")
@config_option
def token(name: str, label: str, file: Path | None) -> None:
    """Print a new API token."""
    with _users(file) as users:
        click.echo(users.issue(name, label, ACTOR).token)


@user.command()
@click.argument("name")
@config_option
def link(name: str, file: Path | None) -> None:
    """Print a sign-in link that works once, within a day."""
    with _users(file) as users:
        click.echo(users.link(name, ACTOR))


@user.command()
@click.argument("name")
@click.argument("token_id")
@config_option
def revoke(name: str, token_id: str, file: Path | None) -> None:
    """Revoke a token or session, by its id in `baize user list`."""
    with _users(file) as users:
        users.revoke(name, token_id, ACTOR)


@user.command()
@click.argument("name")
@config_option
def remove(name: str, file: Path | None) -> None:
    """Remove a user, with their tokens and connected accounts."""
    with _users(file) as users:
        users.remove(name, ACTOR)
