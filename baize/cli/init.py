import os
import secrets
from pathlib import Path

import click

from baize.cli.options import config_option

TEMPLATE = """\
# ${{NAME}} reads the environment, or the .env beside this file. `baize check` tries everything here.
listen: {listen}
# public_url: https://baize.example.com  # for links and webhooks, when Baize is reached at another address
data_dir: ./data

model:  # any OpenAI-compatible server
  base_url: {model_url}
  name: {model_name}
  api_key: ${{BAIZE_API_KEY}}

agents:
  - id: assistant
    system: You help the team. Look a record up before you change it, and say what you did.
    tools: ["*"]  # globs; the agent can call nothing else

connectors:  # each operation becomes a tool, and every write waits for a person
{connector}
inbox:  # signed webhooks, at /v0/inbox/ID
{channel}"""

CONNECTOR = """\
  - id: api
    spec: {spec}  # a path or a URL: OpenAPI, Swagger or Postman
    {base_url}
    auth: {{static: {{headers: {{Authorization: "Bearer ${{BAIZE_CONNECTOR_TOKEN}}"}}}}}}
    exclude: [warning:admin, warning:secrets]  # what looks like administration, or handles secrets
"""

CHANNEL = """\
  - id: {id}
    agent_id: assistant
    scheme: {scheme}
    secret: ${{BAIZE_INBOX_SECRET}}
"""

# A tracker also reports the agent's own comments and edits, and each would start another run.
TRIAGE = """\
    only: {only}  # other events start nothing
    instructions: Read this new issue, then comment with a next step or with what is missing.
"""
NEW_ISSUES = {
    "github": "{event: issues, payload.action: opened}",
    "gitea": "{event: issues, payload.action: opened}",
    "gitlab": "{payload.object_kind: issue, payload.object_attributes.action: open}",
    "jira": '{event: "jira:issue_created"}',
}


@click.command()
@config_option
@click.option("--model-url", default="https://api.openai.com/v1", show_default=True)
@click.option("--model-name", default="gpt-5", show_default=True)
@click.option("--spec", help="The path or URL of your API's description.")
@click.option("--base-url", help="Where that API is, if the description does not say.")
@click.option("--scheme", default="baize", show_default=True, help="Who sends webhooks, such as gitea.")
@click.option("--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT")
def init(
    file: Path | None,
    model_url: str,
    model_name: str,
    spec: str | None,
    base_url: str | None,
    scheme: str,
    listen: str,
) -> None:
    """Write a short baize.yaml, and a .env for its secrets."""
    from dotenv import dotenv_values, set_key

    from baize.config import locate
    from baize.jsontext import dumps  # A JSON string is a YAML string, whatever is in it.

    path = locate(file)
    if path.exists():
        raise click.ClickException(f"{path} exists. Edit it, or move it away first.")
    if spec and "://" not in spec:
        spec = os.path.relpath(spec, path.parent)
    where = f"base_url: {dumps(base_url)}" if base_url else "# base_url: http://127.0.0.1:9000"
    connector = CONNECTOR.format(spec=dumps(spec or "./openapi.yaml"), base_url=where)
    if not spec:
        connector = "".join(f"# {line}" for line in connector.splitlines(keepends=True))
    values = {"model_url": dumps(model_url), "model_name": dumps(model_name), "listen": dumps(listen)}
    text = TEMPLATE.format(connector=connector, channel=_channel(scheme.lower()), **values)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")

    (env := path.with_name(".env")).touch()
    env.chmod(0o600)
    first = {"BAIZE_API_KEY": "", "BAIZE_CONNECTOR_TOKEN": "", "BAIZE_INBOX_SECRET": secrets.token_hex(24)}
    known = dotenv_values(env, encoding="utf-8-sig")
    for name in sorted(first.keys() - known.keys()):
        set_key(env, name, first[name], quote_mode="never")
    click.echo(f"Wrote {path.name} and .env. Keep .env and data/ out of version control.")
    for name, what in (("BAIZE_API_KEY", "the model's key"), ("BAIZE_CONNECTOR_TOKEN", "your API's token")):
        if not known.get(name):
            click.echo(f"In .env, set {name} to {what}.")
    click.echo("Then run `baize check` and `baize serve`.")


def _channel(scheme: str) -> str:
    from baize.channels.schemes import SCHEMES

    if scheme not in SCHEMES:
        raise click.BadParameter(f"choose one of {', '.join(SCHEMES)}.", param_hint="--scheme")
    text = CHANNEL.format(id=scheme if scheme in NEW_ISSUES else "alerts", scheme=scheme)
    if scheme == "hmac":
        return text + '    signature: {header: X-Signature, prefix: "sha256="}  # as your sender signs\n'
    return text + TRIAGE.format(only=NEW_ISSUES[scheme]) if scheme in NEW_ISSUES else text
