"""The openai package on our own connections. It decides what to retry, and how long to wait first."""

from collections.abc import Iterator
from typing import Any, cast

import httpx2
import openai
from openai._models import FinalRequestOptions

from baize.model.failures import ModelError, place, refusal
from baize.model.settings import ENDPOINT, ModelSettings
from baize.outbound.exchange import Exchange
from baize.outbound.http import Http, Request, Unreachable

MAX_REPLY_BYTES = 64_000_000
SILENCES_PER_REPLY = 10  # Keep-alive comments are not silence, and must not hold a run for ever.


class Body(httpx2.SyncByteStream):
    def __init__(self, exchange: Exchange, settings: ModelSettings) -> None:
        self._exchange = exchange
        self._settings = settings

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for piece in self._exchange:
            size += len(piece)
            if size > MAX_REPLY_BYTES:
                limit = f"{MAX_REPLY_BYTES // 1_000_000} MB"
                raise ModelError(f"The reply from {place(self._settings)} is over the limit of {limit}.")
            yield piece

    def finish(self) -> None:
        self._exchange.finish()

    def close(self) -> None:
        self._exchange.close()


class Wire(httpx2.Client):
    """Takes only the body from the SDK, whose headers would carry OPENAI_* variables to any provider."""

    def __init__(self, http: Http, settings: ModelSettings) -> None:
        super().__init__(transport=httpx2.BaseTransport(), trust_env=False)
        self._http = http
        self._settings = settings
        self._url = settings.url
        self._request_headers = settings.request_headers

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        silence_s = self._settings.timeout_s
        try:
            exchange = self._http.open(
                Request("POST", self._url, self._request_headers, request.read()),
                timeout_s=silence_s * SILENCES_PER_REPLY,
                silence_s=silence_s,
            )
        except Unreachable as error:
            raise httpx2.NetworkError(str(error)) from None
        # The SDK reads headers only to plan a retry. The body arrives decompressed.
        headers = (
            []
            if exchange.status == 200
            else [pair for pair in exchange.headers.items() if _on_retries(*pair)]
        )
        body = Body(exchange, self._settings)
        return httpx2.Response(exchange.status, headers=headers, stream=body, request=request)


def _on_retries(name: str, value: str) -> bool:
    return "retry" in name.lower() and value.isascii()


class Provider(openai.OpenAI):
    def __init__(self, http: Http, settings: ModelSettings, retries: int) -> None:
        wire = Wire(http, settings)
        super().__init__(api_key="unused", base_url=place(settings), max_retries=retries, http_client=wire)
        self._settings = settings
        # Without a key, the SDK would make one for each call. Wire sends neither.
        self._options = FinalRequestOptions.construct(method="post", url=ENDPOINT, idempotency_key="unused")

    def ask(self, body: bytes) -> Body:
        """The body of a 2xx answer, which the caller reads and closes."""
        try:
            response = self.request(httpx2.Response, self._options.model_copy(update={"content": body}))
        except openai.APIStatusError as error:
            raise refusal(self._settings, error.status_code, error.response.text) from None
        except openai.APIConnectionError as error:
            raise ModelError(
                f"The model {self._settings.name!r} cannot be reached. {error.__cause__} "
                "Check base_url and timeout_s, and that the server is running."
            ) from None
        return cast(Body, response.stream)

    def _build_request(self, options: FinalRequestOptions, **_: Any) -> httpx2.Request:
        """Only for speed: merging the URL and headers that Wire ignores is a third of a call's CPU."""
        return httpx2.Request("POST", self.base_url, stream=httpx2.ByteStream(cast(bytes, options.content)))
