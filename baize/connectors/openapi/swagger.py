"""The parts of Swagger 2.0 that OpenAPI 3 writes differently, rewritten that way."""

from urllib.parse import urlsplit

from baize.connectors.operations.model import FORM, JSON, MULTIPART, Style, Syntax, listed, mapping, text
from baize.connectors.operations.server import origin
from baize.jsontext import Json

_STYLES = {"ssv": Style.SPACES, "tsv": Style.TABS, "pipes": Style.PIPES}


def server(document: Json, location: str) -> str:
    host, path = text(document.get("host")), "/" + text(document.get("basePath")).lstrip("/")
    if not host or (origin(location) and urlsplit(location).netloc == host):
        return path  # The scheme that served the description is known to work.
    schemes = listed(document.get("schemes"))
    scheme = "https:" if "https" in schemes else "http:" if "http" in schemes else ""
    return host.rstrip("/") + path if "://" in host else f"{scheme}//{host.rstrip('/')}{path}"


def parameter(written: Json) -> Json:
    """Also serves an OpenAPI 3 parameter that was written the old way."""
    schema = {key: value for key, value in written.items() if key != "required"}
    return written | {"schema": schema} | _encoding(written)


def request_body(parameters: list[Json], consumes: list[str]) -> Json | None:
    for found in parameters:
        if found["in"] == "body":
            content = {media_type: {"schema": found.get("schema")} for media_type in consumes or [JSON]}
            return found | {"content": content}
    fields = {text(found["name"]): found for found in parameters if found["in"] == "formdata"}
    if not fields:
        return None
    syntaxes = set(map(Syntax.of, consumes))
    has_file = any("file" in (f.get("type"), mapping(f.get("items")).get("type")) for f in fields.values())
    multipart = has_file or (Syntax.MULTIPART in syntaxes and Syntax.FORM not in syntaxes)
    required = [name for name, found in fields.items() if found.get("required") is True]
    properties = {name: parameter(found)["schema"] for name, found in fields.items()}
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {name: _encoding(found) for name, found in fields.items()},
    }
    return {"content": {MULTIPART if multipart else FORM: media}, "required": bool(required)}


def _encoding(written: Json) -> Json:
    if written.get("type") != "array":
        return {}
    collection = text(written.get("collectionFormat"))
    return {"explode": collection == "multi"} | (
        {"style": _STYLES[collection]} if collection in _STYLES else {}
    )
