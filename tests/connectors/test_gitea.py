"""Against a real Gitea, from its own Swagger file."""

import json
from base64 import b64encode

import pytest

from tests.gitea import OWNER, PASSWORD
from tests.harness import call, script

ISSUE = "/repos/{owner}/{repo}/issues/{index}"


@pytest.fixture(scope="module")
def settings(gitea):
    connector = gitea.connector(
        rules=[{"tools": ["issueEditIssue"], "when": {"repo": "payroll"}, "action": "deny"}],
        require_login=["userGetCurrent"],
        tools={
            "repoUpdateFile": {
                "read_first": {
                    "tool": "repoGetContents",
                    "arguments": {"ref": "branch"},
                    "fields": {"sha": "sha"},
                }
            }
        },
    )
    connector["auth"]["personal"] = {"login": {"tool": "userCreateToken", "token": "sha1", "basic": True}}
    return {"connectors": [connector]}


@pytest.fixture(scope="module")
def repository(gitea):
    return gitea.repository(auto_init=True)


@pytest.fixture
def issue(gitea, repository):
    return gitea.issue(repository)


def edit(baize, issue, **fields):
    run = baize.start(script(call("issueGetIssue", **issue), call("issueEditIssue", **issue, **fields)))
    (approval,) = baize.pending(run)
    return run, approval


def changes(approval):
    return {one["field"]: one["old"] if one["known"] else "unknown" for one in approval["card"]["changes"]}


def test_the_whole_description_imports_with_warnings(baize):
    connector = baize.get("/v0/connectors/gitea")
    assert len(connector["tools"]) > 450
    assert connector["skipped"] == []
    warnings = {one["code"]: one["tools"] for one in connector["warnings"]}
    assert "adminDeleteUser" in warnings["admin"]
    assert "repoGetRunnerRegistrationToken" in warnings["secrets"]
    assert not any("issueEditIssue" in tools for tools in warnings.values())


def test_a_run_reads_an_issue_waits_for_approval_and_closes_it(baize, gitea, issue):
    run, approval = edit(baize, issue, state="closed")
    assert (approval["card"]["title"], changes(approval)) == ("The printer is offline", {"state": "open"})
    assert gitea.api("GET", ISSUE.format(**issue))["state"] == "open"
    assert baize.approve(run)["writes"] == {"applied": 1, "failed": 0}
    assert gitea.api("GET", ISSUE.format(**issue))["state"] == "closed"


def test_an_issue_that_changes_while_the_card_waits_is_asked_again(baize, gitea, issue):
    run, first = edit(baize, issue, state="closed")
    gitea.api("PATCH", ISSUE.format(**issue), {"title": "The printer is on fire"})
    baize.decide(first)
    (second,) = baize.pending(run)
    assert second["approval_id"] != first["approval_id"]
    assert {one["field"]: one["new"] for one in second["card"]["drift"]}["title"] == "The printer is on fire"
    assert gitea.api("GET", ISSUE.format(**issue))["state"] == "open"
    baize.approve(run)
    assert gitea.api("GET", ISSUE.format(**issue))["state"] == "closed"


def test_a_write_to_a_renamed_repository_is_an_error_and_not_followed(baize, gitea):
    issue = gitea.issue(gitea.repository())
    gitea.api("PATCH", "/repos/{owner}/{repo}".format(**issue), {"name": "renamed"})
    run, _ = edit(baize, issue, state="closed")
    assert baize.approve(run)["writes"] == {"applied": 0, "failed": 1}
    assert baize.results(run)[-1]["content"]["http_status"] == 301
    assert gitea.api("GET", ISSUE.format(**issue | {"repo": "renamed"}))["state"] == "open"


def test_a_500_that_changed_the_title_is_in_doubt_and_shows_the_record(baize, issue):
    run, _ = edit(baize, issue, title="Half done", assignees=["nobody-at-all"])
    baize.approve(run, "waiting_human")
    (doubt,) = baize.pending(run)
    assert doubt["kind"] == "in_doubt"
    assert changes(doubt)["title"] == "Half done"


def test_a_412_that_changed_the_title_shows_the_record(baize, gitea, repository, issue):
    gitea.api("POST", f"{ISSUE.format(**issue)}/dependencies", gitea.issue(repository))
    run, _ = edit(baize, issue, title="Half done", state="closed")
    baize.approve(run)
    content = baize.results(run)[-1]["content"]
    assert content["http_status"] == 412
    assert (content["_record_now"]["title"], content["_record_now"]["state"]) == ("Half done", "open")


@pytest.mark.parametrize(
    ("tool", "arguments", "read"),
    [
        ("issueCreateComment", {"body": "On it."}, "issueGetIssue"),
        ("issueAddLabel", {"labels": [1]}, "issueGetIssue"),
        ("repoMergePullRequest", {"Do": "merge"}, "repoGetPullRequest"),
    ],
)
def test_a_post_below_a_record_rests_on_that_record(baize, issue, tool, arguments, read):
    (result,) = baize.results(baize.run(script(call(tool, **issue, **arguments))))
    assert result["content"]["error"]["code"] == "evidence_missing"
    assert read in result["content"]["error"]["message"]


