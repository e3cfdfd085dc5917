"""A payload without the bulk that tells a model nothing, so that what matters fits.

Bulk is known by its shape and never by a name alone: in an alert, `node_id` says which machine is down.
"""

from typing import Any

MOST_TEXT = 8_000
MOST_ITEMS = 30
PICTURES = frozenset({"avatar_url", "gravatar_id", "avatarUrls", "iconUrl"})
GITHUB_API = "https://api.github.com/"
GITHUB_BULK = frozenset({"node_id", "_links", "reactions"})
# Forges embed a whole account or repository wherever they mention one.
CARDS = (
    ({"login", "avatar_url", "html_url"}, ("id", "login", "type")),
    ({"full_name", "clone_url", "html_url"}, ("id", "full_name", "html_url", "default_branch")),
)


def brief(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: brief(value[key]) for key in _telling(value)}
    if isinstance(value, list):
        more = [f"[{len(value) - MOST_ITEMS} more]"] if len(value) > MOST_ITEMS else []
        return [*map(brief, value[:MOST_ITEMS]), *more]
    if isinstance(value, str) and len(value) > MOST_TEXT:
        return f"{value[:MOST_TEXT]}[{len(value) - MOST_TEXT} more characters]"
    return value


def _telling(record: dict[str, Any]) -> list[str]:
    for signs, kept in CARDS:
        if signs <= record.keys():
            return [key for key in record if key in kept]
    bulk = PICTURES
    if _is_github_link(record.get("url")):
        links = {key for key, value in record.items() if key.endswith("_url") and _is_github_link(value)}
        bulk |= GITHUB_BULK | links
    return [key for key, value in record.items() if value is not None and key not in bulk]


def _is_github_link(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(GITHUB_API)
