"""What proves to a service who is calling, and where in a request it goes."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlencode

from baize.jsontext import Json
from baize.outbound.request import Request


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    cookies: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def bearer(cls, token: str) -> "Credential":
        return cls({"Authorization": token if " " in token else f"Bearer {token}"})

    @classmethod
    def basic(cls, username: str, password: str) -> "Credential":
        return cls({"Authorization": "Basic " + b64encode(f"{username}:{password}".encode()).decode()})

    @classmethod
    def api_key(cls, scheme: Json, key: str) -> "Credential":
        place = {"header": "headers", "query": "query", "cookie": "cookies"}[scheme["in"]]
        return cls(**{place: {scheme["name"]: key}})

    def __or__(self, other: "Credential") -> "Credential":
        return Credential(
            {**self.headers, **other.headers},
            {**self.query, **other.query},
            {**self.cookies, **other.cookies},
        )

    @property
    def secrets(self) -> frozenset[str]:
        return frozenset([*self.headers.values(), *self.query.values(), *self.cookies.values()])

    def on(self, request: Request) -> Request:
        pairs = [*request.headers.items(), *self.headers.items()]
        # One of each name, in whatever letter case: the last.
        headers = dict(
            {name.lower(): (name, value) for name, value in pairs if name.lower() != "cookie"}.values()
        )
        # Ours come first, since a server takes the first cookie of a name.
        cookies = [f"{name}={value}" for name, value in self.cookies.items()]
        if cookies := cookies + [value for name, value in reversed(pairs) if name.lower() == "cookie"]:
            headers["Cookie"] = "; ".join(cookies)
        url = request.url
        if self.query:
            url += ("&" if "?" in url else "?") + urlencode(self.query, quote_via=quote)
        return replace(request, url=url, headers=headers)
