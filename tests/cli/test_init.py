import pytest
from click.testing import CliRunner

from baize import config
from baize.channels.inbox.channel import Channel
from baize.channels.schemes import SCHEMES
from baize.cli import main
from baize.jsontext import encode
from tests.cli.test_commands import ENV
from tests.harness import cli
from tests.stub import Answer

OPENED, COMMENTED = {"action": "opened"}, {"action": "created"}


def channel(tmp_path, scheme):
    result = CliRunner().invoke(main, ["init", "--scheme", scheme, "--config", str(tmp_path / "baize.yaml")])
    assert result.exit_code == 0, result.output
    (settings,) = config.load(tmp_path / "baize.yaml").inbox
    return Channel(settings, [])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_gives_a_valid_file(tmp_path, scheme):
    assert channel(tmp_path, scheme.upper()).settings.scheme == scheme


@pytest.mark.parametrize(
    ("scheme", "opened", "commented"),
    [
        ("github", ({"X-GitHub-Event": "issues"}, OPENED), ({"X-GitHub-Event": "issue_comment"}, COMMENTED)),
        ("jira", ({}, {"webhookEvent": "jira:issue_created"}), ({}, {"webhookEvent": "comment_created"})),
        (
            "gitlab",
            ({}, {"object_kind": "issue", "object_attributes": {"action": "open"}}),
            ({}, {"object_kind": "note", "object_attributes": {"action": "create"}}),
        ),
    ],
)
def test_a_trackers_channel_takes_new_issues_and_no_comments(tmp_path, scheme, opened, commented):
    read = channel(tmp_path, scheme).read
    assert not read(opened[0], encode(opened[1])).unwanted
    assert read(commented[0], encode(commented[1])).unwanted


def test_an_unknown_scheme_writes_nothing(tmp_path):
    assert "gitea" in cli("init", "--scheme", "gitae", cwd=tmp_path, env=ENV).stderr
    assert not list(tmp_path.iterdir())


def test_check_names_the_key_that_was_left_empty(tmp_path, model):
    model.before = lambda seen: Answer({"error": {"message": "Who are you?"}}, 401)
    cli("init", "--model-url", model.url, cwd=tmp_path, env=ENV)
    assert "are empty: BAIZE_API_KEY" in cli("check", cwd=tmp_path, env=ENV).stdout
