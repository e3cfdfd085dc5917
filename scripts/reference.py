"""Writes the generated parts of docs/configuration.md and docs/api.md. A test fails when they are stale."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from baize import api, jsontext
from baize.api.openapi import describe
from baize.config import Config
from baize.jsontext import Json
from baize.web.routes import routes_in

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- Below this line, scripts/reference.py writes the page. -->\n"


class InOrder(GenerateJsonSchema):
    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


def configuration() -> Iterator[str]:
    """A table for each kind of section, under the first key at which it appears."""
    root = Config.model_json_schema(schema_generator=InOrder)
    shared, places = root["$defs"], {}

    def kind(schema: Json, path: str, nested: list[tuple[str, Json]]) -> str:
        if name := schema.get("$ref", "").rpartition("/")[2]:
            if "properties" not in shared[name]:
                return kind(shared[name], path, nested)
            if name not in places:
                places[name] = path
                nested.append((path, shared[name]))
            return f"[section](#{_anchor(places[name])})"
        if choices := [one for one in schema.get("anyOf", ()) if one.get("type") != "null"]:
            return " or ".join(dict.fromkeys(kind(one, path, nested) for one in choices))
        if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
            return ", ".join(f"`{_literal(value)}`" for value in values)
        if schema.get("type") == "array":
            return f"list of {kind(schema.get('items', {}), f'{path}[]', nested)}"
        if schema.get("type") == "object":
            inner = next(
                iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties")
            )
            return f"map of {kind(inner, f'{path}.NAME', nested)}" if isinstance(inner, dict) else "map"
        return "path" if schema.get("format") == "path" else str(schema.get("type", "any"))

    def section(path: str, schema: Json) -> Iterator[str]:
        nested: list[tuple[str, Json]] = []
        yield f"\n## `{path}`\n" if path else "\n## Top level\n"
        yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
        required = schema.get("required", ())
        for key, field in sorted(schema["properties"].items(), key=lambda item: item[0] not in required):
            default = "required" if key in required else _default(field.get("default"))
            cells = (
                f"`{key}`",
                kind(field, f"{path}.{key}".lstrip("."), nested),
                default,
                field["description"],
            )
            yield _row(*cells)
        for inner in nested:
            yield from section(*inner)

    return section("", root)


def routes() -> Iterator[str]:
    paths = describe(routes_in(api), "")["paths"]
    operations = [(path, method, one) for path, methods in paths.items() for method, one in methods.items()]
    for tag, group in groupby(
        sorted(operations, key=lambda one: one[2]["tags"]), lambda one: one[2]["tags"][0]
    ):
        yield f"\n## {tag.replace('_', ' ').capitalize()}\n\n| Route | Roles | What it does |\n|---|---|---|"
        for path, method, one in group:
            roles = "any" if len(one["x-roles"]) == 4 else ", ".join(one["x-roles"]) or "no token"
            yield _row(f"`{method.upper()} {path}`", roles, f"{one['summary']} {one['description']}")


def pages() -> dict[Path, str]:
    generated = {DOCS / "configuration.md": configuration(), DOCS / "api.md": routes()}
    return {
        page: page.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"
        for page, lines in generated.items()
    }


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _anchor(path: str) -> str:
    return "".join(sign for sign in path.lower() if sign.isalnum() or sign == "_")


def _literal(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value).replace(",", ", ")


def _default(value: Any) -> str:
    return "" if value in (None, "", []) or isinstance(value, dict) else f"`{_literal(value)}`"


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
