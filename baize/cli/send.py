import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from baize.cli.options import config_option, load_config
from baize.errors import Invalid

if TYPE_CHECKING:
    from baize.channels.inbox.settings import InboxChannel

TIMEOUT_S = 30


@click.command()
@click.argument("text")
@click.option("--channel", help="The channel's id. [default: the only one with the scheme baize]")
@click.option("--key", help="An idempotency key: sending it again starts nothing.")
@click.option("--external-id", help="Deliveries with the same one share a conversation.")
@click.option("--metadata", help="A JSON object, which the model sees as data.")
@click.option("--url", help="Where Baize listens. [default: public_url]")
@config_option
def send(
    text: str,
    channel: str | None,
    key: str | None,
    external_id: str | None,
    metadata: str | None,
    url: str | None,
    file: Path | None,
) -> None:
    """Sign TEXT and deliver it to the inbox. With - as TEXT, read standard input."""
    config = load_config(file)

    import uuid

    from baize import jsontext
    from baize.outbound.http import Http, Request, Unreachable

    chosen = _choose(config.inbox, channel)
    try:
        message = {
            "input": (sys.stdin.buffer.read() if text == "-" else os.fsencode(text)).decode("utf-8-sig"),
            # Without a key, the same text twice in one second would be a repeat.
            "idempotency_key": key or str(uuid.uuid4()),
            "external_id": external_id,
            "metadata": jsontext.loads(metadata) if metadata else None,
        }
    except UnicodeDecodeError:
        raise Invalid("The text is not UTF-8.") from None
    except ValueError as error:
        raise Invalid(f"--metadata is not JSON: {error}.") from None
    body = jsontext.encode({name: value for name, value in message.items() if value is not None})
    headers = chosen.verifier.sign(chosen.secret, body) | {"Content-Type": "application/json"}
    address = (url or config.public_url).rstrip("/") + chosen.path
    try:
        answer = Http().send(Request("POST", address, headers, body), timeout_s=TIMEOUT_S, write=True)
    except Unreachable as error:
        raise click.ClickException(f"{error} Is `baize serve` running?") from None
    said = answer.body.decode(errors="replace")
    if answer.status not in (200, 202):
        raise click.ClickException(f"{address} answered {answer.status}: {said[:500]}")
    click.echo(said)


def _choose(channels: "list[InboxChannel]", id: str | None) -> "InboxChannel":
    own = {channel.id: channel for channel in channels if channel.scheme == "baize"}
    if not own:
        raise Invalid("The configuration has no channel with the scheme baize. Add one under `inbox`.")
    if id is None and len(own) == 1:
        (id,) = own
    if id not in own:
        raise Invalid(f"--channel: choose one with the scheme baize: {', '.join(own)}.")
    return own[id]
