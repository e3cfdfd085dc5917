"""An HTTP/1.1 client that is light enough to share two cores with the server that it loads."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import urlencode

from benchmark.load import expect

IDLE_S = 2  # Well within the server's keep-alive, so that it never closes a connection as it is reused.


class Refused(Exception):
    pass


class Client:
    def __init__(self, port: int, headers: Mapping[str, str] = {}) -> None:
        self.port = port
        self.headers = {"Host": f"127.0.0.1:{port}", "Content-Type": "application/json", **headers}
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def pieces(
        self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] = {}
    ) -> AsyncIterator[bytes]:
        """The answer as it arrives. Raises Refused for 4xx and 5xx."""
        reader, writer = await self._connection()
        fields = {**self.headers, **headers, "Content-Length": len(body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        writer.write(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + body)
        try:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            answered = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            content = await reader.readexactly(int(answered.get("content-length", 0)))
            if int(first.split()[1]) >= 400:
                raise Refused(f"{method} {path}: {first} {content[:300]!r}")
            if "Cookie" not in self.headers and "set-cookie" in answered:
                self.headers["Cookie"] = answered["set-cookie"].partition(";")[0]
            yield content
            if answered.get("transfer-encoding") == "chunked":
                while size := int(await reader.readline(), 16):
                    yield (await reader.readexactly(size + 2))[:-2]
                await reader.readline()
        except BaseException:
            writer.close()
            raise
        if answered.get("connection") == "close":
            writer.close()
        else:
            self._idle.append((reader, writer, time.monotonic()))

    async def send(self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] = {}) -> bytes:
        return b"".join([piece async for piece in self.pieces(method, path, body, headers)])

    async def get(self, path: str) -> bytes:
        return await self.send("GET", path)

    async def call(self, method: str, path: str, body: object = None) -> Any:
        answer = await self.send(method, path, b"" if body is None else json.dumps(body).encode())
        return json.loads(answer) if answer else None

    async def upload(self, path: str, field: str, name: str, content: bytes) -> bytes:
        part = f'--edge\r\nContent-Disposition: form-data; name="{field}"; filename="{name}"\r\n\r\n'
        form = {"Content-Type": "multipart/form-data; boundary=edge"}
        return await self.send("POST", path, part.encode() + content + b"\r\n--edge--\r\n", form)

    def close(self) -> None:
        while self._idle:
            writer = self._idle.pop()[1]
            writer.write_eof()  # At once, or a server that is stopping would wait for the connection.
            writer.close()

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._idle and time.monotonic() - self._idle[-1][2] < IDLE_S:
            return self._idle.pop()[:2]
        self.close()
        return await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)


class Api(Client):
    async def start(self, input: str, agent_id: str = "agent", **more: str) -> str:
        return (await self.call("POST", "/v0/runs", {"agent_id": agent_id, "input": input, **more}))["run_id"]

    async def settled(self, run: str) -> dict[str, Any]:
        """The run once it waits or has ended."""
        return await self.call("GET", f"/v0/runs/{run}?wait=100")

    async def follow(self, run: str) -> str:
        """Reads the run's event stream to its end, approving what it asks. Gives the reply."""
        rest, reply = b"", ""
        async for piece in self.pieces("GET", f"/v0/runs/{run}/stream"):
            *lines, rest = (rest + piece).split(b"\n")
            for event in (json.loads(line[5:]) for line in lines if line.startswith(b"data:")):
                if event.get("type") == "hitl.waiting":
                    await self.call("POST", f"/v0/runs/{run}/resume", {"decision": "approve"})
                elif event.get("type") == "llm.message":
                    reply = event["data"]["content"]
                elif event.get("type") == "tool.result" and event["data"]["is_error"]:
                    raise RuntimeError(f"A call failed: {event['data']}")
        return reply

    async def pause(self, ticket: int) -> None:
        run = await self.settled(await self.start(f"close ticket {ticket}"))
        expect(run["status"], "waiting_human", "The run's status")

    async def close_ticket(self, ticket: int) -> str:
        return await self.follow(await self.start(f"close ticket {ticket}"))


class Console(Client):
    async def sign_in(self, token: str) -> None:
        await self.submit("/ui/sign-in", token=token)
        page = (await self.get("/ui/runs")).decode()
        self.headers["X-CSRF-Token"] = re.search(r'name="csrf" value="(\w+)"', page)[1]

    async def submit(self, path: str, **fields: object) -> bytes:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return await self.send("POST", path, urlencode(fields).encode(), form)
