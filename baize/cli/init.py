import os
import secrets
from pathlib import Path

import click

from baize.cli.options import config_option

TEMPLATE = """\
# ${{NAME}} reads the environment, or the .env beside this file. `baize check` tries everything here.
listen: 127.0.0.1:8080
# public_url: https://baize.example.com  # for links, when people reach Baize at another address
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
inbox:  # signed webhooks at /v0/inbox/ID; try one with `baize send`
  - id: alerts
    agent_id: assistant
    scheme: {scheme}
    secret: ${{BAIZE_INBOX_SECRET}}
"""

CONNECTOR = """\
  - id: api
    type: openapi
    spec: {spec}  # a path or a URL: OpenAPI, Swagger or Postman
    {base_url}
    auth:
      mode: static
      static:
        headers:
          Authorization: Bearer ${{BAIZE_CONNECTOR_TOKEN}}
"""


@click.command()
@config_option
@click.option("--model-url", default="https://api.openai.com/v1", show_default=True)
@click.option("--model-name", default="gpt-5", show_default=True)
@click.option("--spec", help="The path or URL of your API's description.")
@click.option("--base-url", help="Where that API is, if the description does not say.")
@click.option("--scheme", default="baize", show_default=True, help="How webhooks are signed, such as gitea.")
def init(
    file: Path | None, model_url: str, model_name: str, spec: str | None, base_url: str | None, scheme: str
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
    values = {"model_url": dumps(model_url), "model_name": dumps(model_name), "scheme": dumps(scheme)}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(TEMPLATE.format(connector=connector, **values), encoding="utf-8")

    (env := path.with_name(".env")).touch(mode=0o600)
    first = {"BAIZE_API_KEY": "", "BAIZE_CONNECTOR_TOKEN": "", "BAIZE_INBOX_SECRET": secrets.token_hex(24)}
    for name in sorted(first.keys() - dotenv_values(env, encoding="utf-8-sig").keys()):
        set_key(env, name, first[name], quote_mode="never")
    click.echo(
        f"Wrote {path.name} and .env. Put your keys in .env, then run `baize check` and `baize serve`."
    )
