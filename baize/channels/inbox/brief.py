"""A payload without the bulk that tells a model nothing, so that what matters fits."""

from typing import Any

MOST_TEXT = 8_000
MOST_ITEMS = 30
NOISE = frozenset({"node_id", "gravatar_id", "avatarUrls", "iconUrl", "_links", "reactions"})
USEFUL_LINKS = frozenset({"html_url", "web_url", "compare_url", "target_url", "details_url"})
# Forges embed a whole account or repository wherever they mention one.
CARDS = (
    ({"login", "avatar_url"}, ("id", "login", "type")),
    ({"full_name", "clone_url"}, ("id", "full_name", "html_url", "default_branch")),
)


def brief(value: Any) -> Any:
    if isinstance(value, dict):
        wanted = next((kept for signs, kept in CARDS if signs <= value.keys()), None)
        return {
            key: brief(inner)
            for key, inner in value.items()
            if (key in wanted if wanted else not _is_noise(key, inner))
        }
    if isinstance(value, list):
        more = [f"[{len(value) - MOST_ITEMS} more]"] if len(value) > MOST_ITEMS else []
        return [*map(brief, value[:MOST_ITEMS]), *more]
    if isinstance(value, str) and len(value) > MOST_TEXT:
        return f"{value[:MOST_TEXT]}[{len(value) - MOST_TEXT} more characters]"
    return value


def _is_noise(key: str, value: Any) -> bool:
    is_api_link = (
        key.endswith("_url") and key not in USEFUL_LINKS and isinstance(value, str) and "//api." in value
    )
    return value is None or key in NOISE or is_api_link or key == "avatar_url"
