"""The manual agrees with the code: its references, links, YAML, command lines and routes."""

import re
import runpy
import shlex
from textwrap import dedent

import click
import pytest

from baize import api, config, documents
from baize.cli import main
from baize.connectors.settings import ConnectorSettings
from baize.errors import Invalid
from baize.evidence.packages import package_of, read_cases
from baize.web.routes import routes_in
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
MODEL = {"model": {"base_url": "http://127.0.0.1:1/v1", "name": "any"}}
SECRET = "whsec_c2VjcmV0c2VjcmV0"  # Any setting but Slack's bot token takes this one.
OTHER_PROGRAMS = {"receivers", "scrape_configs", "dbs"}  # Alertmanager, Prometheus, Litestream.
PLUGINS_OWN = re.compile(r"/v0/tools/[^/]+/invoke")  # Baize calls this route, and does not serve it.


def blocks(text, *languages):
    return [dedent(body) for language, body in FENCE.findall(text) if language in languages]


def check_yaml(text, folder):
    """A whole file, some of its sections, part of one connector or channel, or a file of cases."""
    given = documents.parse(text.encode(), "The example")
    if given.keys() & OTHER_PROGRAMS:
        return None
    if "case" in given:
        return package_of(given, "The example")
    if "cases" in given:
        return read_cases(text.encode(), "EVAL.yaml")
    if not given.keys() & config.Config.model_fields.keys():
        if given.keys() & ConnectorSettings.model_fields.keys():
            given = {"connectors": [{"id": "any", "spec": "any.yaml"} | given]}
        else:
            scheme = "hmac" if "signature" in given else "github"
            given = {"inbox": [{"id": "any", "agent_id": "any", "secret": "any", "scheme": scheme} | given]}
    (folder / "baize.yaml").write_text("{}")
    values = {name: "xoxb-1" if "BOT" in name else SECRET for name in re.findall(r"\$\{(\w+)\}", text)}
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    return config.load(folder / "baize.yaml", lambda *_: MODEL | given)


def commands(text):
    """The words after `baize`, and whether they are a whole command. Prose may only name one."""
    shell = "".join(blocks(text, "sh", "console", "ini", "")).replace("\\\n", " ")
    found = [(line, True) for line in re.findall(r"(?m)(?:^|[$|&] |bin/|\$\()baize (.+)", shell)]
    found += [(line, False) for line in re.findall(r"`baize ([^`]+)`", FENCE.sub("", text))]
    for line, whole in found:
        words = shlex.split(re.split(r" [|&<>]|\)\"?$", line)[0], comments=True)
        yield words, whole


def check_command(words, whole):
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    # The parser alone: the files that an example names need not exist.
    context = click.Context(command)
    try:
        values, extra, _ = command.make_parser(context).parse_args(list(words))
    except click.BadOptionUsage:  # Prose may name an option without its value.
        if whole:
            raise
        return
    if extra:
        raise click.UsageError(f"Unexpected: {extra}")
    for parameter in command.params:
        if isinstance(value := values.get(parameter.name), str):
            if isinstance(parameter.type, click.Choice):
                parameter.type.convert(value, parameter, context)
        elif whole and parameter.required and parameter.value_is_missing(value):
            raise click.MissingParameter(param=parameter)


def unknown_routes(text):
    """A mention with a method must be that very route. One without may be the start of some."""
    known = [(route.method, re.sub(r"<[^>]+>", "[^/]+", route.path)) for route in routes_in(api)]
    starts = {"/".join(path.replace("[^/]", "\0").split("/")[:n]) for _, path in known for n in range(9)}
    starts = [start.replace("\0", "[^/]") for start in starts]
    mention = r"(?:\b(GET|POST|PUT|PATCH|DELETE) [^\s/]*)?(/v0/[\w/{}$.-]*[\w}])"
    return [
        f"{method} {path}".strip()
        for method, path in re.findall(mention, text)
        if not PLUGINS_OWN.fullmatch(path)
        and not any(
            re.fullmatch(pattern, path)
            for pattern in ([own for verb, own in known if verb == method] if method else starts)
        )
    ]


def test_the_generated_references_match_the_code():
    for page, text in runpy.run_path(ROOT / "scripts" / "reference.py")["pages"]().items():
        assert page.read_text() == text, "Run scripts/reference.py"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@each_page
def test_yaml_examples_are_valid(page, tmp_path):
    for text in blocks(page.read_text(), "yaml"):
        check_yaml(text, tmp_path)


@each_page
def test_command_lines_parse(page):
    for words, whole in commands(page.read_text()):
        check_command(words, whole)


@each_page
def test_routes_exist(page):
    assert not unknown_routes(page.read_text())


@pytest.mark.parametrize(
    "text",
    [
        "modle: {}",
        "auth: {statik: {}}",
        "only: {action: opened}",
        "cases: [{id: a, protocl: V1}]",
        "workers: 0",
    ],
)
def test_a_wrong_example_is_noticed(text, tmp_path):
    with pytest.raises(Invalid):
        check_yaml(text, tmp_path)


@pytest.mark.parametrize(
    "line", ["chekc", "init --sepc a", "user add", "user add a --role boss", "check a.yaml", "init --spec"]
)
def test_a_wrong_command_line_is_noticed(line):
    (found,) = commands(f"```sh\ncd x && baize {line}  # why\n```")
    with pytest.raises(click.UsageError):
        check_command(*found)


def test_a_wrong_route_is_noticed():
    text = "`GET /v0/runs/{id}`, `DELETE /v0/runs/{id}`, $BAIZE/v0/runs/$RUN/steam, `/v0/settings/eval`"
    assert unknown_routes(text) == ["DELETE /v0/runs/{id}", "/v0/runs/$RUN/steam"]
