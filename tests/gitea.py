"""A real Gitea on loopback. Import the fixture `gitea`; tests that use it skip unless `gitea` is on PATH."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest
import requests

from tests.stub import eventually, free_port

OWNER, PASSWORD = "ada", "correct-horse-9"
SETTINGS = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """`ada` is its admin, and `token` is hers."""

    def __init__(self, url, token):
        self.url, self.token, self._numbers = url, token, count(1)

    def api(self, method, path, body=None, **options):
        options.setdefault("auth", None)
        headers = {} if options["auth"] else {"Authorization": f"token {self.token}"}
        response = requests.request(
            method, f"{self.url}/api/v1{path}", json=body, headers=headers, timeout=60, **options
        )
        assert response.ok, response.text
        return response.json() if response.content else None

    def repository(self, **more):
        """The `owner` and `repo` of a new one."""
        name = f"repo{next(self._numbers)}"
        self.api("POST", "/user/repos", {"name": name, **more})
        return {"owner": OWNER, "repo": name}

    def issue(self, repository, title="The printer is offline"):
        """The `owner`, `repo` and `index` of a new one."""
        made = self.api("POST", "/repos/{owner}/{repo}/issues".format(**repository), {"title": title})
        return repository | {"index": made["number"]}

    def connector(self, **more):
        return {
            "id": "gitea",
            "type": "openapi",
            "spec": f"{self.url}/swagger.v1.json",
            "base_url": self.url,
            "auth": {"mode": "static", "static": {"headers": {"Authorization": f"token {self.token}"}}},
        } | more


@contextmanager
def running(folder):
    port, settings = free_port(), folder / "app.ini"
    settings.write_text(SETTINGS.format(folder=folder, port=port))
    command = ["gitea", "--config", str(settings), "--work-path", str(folder)]
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")  # Gitea refuses to be root.
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": user.pw_name}, "cwd": folder}
    if not os.getuid():
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        for path in (folder, settings):
            shutil.chown(path, user.pw_uid, user.pw_gid)

    def run(words):
        done = subprocess.run(
            [*command, *words.split()], **options, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("migrate")
    account = f"--username {OWNER} --password {PASSWORD} --email {OWNER}@example.com"
    run(f"admin user create --admin --must-change-password=false {account}")
    token = run(f"admin user generate-access-token --username {OWNER} --scopes all --raw").split()[-1]
    url = f"http://127.0.0.1:{port}"
    with (folder / "output").open("w") as output:
        process = subprocess.Popen([*command, "web"], **options, stdout=output, stderr=output)

    def is_up():
        assert process.poll() is None, (folder / "output").read_text()
        with suppress(requests.RequestException):
            return requests.get(f"{url}/api/v1/version", timeout=5).ok

    try:
        eventually(is_up, 90)
        yield Gitea(url, token)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def gitea():
    if not shutil.which("gitea"):
        pytest.skip("gitea is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, running(Path(folder)) as server:
        yield server
