"""The programs under measurement. CPU and memory are read from outside, the same way for each."""

import asyncio
import os
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from benchmark.client import Api, Client, Console
from benchmark.load import close_all, expect

ROOT = Path(__file__).resolve().parents[2]
BAIZE = Path(sys.executable).with_name("baize")
TOKEN = "benchmark-admin-token"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, command: Sequence[object], **options: Any) -> None:
        environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts"), "BAIZE_ADMIN_TOKEN": TOKEN}
        self.process = psutil.Popen([str(word) for word in command], env=environment, **options)

    @property
    def tree(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_ms(self, members: Sequence[psutil.Process] = ()) -> float:
        """User and system time of the whole tree, with that of children that have ended."""
        return sum(sum(member.cpu_times()[:4]) for member in members or self.tree) * 1000

    def memory_mb(self) -> float:
        return sum(member.memory_full_info().pss for member in self.tree) / 1e6

    async def settle(self) -> None:
        """Has it do the work that it put off, so that this is counted too."""

    async def answers(self, client: Client, path: str) -> None:
        give_up = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < give_up:
            with suppress(ConnectionError):
                await client.get(path)
                return
            await asyncio.sleep(0.01)
        raise RuntimeError(f"{' '.join(self.process.args)} did not start.")

    def stop(self) -> None:
        if self.process.poll() is None:
            members = self.tree
            self.process.terminate()
            for member in psutil.wait_procs(members, timeout=20)[1]:
                member.kill()


class World(Process):
    """The model and the services. It also hands out ticket numbers, so that each is closed once."""

    def __init__(self, model_delay_s: float) -> None:
        self.client = Client(free_port())
        self.url = f"http://127.0.0.1:{self.client.port}"
        self._last_ticket = 1000
        super().__init__([sys.executable, "-m", "benchmark.world", self.client.port, model_delay_s])

    def tickets(self, count: int) -> range:
        self._last_ticket += count
        return range(self._last_ticket - count, self._last_ticket)

    async def seen(self) -> dict[str, Any]:
        return await self.client.call("GET", "/_seen")

    async def expect_patches(self, tickets: range, times: int = 1) -> None:
        patches = (await self.seen())["patches"]
        expect({patches.get(str(ticket), 0) for ticket in tickets}, {times}, "PATCH requests for each ticket")

    def stop(self) -> None:
        self.client.close()
        super().stop()


class Baize(Process):
    """`baize serve`, with the defaults for all that `settings` leaves out."""

    def __init__(self, folder: Path, settings: dict[str, Any], **options: Any) -> None:
        port = free_port()
        self.folder, self.database = folder, folder / "data" / "baize.db"
        self.api, self.console = Api(port, {"Authorization": f"Bearer {TOKEN}"}), Console(port)
        folder.mkdir(exist_ok=True)
        (folder / "baize.yaml").write_text(yaml.safe_dump(settings | {"listen": f"127.0.0.1:{port}"}))
        self.log = folder / "log.txt"
        with self.log.open("w") as log:
            super().__init__([BAIZE, "serve"], cwd=folder, stdout=log, stderr=log, **options)

    async def close_tickets(self, tickets: range) -> None:
        await close_all(self.api.close_ticket, tickets)

    async def settle(self) -> None:
        """Waits for the sums behind the metrics and the overview, which follow the event log."""
        async with asyncio.timeout(120):
            while self.value("SELECT (SELECT max(id) FROM events) > event FROM tallied"):
                await asyncio.sleep(0.05)

    async def command(self, *words: object) -> bytes:
        """What `baize WORDS` prints, run beside the service."""
        done = await asyncio.to_thread(
            subprocess.run, [BAIZE, *map(str, words)], cwd=self.folder, capture_output=True
        )
        expect(done.returncode, 0, f"The status of `baize {words[0]}`, which said {done.stderr[-500:]!r}")
        return done.stdout

    def value(self, sql: str) -> Any:
        with closing(sqlite3.connect(self.database)) as db:
            return db.execute(sql).fetchone()[0]

    def stop(self) -> None:
        self.api.close()
        self.console.close()
        super().stop()
        _, found, trace = self.log.read_text().partition("Traceback")
        if found:
            raise RuntimeError(f"Baize logged an error: {trace[:3000]}")


class Peer(Process):
    """Is sent a line for each piece of work, and answers with a line when that is done."""

    def __init__(self, python: Path, module: str, *arguments: object) -> None:
        command = [python, "-m", f"benchmark.peers.{module}", *arguments]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    async def ask(self, line: str) -> str:
        print(line, file=self.process.stdin, flush=True)
        if not (answer := await asyncio.to_thread(self.process.stdout.readline)):
            raise RuntimeError(f"{self.process.args[2]} failed.")
        return answer.strip()

    async def close_tickets(self, tickets: range) -> None:
        expect(await self.ask(f"{tickets.start} {tickets.stop}"), "done", "The peer's answer")
