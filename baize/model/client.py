"""One turn of a chat model."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from time import sleep
from typing import TYPE_CHECKING, Any

from baize import jsontext
from baize.jsontext import Json
from baize.model.failures import (
    ContextOverflow,
    Interrupted,
    ModelError,
    UsageRefused,
    not_a_completion,
    refusal,
)
from baize.model.reply import AskedCall, Reply, Usage, read_reply, split_content
from baize.model.settings import ModelSettings
from baize.model.stream import Draft, events
from baize.outbound.http import Http, Unreachable

if TYPE_CHECKING:
    from baize.model.sdk import Provider

__all__ = ["MAX_TOOLS", "AskedCall", "ContextOverflow", "Model", "ModelError", "Reply", "Usage"]

MAX_TOOLS = 128
RETRIES = 3
PAUSES_S = (0.5, 1.0)  # Before asking again for a reply that broke off.
CHECK_TIMEOUT_S = 30.0
TOOL_FIELDS = ("tool_choice", "parallel_tool_calls")  # Providers refuse these without tools.

STREAM = re.compile(rb"[a-z]*:|[a-z]{1,5}$")  # A field's name, which the first piece may cut short.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError)  # From JSON of the wrong shape.

OnText = Callable[[str], None]


class Model:
    """Safe to share between greenlets and threads."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._http = Http(settings.tls)
        fields: Json = {"model": settings.name}
        if settings.stream:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        self._fields = {
            key: value for key, value in (fields | settings.extra_body).items() if value is not None
        }

    def complete(
        self, messages: Sequence[Json], tools: Sequence[bytes] = (), on_text: OnText | None = None
    ) -> Reply:
        """`tools` are JSON definitions. `on_text` gets all the text so far; a retry starts it over."""
        for pause_s in PAUSES_S:
            try:
                return self._ask(self._provider, messages, tools, on_text)
            except Interrupted:
                sleep(pause_s)
        return self._ask(self._provider, messages, tools, on_text)

    def check(self) -> None:
        """One real request, with no retry. Raises ModelError."""
        from baize.model.sdk import Provider

        timeout_s = min(self.settings.timeout_s, CHECK_TIMEOUT_S)
        provider = Provider(self._http, self.settings.model_copy(update={"timeout_s": timeout_s}), retries=0)
        self._ask(provider, [{"role": "user", "content": "Reply with just: ok"}], (), None)

    def close(self) -> None:
        self._http.close()

    @cached_property
    def _provider(self) -> "Provider":
        from baize.model.sdk import Provider  # Importing openai takes 0.6 s and 50 MiB.

        return Provider(self._http, self.settings, RETRIES)

    def _body(self, messages: Sequence[Json], tools: Sequence[bytes]) -> bytes:
        if len(tools) > MAX_TOOLS:
            raise ModelError(f"A request can offer at most {MAX_TOOLS} tools, and this one has {len(tools)}.")
        fields = self._fields | {"messages": list(messages)}
        if tools:
            return b'%b,"tools":[%b]}' % (jsontext.encode(fields)[:-1], b",".join(tools))
        return jsontext.encode({key: value for key, value in fields.items() if key not in TOOL_FIELDS})

    def _ask(
        self, provider: "Provider", messages: Sequence[Json], tools: Sequence[bytes], on_text: OnText | None
    ) -> Reply:
        try:
            try:
                answer = provider.ask(self._body(messages, tools))
            except UsageRefused:
                self._fields.pop("stream_options", None)
                answer = provider.ask(self._body(messages, tools))
            with closing(answer):
                pieces = iter(answer)
                # Gateways stream or not whatever was asked, and under any Content-Type: the body tells.
                first = next((piece for piece in pieces if piece.strip()), b"").lstrip(b"\xef\xbb\xbf \r\n")
                if not STREAM.match(first):
                    return self._read_whole(first + b"".join(pieces))
                reply = self._read_stream(chain([first], pieces), on_text)
                answer.finish()
                return reply
        except Unreachable as error:
            raise Interrupted(f"The model {self.settings.name!r} did not finish its reply. {error}") from None

    def _read_whole(self, body: bytes) -> Reply:
        if not body:
            raise self._unfinished()
        try:
            completion = self._parse(body)
            choice = completion["choices"][0]
            return read_reply(choice["message"], choice.get("finish_reason"), completion.get("usage"))
        except MALFORMED:
            raise not_a_completion(self.settings, body[:100].decode(errors="replace")) from None

    def _read_stream(self, pieces: Iterator[bytes], on_text: OnText | None) -> Reply:
        draft, shown, done = Draft(), "", False
        for data in events(pieces):
            if data == b"[DONE]":
                done = True
                break
            if data:
                try:
                    draft.add(self._parse(data))
                except MALFORMED:
                    raise self._unfinished() from None
                if on_text and (text := split_content(draft.message.get("content"))[1]) != shown:
                    on_text(shown := text)
        if draft.finish_reason == "error" or not (draft.finish_reason or (done and draft.message)):
            raise self._unfinished()
        try:
            return read_reply(draft.message, draft.finish_reason, draft.usage)
        except MALFORMED:
            raise self._unfinished() from None

    def _parse(self, data: bytes) -> Any:
        value = jsontext.loads(data)
        if value.get("error") or value.get("object") == "error":
            raise refusal(self.settings, 200, jsontext.dumps(value))
        return value

    def _unfinished(self) -> Interrupted:
        return Interrupted(f"The model {self.settings.name!r} ended its reply early. Try again later.")
