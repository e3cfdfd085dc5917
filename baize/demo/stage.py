"""Runs the demo: the sample servers in this process, and an ordinary `baize serve` beside them."""

import logging
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import requests
import yaml
from dotenv import dotenv_values, set_key
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from baize import config, jsontext
from baize.access.users import Users
from baize.demo import model as scripted
from baize.demo import tickets
from baize.demo.seed import seed
from baize.jsontext import Json
from baize.store.database import Store
from baize.store.migrations import require_sqlite
from baize.web.listen import require_free

AGENT = "ticket-agent"
ALERT = "Disk usage on db-1 is at 96%"
UNRELIABLE = 6
BLIND, DOUBTFUL = "Close ticket 2 without reading it first", f"Close ticket {UNRELIABLE}"
LABEL = f"{scripted.LABEL} To see the read-before-write guard, start a run with “{BLIND}”."
SYSTEM = "You look after the ticket queue. Find the ticket that an alert is about, and keep its status true."
SIGN = "import hmac,sys; print(hmac.digest(*map(str.encode, sys.argv[1:]), 'sha256').hex())"


def run(folder: Path, listen: str, model: Json | None) -> int:
    require_free(listen)  # First, or a second demo would take the running one for its own server.
    require_sqlite()
    first = not (folder / "tickets.db").exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    samples, file = _serve_samples(folder), folder / "baize.yaml"
    file.write_text(yaml.safe_dump(_settings(folder, listen, samples, model), sort_keys=False))
    settings = config.load(file)
    server = subprocess.Popen(
        [sys.executable, "-m", "baize", "serve", "--config", file], stdout=subprocess.DEVNULL
    )
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: server.terminate())
    try:
        if _is_up(server, settings.public_url):
            if first and not model:
                print("Making a few runs, good and bad, for the Evaluation pages.", flush=True)
                seed(settings.public_url, settings.environment["BAIZE_ADMIN_TOKEN"])
            print(_welcome(settings, samples), flush=True)
        return server.wait()
    finally:
        server.terminate()


def _serve_samples(folder: Path) -> str:
    """On the same port as last time where possible, so that a request that waits for approval stays right."""
    try:
        listener = socket.create_server(("127.0.0.1", int(_remembered(folder, "DEMO_PORT", "0"))))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    set_key(folder / ".env", "DEMO_PORT", str(port))
    service = tickets.create_app(folder / "tickets.db", unreliable=UNRELIABLE)
    both = DispatcherMiddleware(service, {"/model": scripted.create_app()})
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with listener:
        server = make_server(host, port, both, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{host}:{port}"


def _remembered(folder: Path, name: str, first: str) -> str:
    if not (value := dotenv_values(folder / ".env").get(name)):
        set_key(folder / ".env", name, value := first)
    return value


def _settings(folder: Path, listen: str, samples: str, model: Json | None) -> Json:
    for secret in ("BAIZE_ADMIN_TOKEN", "BAIZE_INBOX_SECRET"):
        _remembered(folder, secret, secrets.token_hex(16))
    if model and "BAIZE_API_KEY" in os.environ:
        model = model | {"api_key": "${BAIZE_API_KEY}"}
    connector = {"id": "tickets", "type": "openapi", "spec": f"{samples}/openapi.json", "base_url": samples}
    auth = {"mode": "static", "static": {"headers": {"Authorization": f"Bearer {tickets.TOKEN}"}}}
    return {
        "listen": listen,
        "log_level": "warning",
        "model": model or {"base_url": f"{samples}/model/v1", "name": scripted.NAME, "label": LABEL},
        "agents": [{"id": AGENT, "system": SYSTEM}],
        "connectors": [connector | {"auth": auth}],
        "inbox": [{"id": "alerts", "agent_id": AGENT, "scheme": "baize", "secret": "${BAIZE_INBOX_SECRET}"}],
    }


def _is_up(server: "subprocess.Popen[bytes]", url: str) -> bool:
    while server.poll() is None:
        time.sleep(0.1)
        with suppress(requests.RequestException):
            if requests.get(f"{url}/healthz", timeout=5).ok:
                return server.poll() is None
    return False


def _welcome(settings: config.Config, samples: str) -> str:
    with closing(Store(settings.database)) as store:
        link = Users(store, settings.public_url).link("admin", "demo")
    secret = settings.environment["BAIZE_INBOX_SECRET"]
    signature = f'$({shlex.quote(sys.executable)} -c "{SIGN}" {shlex.quote(secret)} "$TS.$BODY")'
    curl = (
        f"TS=$(date +%s); BODY={shlex.quote(jsontext.dumps({'input': ALERT}))}; "
        f"curl -sS {settings.public_url}/v0/inbox/alerts -H 'Content-Type: application/json' "
        f'-H "X-Baize-Inbox-Timestamp: $TS" -H "X-Baize-Inbox-Signature: v1={signature}" -d "$BODY"'
    )
    return f"""
Baize is running, with a sample ticket service at {samples}.

1. Sign in to the console. The link works once; a restart prints another.

   {link}

2. Raise a signed alert from another terminal, and watch the console.

   {curl}

   The run stops at a card that shows the ticket's status now and after the change. You decide.

3. Under Runs, New run, try these.

   {BLIND}   The guard refuses the write until the agent has read.
   {DOUBTFUL:{len(BLIND)}}   Its answer gets lost, so you settle a write in doubt.

The configuration, the API token (in .env) and the data are in {settings.folder}.
Ctrl-C stops the demo.
"""
