"""The one way out. It keeps no cookies, reads no netrc, and sends a URL exactly as given."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from string import punctuation
from time import monotonic
from urllib.parse import quote, urljoin
from urllib.request import getproxies

from urllib3.util import parse_url

from baize.outbound.exchange import Exchange
from baize.outbound.failures import Lost, NotSent, Unreachable
from baize.outbound.pool import Origin, Pool, tls_context
from baize.outbound.request import Request
from baize.outbound.tls import Tls

__all__ = ["MAX_BYTES", "Http", "Lost", "NotSent", "Request", "Response", "Tls", "Unreachable"]

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
REDIRECTS = frozenset({301, 302, 303, 307, 308})
URL = re.compile(r"(https?://[^/?#\\]+)([/?][^#]*)?(?:#.*)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    """Names are looked up in any letter case."""
    body: bytes
    truncated: bool = False


class Http:
    """Safe to share between greenlets and threads."""

    def __init__(self, tls: Tls | None = None) -> None:
        self._proxies = getproxies()
        self._context = cache(partial(tls_context, tls or Tls()))  # Loading authorities is slow.
        self._pools: dict[str, Pool] = {}

    def send(
        self, request: Request, *, timeout_s: float, write: bool = False, max_bytes: int = MAX_BYTES
    ) -> Response:
        """Any status is an answer, as is a redirect that is not followed. Raises NotSent or Lost."""
        deadline = monotonic() + timeout_s
        response = self._fetch(request, timeout_s, write, max_bytes)
        for _ in range(MAX_REDIRECTS):
            if write or not (onward := _redirected(request, response)):
                break
            request = onward
            try:
                response = self._fetch(request, deadline - monotonic(), write, max_bytes)
            except NotSent as error:  # The request that was redirected did arrive.
                raise Lost(str(error)) from None
        return response

    def open(
        self, request: Request, *, timeout_s: float, write: bool = False, silence_s: float = math.inf
    ) -> Exchange:
        """For an answer that is read as it arrives, with at most `silence_s` between its pieces."""
        deadline = monotonic() + timeout_s
        match = URL.fullmatch(request.url)
        if not match:
            raise NotSent("Nothing was sent: the URL must start with http:// or https:// and a host.")
        pool = self._pools.get(match[1]) or self._new_pool(match[1])
        target = match[2] or "/"
        if target.startswith("?"):
            target = f"/{target}"
        return Exchange(pool, pool.target_prefix + target, request, deadline, silence_s, write)

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def _new_pool(self, authority: str) -> Pool:
        try:
            pool = Pool(parse_url(authority), self._proxies, self._context)
        except ValueError:
            raise NotSent("Nothing was sent: the URL's host or port is not valid.") from None
        return self._pools.setdefault(authority, pool)

    def _fetch(self, request: Request, timeout_s: float, write: bool, max_bytes: int) -> Response:
        body = bytearray()
        with self.open(request, timeout_s=timeout_s, write=write) as exchange:
            for piece in exchange:
                body += piece
                if len(body) > max_bytes:
                    return Response(exchange.status, exchange.headers, bytes(body[:max_bytes]), True)
            return Response(exchange.status, exchange.headers, bytes(body))


def _redirected(request: Request, response: Response) -> Request | None:
    """The request to make next. Its headers hold credentials, so it stays within the origin."""
    if response.status not in REDIRECTS or not (location := response.headers.get("Location")):
        return None
    try:
        url = urljoin(request.url, quote(location, safe=punctuation, encoding="latin-1"))
        if Origin.of(parse_url(url)) != Origin.of(parse_url(request.url)):
            return None
    except ValueError:
        return None
    if response.status == 303 and request.method != "HEAD":
        return replace(request, method="GET", url=url, body=None)
    return replace(request, url=url)
