"""The tutorial's own commands, in one shell, against a real Gitea."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.gitea import OWNER, PASSWORD, gitea  # noqa: F401
from tests.harness import ROOT, Model, call
from tests.stub import eventually, free_port

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
COMMENT = "Which printer is it?"


class Triager(Model):
    """Like a real model, it calls only what it was offered, and searches for the rest."""

    def usual(self, seen):
        messages = seen.json["messages"]
        offered = {tool["function"]["name"] for tool in seen.json.get("tools", ())}
        called = {one["function"]["name"] for message in messages for one in message.get("tool_calls", ())}
        named = re.search(
            r"(\w+)/(\w+)#(\d+)", "".join(m["content"] for m in messages if m["role"] == "user")
        )
        if not named:
            return self.say("Hello.")
        issue = {"owner": named[1], "repo": named[2], "index": int(named[3])}
        for name, more, words in (
            ("issueGetIssue", {}, "read an issue"),
            ("issueCreateComment", {"body": COMMENT}, "comment on an issue"),
        ):
            if name not in called:
                return self.say(
                    call(name, **issue, **more) if name in offered else call("search_tools", query=words)
                )
        return self.say("I asked which printer it is.")


@contextmanager
def terminal(folder):
    """Gives a function that types commands, and returns all that the shell has printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("BAIZE_")}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "HOME": str(folder)}  # The install step.
    screen = folder / "screen"
    with screen.open("w") as output:
        options = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "start_new_session": True}
        shell = subprocess.Popen(["bash", "-eu"], cwd=folder, env=env, text=True, **options)

    def shown():
        assert shell.poll() is None, screen.read_text()
        return screen.read_text()

    def enter(commands=""):
        before = shown().count("[ready]")
        print(commands, "echo '[ready]'", sep="\n", file=shell.stdin, flush=True)
        eventually(lambda: shown().count("[ready]") > before, 120)
        return shown()

    with shell:
        try:
            yield enter
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)


def test_the_tutorial_ends_in_an_approved_comment(gitea, visitor, tmp_path):  # noqa: F811
    gitea.api("POST", "/user/repos", {"name": "tickets"})
    scopes = {"name": "baize", "scopes": ["write:issue", "write:repository", "read:user"]}
    token = gitea.api("POST", f"/users/{OWNER}/tokens", scopes, auth=(OWNER, PASSWORD))["sha1"]
    listen, comments = f"127.0.0.1:{free_port()}", f"/repos/{OWNER}/tickets/issues/1/comments"
    with Triager() as model, terminal(tmp_path) as enter:
        text = PAGE
        for theirs, ours in {
            "http://127.0.0.1:3000": gitea.url,
            "127.0.0.1:8080": listen,
            "https://api.openai.com/v1": model.url,
            "your-token": token,
        }.items():
            assert theirs in PAGE
            text = text.replace(theirs, ours)
        names, _install, describe, serve, connect, open_issue = re.findall(
            r"```sh\n(.*?)```", text, re.DOTALL
        )

        (promised,) = re.findall(r"```text\n(.*?)```", text, re.DOTALL)
        assert re.sub(r"\d+", "N", promised) in re.sub(r"\d+", "N", enter(names + describe))
        assert (tmp_path / "sidecar" / ".env").stat().st_mode & 0o777 == 0o600
        enter(serve)
        link = eventually(lambda: re.search(r"http\S+token=\S+", enter()), 90)[0]
        page = visitor(f"http://{listen}")
        page.goto(link)
        page.get_by_role("button", name="Sign in").click()
        enter(connect + open_issue)

        page.get_by_role("link", name="Approvals").click()
        page.get_by_role("link", name="The printer is offline").click()
        expect(page.get_by_text(COMMENT).first).to_be_visible()
        assert gitea.api("GET", comments) == []
        page.get_by_role("button", name="Approve").first.click()
        assert [one["body"] for one in eventually(lambda: gitea.api("GET", comments))] == [COMMENT]

        def api(path):
            key = re.findall(r"bz_\S+", enter("baize user token admin"))[-1]
            return page.request.get(path, headers={"Authorization": f"Bearer {key}"}).json()

        assert not [tool for tool in api("/v0/tools")["tools"] if re.search("/admin/|token", tool["path"])]
        # Gitea reports the agent's own comment too.
        eventually(lambda: "issue_comment" in json.dumps(api("/v0/inbox/gitea/deliveries?outcome=filtered")))
        assert len(api("/v0/runs")["items"]) == 1
