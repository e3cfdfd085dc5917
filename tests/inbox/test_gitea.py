"""The real Gitea, straight into the inbox, with an agent that answers through Gitea's own API."""

import pytest

from tests.gitea import gitea  # noqa: F401
from tests.harness import call
from tests.inbox.sending import SECRET, channel, deliveries, input_of
from tests.stub import eventually

COMMENT = "issueCreateComment"


@pytest.fixture(scope="module")
def settings(gitea):  # noqa: F811
    channels = [channel(id, scheme="gitea", only={"payload.action": "opened"}) for id in ("json", "form")]
    return {
        "connectors": [gitea.connector(auto_approve=[COMMENT], read_before_write="off")],
        "agents": [{"id": "agent", "tools": [COMMENT]}],
        "inbox": [*channels, channel("everything", scheme="gitea", max_echoes=2)],
    }


@pytest.fixture
def hooked(baize, gitea):  # noqa: F811
    def repository(id, content_type="json"):
        made = gitea.repository()
        config = {"url": f"{baize.url}/v0/inbox/{id}", "content_type": content_type, "secret": SECRET}
        hook = {"type": "gitea", "active": True, "events": ["issues", "issue_comment"], "config": config}
        gitea.api("POST", "/repos/{owner}/{repo}/hooks".format(**made), hook)
        return made

    return repository


@pytest.mark.parametrize("mode", ["json", "form"])
def test_a_new_issue_starts_a_run(baize, gitea, hooked, mode):  # noqa: F811
    issue = gitea.issue(hooked(mode, mode), "打印机 a+b & c is offline")
    (delivery,) = eventually(lambda: deliveries(baize, mode))
    assert delivery["title"] == f"ada/{issue['repo']}#1 issues opened: 打印机 a+b & c is offline"
    baize.wait(delivery["run_id"], "succeeded")
    assert '"state":"open"' in input_of(baize, delivery)
    gitea.api("PATCH", "/repos/{owner}/{repo}/issues/1".format(**issue), {"state": "closed"})
    (filtered,) = eventually(lambda: deliveries(baize, mode, outcome="filtered"))
    assert 'payload.action is "closed"' in filtered["reason"]


def test_an_agent_that_answers_its_own_comments_is_stopped(baize, gitea, hooked, model):  # noqa: F811
    repository = hooked("everything")
    comments = "/repos/{owner}/{repo}/issues/1/comments".format(**repository)

    def comment_on_everything(seen):
        asked = seen.json["messages"][-1]["role"] == "user"
        return model.say(call(COMMENT, **repository, index=1, body="Thanks") if asked else "Done.")

    model.before = comment_on_everything
    gitea.issue(repository)
    eventually(lambda: baize.get("/v0/hitl/pending")["count"])
    assert len(gitea.api("GET", comments)) == 3
    assert "This may be a loop" in deliveries(baize, "everything")[0]["reason"]
