"""The files under docs/, with nothing changed but their paths and addresses."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests
import trustme
from playwright.sync_api import expect

from tests.harness import ROOT, Baize, Client, close_ticket, usual_config
from tests.stub import eventually, free_port


def recipe(name, changes):
    text = (ROOT / "docs" / name).read_text()
    for written, here in changes.items():
        assert written in text
        text = text.replace(written, str(here))
    return text


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"This test needs {name}."
    )


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, _model, _tickets):
    """The admin's client, through nginx."""
    nginx, folder, port, authority = (
        program("nginx"),
        tmp_path_factory.mktemp("nginx"),
        free_port(),
        trustme.CA(),
    )
    url, certificate = f"https://127.0.0.1:{port}/baize", authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
    certificate.private_key_pem.write_to_path(folder / "privkey.pem")
    with (
        Baize(folder, usual_config(_model, _tickets, public_url=url)) as baize,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("REQUESTS_CA_BUNDLE", str(folder / "ca.pem"))
        changes = {"http://127.0.0.1:8080": baize.url, "listen 443": f"listen 127.0.0.1:{port}"}
        site = recipe("nginx.conf", changes | {"/etc/ssl/example.com": folder, "/var/log/nginx": folder})
        scratch = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        main = "daemon off; master_process off; pid pid; events {} "
        main += f"http {{ access_log off; {scratch}\n{site} }}"
        (folder / "nginx.conf").write_text(main)
        with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                eventually(lambda: listens(port))
                client = Client(url, baize.token)
                client.baize = baize
                yield client
            finally:
                server.terminate()


def test_redirects_stay_on_the_public_address(proxied):
    for path in ("", "/", "/ui", "/ui/", "/ui/overview"):
        landed = requests.get(proxied.url + path, timeout=60)
        assert (landed.status_code, landed.url.partition("?")[0]) == (200, f"{proxied.url}/ui/sign-in")


def test_events_arrive_while_the_stream_is_open(proxied, id):
    run = proxied.start(close_ticket(id))
    with proxied.request("GET", f"/v0/runs/{run}/stream", stream=True, expect=200) as stream:
        lines = stream.iter_lines(chunk_size=None, decode_unicode=True)
        assert any("hitl.waiting" in line for line in lines)
        proxied.approve(run)
        assert "event: run.ended" in list(lines)


def test_a_large_upload_gets_through(proxied, tickets):
    body = {
        "type": "openapi",
        "spec": f"{tickets.url}/openapi.json",
        "base_url": tickets.url,
        "prefix": "large",
    }
    proxied.request("PUT", "/v0/connectors/large", data=json.dumps(body) + " " * 3_000_000, expect=200)


def test_a_person_signs_in_with_a_link_and_approves(proxied, visitor, tickets, id):
    run = proxied.run(close_ticket(id), "waiting_human")
    link = proxied.baize.cli("user", "link", "admin").stdout.strip()
    page, answers = visitor(proxied.url, ignore_https_errors=True), []
    page.on("response", lambda answer: answers.append((answer.url, answer.status)))
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url(f"{proxied.url}/ui/runs")
    (cookie,) = page.context.cookies()
    assert (cookie["path"], cookie["secure"]) == ("/baize/ui", True)

    for address in page.locator("#menu a").evaluate_all("links => links.map(link => link.href)"):
        html = page.request.get(address)
        assert (html.status, html.url.startswith(f"{proxied.url}/ui/")) == (200, True)
        assert '="/ui' not in html.text(), address
    page.goto(f"{proxied.url}/ui/runs/{run}")
    page.get_by_role("button", name="Approve", exact=True).click()
    eventually(lambda: tickets.writes(id))
    expect(page.locator("main")).to_contain_text("Succeeded")
    assert not [(url, status) for url, status in answers if status > 399 or not url.startswith(proxied.url)]
    log = (proxied.baize.folder / "baize.log").read_text()
    assert ("/baize/ui/sign-in" in log, link.rpartition("=")[2] in log) == (True, False)


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "baize.service"
    unit.write_text(recipe(unit.name, {"/opt/baize/bin": Path(sys.executable).parent}))
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