def test_a_comment_is_approved_on_its_issue(baize, gitea, issue):
    run = baize.start(
        script(call("issueGetIssue", **issue), call("issueCreateComment", **issue, body="On it."))
    )
    assert baize.pending(run)[0]["card"]["resource"] == "gitea:" + ISSUE.format(**issue)
    baize.approve(run)
    assert [one["body"] for one in gitea.api("GET", f"{ISSUE.format(**issue)}/comments")] == ["On it."]


def test_names_that_are_read_back_as_objects_are_unknown(baize, gitea, issue):
    gitea.api("PATCH", ISSUE.format(**issue), {"assignees": [OWNER]})
    assert changes(edit(baize, issue, assignees=[OWNER])[1]) == {"assignees": "unknown"}


def test_a_value_that_is_read_as_data_is_unknown(baize, gitea, repository):
    gitea.api("POST", "/repos/{owner}/{repo}/actions/variables/COLOR".format(**repository), {"value": "red"})
    variable = repository | {"variablename": "COLOR"}
    run = baize.start(
        script(call("getRepoVariable", **variable), call("updateRepoVariable", **variable, value="blue"))
    )
    assert changes(baize.pending(run)[0]) == {"value": "unknown"}
    assert baize.approve(run)["writes"]["applied"] == 1


def test_a_record_that_reads_as_an_empty_204_is_unknown(baize, gitea, repository):
    user = {
        "username": "grace",
        "email": "g@example.com",
        "password": PASSWORD,
        "must_change_password": False,
    }
    gitea.api("POST", "/admin/users", user)
    gitea.api("PUT", "/repos/{owner}/{repo}/collaborators/grace".format(**repository), {"permission": "read"})
    who = repository | {"collaborator": "grace"}
    run = baize.start(
        script(call("repoCheckCollaborator", **who), call("repoAddCollaborator", **who, permission="admin"))
    )
    assert changes(baize.pending(run)[0]) == {"permission": "unknown"}
    assert baize.results(run)[0]["content"] == {}


def test_a_file_written_with_branch_rests_on_the_read_with_that_ref(baize, gitea, repository):
    root = "/repos/{owner}/{repo}".format(**repository)
    gitea.api("POST", f"{root}/branches", {"new_branch_name": "draft"})
    sha, file = gitea.api("GET", f"{root}/contents/README.md")["sha"], repository | {"filepath": "README.md"}
    write = call("repoUpdateFile", **file, branch="draft", sha=sha, content=b64encode(b"New").decode())
    other_branch = baize.run(script(call("repoGetContents", **file, ref="main"), write))
    assert baize.results(other_branch)[-1]["content"]["error"]["code"] == "evidence_missing"
    run = baize.start(script(call("repoGetContents", **file, ref="draft"), write))
    assert changes(baize.pending(run)[0])["sha"] == sha
    baize.approve(run)
    assert gitea.api("GET", f"{root}/contents/README.md?ref=draft")["content"] == "TmV3"


def test_letter_case_does_not_escape_a_deny_rule(baize, gitea):
    issue = gitea.issue(gitea.repository(name="payroll") | {"repo": "PayRoll"})
    run = baize.run(script(call("issueGetIssue", **issue), call("issueEditIssue", **issue, state="closed")))
    read, write = baize.results(run)
    assert not read["is_error"]
    assert write["content"]["error"]["code"] == "denied_by_policy"


def test_a_registration_token_is_masked(baize, gitea, repository, model):
    run = baize.run(script(call("repoGetRunnerRegistrationToken", **repository)))
    token = gitea.api("GET", "/repos/{owner}/{repo}/actions/runners/registration-token".format(**repository))
    assert baize.results(run)[0]["content"] == {"token": "[masked]"}
    assert token["token"] not in json.dumps([baize.events(run), [seen.json for seen in model.seen]])


def test_the_total_of_a_list_comes_along(baize, gitea):
    repository = gitea.repository()
    for _ in range(3):
        gitea.issue(repository)
    content = baize.results(baize.run(script(call("issueListIssues", **repository, limit=2))))[0]["content"]
    assert (len(content["data"]), content["_headers"]["X-Total-Count"]) == (2, "3")


def test_a_person_logs_in_and_is_themselves(baize, gitea):
    user = {"username": "lin", "email": "l@example.com", "password": PASSWORD, "must_change_password": False}
    gitea.api("POST", "/admin/users", user)
    lin, who = baize.user("lin", "caller"), script(call("userGetCurrent"))
    assert lin.results(lin.run(who))[0]["content"]["error"]["code"] == "login_required"
    token = {"name": "baize", "scopes": ["read:user"]}
    lin.put("/v0/accounts/gitea", {"username": "lin", "password": PASSWORD, "arguments": token})
    assert lin.results(lin.run(who))[0]["content"]["login"] == "lin"


@pytest.mark.parametrize(
    ("change", "ok", "words"),
    [
        ({}, True, "GET /user answered"),
        (
            {"auth": {"static": {"headers": {"Authorization": "token wrong"}}}},
            False,
            "refused the credentials",
        ),
        ({"base_url": "{url}/api/v2"}, False, "Check `base_url`"),
    ],
)
def test_check_tells_a_wrong_key_from_a_wrong_url(check, gitea, change, ok, words):
    settings = gitea.connector(**change)
    report = check(**settings | {"base_url": settings["base_url"].format(url=gitea.url)})
    assert report.ok is ok
    assert words in report.message
