"""The URL that an operation's path is added to."""

import re
from urllib.parse import quote, urljoin, urlsplit

from baize.connectors.operations.model import Unusable

_PARTS = re.compile(r"(?:([^/?#]*):)?//(?:[^/?#]*@)?([^/?#]*)([^?#]*)")
_HOST = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?")
_STARTS_WITH_HOST = re.compile(r"([\w{}-]+(\.[\w{}-]+)*\.[A-Za-z]{2,}|localhost|[0-9.]{7,15})(:\w+)?(/|$)")
PATH_CHARACTERS = "/%:@!$&'()*+,;="


class NoServer(Unusable):
    def __init__(self, server: str) -> None:
        unset = re.search(r"\{+[\w.-]{1,60}\}+", server)
        why = f": {unset[0]} has no value" if unset else ""
        super().__init__(f"It names no usable server{why}. Set base_url, such as https://api.example.com/v1.")


def origin(url: str) -> str | None:
    """In one spelling and without a user, or None unless the URL is a whole HTTP one."""
    parts = _PARTS.match(url)
    scheme = (parts[1] or "").lower() if parts else ""
    if not parts or scheme not in ("http", "https") or not _HOST.fullmatch(parts[2]):
        return None
    try:
        host = parts[2].lower().encode("idna").decode()
    except UnicodeError:
        return None
    return f"{scheme}://{host.removesuffix(':443' if scheme == 'https' else ':80')}"


def is_base_url(url: str) -> bool:
    return origin(url) is not None and not re.search(r"[?#{}\s]", url) and "@" not in urlsplit(url).netloc


def resolve(server: str, location: str, base_url: str | None) -> str:
    """`base_url` replaces the origin, and the base path too if it has one."""
    if _STARTS_WITH_HOST.match(server):
        server = f"https://{server}"
    is_relative = not (_PARTS.match(server) or server.startswith("{"))  # A leading variable is the origin.
    if origin(location) and is_relative:
        server = urljoin(location, server or "/")
    elif server.startswith("//"):
        server = f"{urlsplit(location).scheme if origin(location) else 'https'}:{server}"
    root = origin(base_url or server)
    path = _path(base_url or "") or _path(server)
    if root is None or "{" in path:
        raise NoServer(server)
    return root + quote(path, safe=PATH_CHARACTERS)


def _path(url: str) -> str:
    parts = _PARTS.match(url)
    path = parts[3] if parts else re.sub(r"^\{[^/]*|[?#].*", "", url)
    return "".join(f"/{segment}" for segment in path.split("/") if segment.strip("."))
