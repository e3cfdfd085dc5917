"""The connections to one origin.

urllib3's own pools rewrite URLs, hide whether a request left, and do not know how long a
connection has idled. The write guarantee depends on all three.
"""

import os
import ssl
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from select import POLLIN
from time import monotonic
from typing import NamedTuple
from urllib.parse import unquote

import certifi
from gevent.monkey import get_original
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, make_headers, parse_url

from baize.outbound.failures import NotSent
from baize.outbound.tls import Tls

MAX_IDLE = 512
MAX_IDLE_S = 60.0
DEFAULT_HEADERS = {"User-Agent": "baize", "Accept-Encoding": "gzip, deflate"}
PORTS = {"http": 80, "https": 443}

# A poll that does not wait need not pass through gevent's hub.
_poll = get_original("select", "poll")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: Url) -> "Origin":
        if url.scheme not in PORTS or not url.host:
            raise LocationParseError("")
        return cls(url.scheme, url.host, url.port or PORTS[url.scheme])

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def authority(self) -> str:
        return self.host if self.port == PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            address = ip_address(self.host.strip("[]"))
        except ValueError:
            return self.host.rstrip(".").rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified


def tls_context(tls: Tls) -> ssl.SSLContext:
    authority = tls.ca_file or os.environ.get("REQUESTS_CA_BUNDLE")
    loading = authority
    try:
        context = ssl.create_default_context(cafile=authority)
        if not authority:
            context.load_verify_locations(certifi.where())
        if tls.cert_file:
            loading = f"{tls.cert_file} with {tls.key_file or 'the key in it'}"
            # Without a password, OpenSSL would wait at the terminal for that of an encrypted key.
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        problem = "it must be unencrypted PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise NotSent(f"Could not load {loading} for TLS: {problem}.") from None
    return context


def _basic(url: Url) -> str:
    return make_headers(basic_auth=unquote(url.auth or "", "latin-1"))["authorization"]


class Pool:
    def __init__(self, url: Url, proxies: Mapping[str, str], context: Callable[[], ssl.SSLContext]) -> None:
        self.origin = Origin.of(url)
        self.headers = {"Host": self.origin.authority} | DEFAULT_HEADERS
        if url.auth:
            self.headers["Authorization"] = _basic(url)
        self.target_prefix = ""
        self._context = context
        self._idle: deque[tuple[HTTPConnection, float]] = deque()
        self._proxy = self._proxy_among(proxies)
        self.name = str(self.origin)
        if self._proxy:
            self.name += f" through the proxy {Origin.of(self._proxy)}"
            self._proxy_headers = {"Proxy-Authorization": _basic(self._proxy)} if self._proxy.auth else {}
            if self.origin.scheme == "http":
                self.target_prefix = str(self.origin)
                self.headers |= self._proxy_headers

    def _proxy_among(self, proxies: Mapping[str, str]) -> Url | None:
        if not proxies or self.origin.is_loopback:
            return None
        from requests.utils import select_proxy, should_bypass_proxies  # Slow to import, and seldom needed.

        url = str(self.origin)
        proxy = select_proxy(url, dict(proxies))
        if not proxy or should_bypass_proxies(url, proxies.get("no")):
            return None
        try:
            parsed = parse_url(proxy if "://" in proxy else f"http://{proxy}")
            Origin.of(parsed)
        except LocationParseError:
            raise NotSent(f"The environment's proxy for {url} must be an http:// or https:// URL.") from None
        return parsed

    def new(self) -> HTTPConnection:
        """Not yet connected."""
        scheme, host, port = Origin.of(self._proxy) if self._proxy else self.origin
        host = host.strip("[]")
        if self._proxy and self.origin.scheme == "https":
            config = ProxyConfig(self._context(), False, None, None)
            tunnel = HTTPSConnection(
                host, port, ssl_context=self._context(), proxy=self._proxy, proxy_config=config
            )
            tunnel.set_tunnel(self.origin.host, self.origin.port, self._proxy_headers, scheme)
            return tunnel
        if scheme == "https":
            return HTTPSConnection(host, port, ssl_context=self._context())
        return HTTPConnection(host, port)

    def take(self, max_idle_s: float) -> HTTPConnection | None:
        """The connection that was used last, if that was recent enough and it is still open."""
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                poll = _poll()
                poll.register(connection.sock, POLLIN)
                if monotonic() - since <= max_idle_s and not poll.poll(0):
                    return connection
                connection.close()
                if monotonic() - since > max_idle_s:
                    break
        return None

    def keep(self, connection: HTTPConnection) -> None:
        now = monotonic()
        self._idle.append((connection, now))
        with suppress(IndexError):  # Another thread may have emptied the pool.
            while len(self._idle) > MAX_IDLE or now - self._idle[0][1] > MAX_IDLE_S:
                self._idle.popleft()[0].close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()
