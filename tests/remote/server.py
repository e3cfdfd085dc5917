"""An MCP server that misbehaves on request. Run it for stdio; `Web` serves the same over HTTP.

Its folder holds `tools.json`, which it lists two to a page, and `seen`, a line for each message.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path


def tool(name, read=False, **more):
    annotations = {"annotations": {"readOnlyHint": True}} if read else {}
    schema = {"type": "object", "additionalProperties": True}
    return {"name": name, "description": f"Does {name}.", "inputSchema": schema, **annotations, **more}


class Brain:
    """A call's arguments say what to do: answer with `result` or `error`, `hang`, or `crash`."""

    def __init__(self, folder, tools=None):
        self.folder = Path(folder)
        if tools is not None:
            self.offer(tools)
            (self.folder / "seen").touch()

    def offer(self, tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))

    def seen(self, method):
        messages = map(json.loads, (self.folder / "seen").read_text().split("\n")[:-1])
        return [message for message in messages if message.get("method") == method]

    def calls(self, mark):
        found = [message["params"] for message in self.seen("tools/call")]
        return [params for params in found if params["arguments"].get("mark") == mark]

    def answer(self, message):
        """The messages to send back."""
        with (self.folder / "seen").open("a") as seen:
            seen.write(json.dumps(message) + "\n")
        method, params = message.get("method"), message.get("params", {})
        arguments = params.get("arguments", {})
        if "id" not in message or arguments.get("hang"):
            return []
        if method == "initialize":
            info = {"name": "test", "version": "1"}
            able = {"tools": {"listChanged": True}}
            body = {"result": {"protocolVersion": "2025-06-18", "capabilities": able, "serverInfo": info}}
        elif method == "tools/list":
            tools, start = json.loads((self.folder / "tools.json").read_text()), int(params.get("cursor", 0))
            more = {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
            body = {"result": {"tools": tools[start : start + 2], **more}}
        elif method == "tools/call":
            text = "x" * arguments["size"] if "size" in arguments else json.dumps({"pid": os.getpid()})
            result = arguments.get("result", {"content": [{"type": "text", "text": text}]})
            body = {"error": arguments["error"]} if "error" in arguments else {"result": result}
        elif method == "ping":
            body = {"result": {}}
        else:
            body = {"error": {"code": -32601, "message": "No such method"}}
        news = [{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}]
        return (news if arguments.get("notify") else []) + [{"jsonrpc": "2.0", "id": message["id"], **body}]


def main(folder, *flags):
    brain, printing, called = Brain(folder), threading.Lock(), threading.Event()
    if "--stubborn" in flags:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sleep", "120"])
    print("A banner, where only messages belong.", flush=True)
    print(f"Starting with {os.getenv('SERVICE_KEY')}", file=sys.stderr, flush=True)

    def serve(message):
        arguments = message.get("params", {}).get("arguments", {})
        answers = brain.answer(message)
        if message.get("method") == "tools/call":
            called.set()
        while "until" in arguments and not (brain.folder / arguments["until"]).exists():
            time.sleep(0.02)
        if arguments.get("crash"):
            os._exit(1)
        with printing:
            sys.stdout.writelines(json.dumps(answer) + "\n" for answer in answers)
            sys.stdout.flush()

    if "--broken" not in flags:
        for line in sys.stdin:
            threading.Thread(target=serve, args=(json.loads(line),), daemon=True).start()
    if "--stubborn" in flags:
        time.sleep(120 if called.is_set() else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
