"""`${NAME}` in settings. `$${NAME}` is a literal `${NAME}`."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from baize.errors import Invalid

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")


def expand(value: Any, where: str, environment: Mapping[str, str], prefix: str = "") -> Any:
    """After parsing, so that a variable's value stays text. Only names with the prefix can be read."""

    def variable(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if not match[2].startswith(prefix):
            raise Invalid(f"{where}: only variables that start with {prefix} can be read here.", field=where)
        if match[2] not in environment:
            readable = [name for name in environment if name.startswith(prefix)]
            hint = "".join(
                f" Did you mean {name}?" for name in get_close_matches(match[2], readable, 1, 0.85)
            )
            raise Invalid(
                f"{where}: {match[2]} is not set, in the environment or in .env.{hint}", field=where
            )
        return environment[match[2]]

    if isinstance(value, dict):
        return {key: expand(inner, f"{where}.{key}", environment, prefix) for key, inner in value.items()}
    if isinstance(value, list):
        return [expand(inner, f"{where}.{at}", environment, prefix) for at, inner in enumerate(value)]
    return VARIABLE.sub(variable, value) if isinstance(value, str) else value
