"""An MCP server as a child process, which never outlives its worker.

The `mcp` package's own transport reads lines of any length, cannot say whether a message left,
and leaves the child running when the worker is killed.
"""

import logging
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import gevent
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from gevent.lock import Semaphore
from gevent.subprocess import DEVNULL, PIPE, Popen
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCRequest, jsonrpc_message_adapter

from baize import jsontext
from baize.connectors.mcp.bridge import blocking
from baize.connectors.mcp.transport import ATTEMPT, Attempt
from baize.outbound.http import MAX_BYTES, NotSent
from baize.tools.masking import Masker

log = logging.getLogger(__name__)

# It leads the child's process group and waits on a pipe that only the worker holds. However the worker
# ends, the kernel closes that pipe. The child then has a second to notice the end of its own input.
WATCHDOG = "trap '' TERM; read _; sleep 1; kill -s TERM -- -$$; sleep 2; kill -s KILL -- -$$"
LOG_LINE_BYTES = 65536
SHOWN_CHARACTERS = 500


class Child(ObjectReceiveStream[SessionMessage], ObjectSendStream[SessionMessage]):
    silent_loss = False

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path | None) -> None:
        self.name = Path(command[0]).name
        self.lost = False
        self.failure: str | None = None
        self._command, self._env, self._cwd = command, env, cwd
        self._masker = Masker(also=env.values())
        self._writing = Semaphore()
        self._last_words = ""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple["Child", "Child"]]:
        await blocking(self._start, interruptible=False)
        try:
            yield self, self
        finally:
            with anyio.CancelScope(shield=True):
                await blocking(self._stop, interruptible=False)

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        attempt = ATTEMPT.get(Attempt())
        try:
            # Half a line would spoil the next.
            await blocking(lambda: self._write(line), interruptible=False)
        except (OSError, ValueError):
            self.lost = True
            attempt.unsent |= isinstance(item.message, JSONRPCRequest)
            raise anyio.BrokenResourceError from None

    async def receive(self) -> SessionMessage:
        if message := await blocking(self._read):
            return message
        self.lost = True
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        self.lost = True

    def _start(self) -> None:
        options: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL, "process_group": 0}
        self._watchdog: Any = Popen(
            ["/bin/sh", "-c", WATCHDOG], env={"PATH": os.getenv("PATH", os.defpath)}, **options
        )
        options |= {"stdout": PIPE, "stderr": PIPE, "process_group": self._watchdog.pid, "cwd": self._cwd}
        try:
            self._process: Any = Popen(
                self._command, env=get_default_environment() | dict(self._env), **options
            )
        except (OSError, ValueError) as error:
            self._watchdog.kill()
            self._watchdog.communicate()
            problem = getattr(error, "strerror", error)
            raise NotSent(f"Could not start {self.name}: {problem}. Check mcp.command and mcp.cwd.") from None
        self._logger = gevent.spawn(self._log)

    def _stop(self) -> None:
        pipes = self._watchdog.stdin, self._process.stdin
        for pipe in pipes:
            with suppress(OSError, RuntimeError):  # A write may be stuck in it.
                pipe.close()
        gevent.wait([self._process], timeout=4)
        if self._watchdog.poll() is None:  # Whatever the child left behind goes with it.
            with suppress(OSError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._logger.kill()
        for pipe in (*pipes, self._process.stdout, self._process.stderr):
            with suppress(OSError, RuntimeError):
                pipe.close()

    def _write(self, line: bytes) -> None:
        with self._writing:
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _read(self) -> SessionMessage | None:
        while line := self._process.stdout.readline(MAX_BYTES + 1):
            if len(line) > MAX_BYTES:
                self.failure = f"{self.name} sent a message of over {MAX_BYTES:,} bytes, and was stopped."
                return None
            try:
                return SessionMessage(
                    jsonrpc_message_adapter.validate_python(jsontext.loads(line), by_name=False)
                )
            except ValueError:  # Many servers print a banner.
                self._note(line)
        self._logger.join(0.5)
        self.failure = f"{self.name} exited." + (
            f" Its last output: {self._last_words}" if self._last_words else ""
        )
        return None

    def _log(self) -> None:
        while line := self._process.stderr.readline(LOG_LINE_BYTES):
            self._note(line)

    def _note(self, line: bytes) -> None:
        if text := line[:LOG_LINE_BYTES].decode(errors="replace").strip():
            text = self._masker.mask(text)[:SHOWN_CHARACTERS]
            self._last_words = f"{self._last_words} {text}"[-SHOWN_CHARACTERS:].lstrip()
            log.warning("%s: %s", self.name, text)
