"""Times `baize eval replay` on 200 cases of four turns, against a model that takes 1 s a turn."""

import json
import logging
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from werkzeug.serving import make_server

from baize.demo import model

CASES = 200


def package(number: int) -> dict[str, object]:
    ticket = {"id": number, "title": "The printer is offline", "status": "open"}
    steps = [
        ("list_tickets", {}, {"tickets": [ticket]}),
        ("get_ticket", {"id": number}, ticket),
        ("update_ticket_status", {"id": number, "status": "closed"}, ticket | {"status": "closed"}),
    ]
    messages: list[object] = [{"role": "user", "content": f"Close ticket {number}"}]
    for name, arguments, result in steps:
        call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": json.dumps(result)})
    case = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": ["update_ticket_status"]}
    return {"case": case, "messages": [*messages, {"role": "assistant", "content": "Closed."}]}


def main() -> int:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, model.create_app(pause_s=1), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {"base_url": f"http://127.0.0.1:{server.port}/v1", "name": model.NAME}
    with TemporaryDirectory() as folder:
        Path(folder, "baize.yaml").write_text(json.dumps({"model": settings, "agents": [{"id": "agent"}]}))
        Path(folder, "cases.json").write_text(json.dumps([package(n + 1) for n in range(CASES)]))
        command = [sys.executable, "-m", "baize", "eval", "replay", "cases.json", "--config", "baize.yaml"]
        started = time.monotonic()
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    print(f"{time.monotonic() - started:.1f} s:", *done.stdout.splitlines()[-1:])
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
