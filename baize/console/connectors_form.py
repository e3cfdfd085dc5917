"""A connector's settings as a form: the usual ones have fields, and the rest is YAML."""

from copy import deepcopy
from typing import Any, Literal

from pydantic import BaseModel

from baize import documents, jsontext
from baize.errors import Invalid
from baize.jsontext import Json
from baize.tools.masking import MASK


class ConnectorForm(BaseModel, str_strip_whitespace=True):
    id: str = ""
    is_new: bool = False
    type: Literal["openapi", "http", "mcp"] = "openapi"
    spec: str = ""
    uploaded: bool = False  # An earlier upload, which stays unless a file or a URL is given.
    base_url: str = ""
    url: str = ""  # Of an MCP server.
    header: str = "Authorization"
    secret: str = ""
    prefix: str = ""
    include: str = ""
    exclude: str = ""
    more: str = ""

    @classmethod
    def of(cls, id: str, settings: Json) -> "ConnectorForm":
        """`settings` has its secrets hidden."""
        rest = deepcopy(settings)
        fields: Json = {
            "id": id,
            "spec": rest.pop("spec_url", None),
            "uploaded": bool(rest.pop("spec_content", None)),
        }
        fields |= {
            name: value for name in ("type", "spec", "base_url", "prefix") if (value := rest.pop(name, None))
        }
        fields |= {name: "\n".join(rest.pop(name, ())) for name in ("include", "exclude")}
        fields["url"] = (rest.get("mcp") or {}).pop("url", None)
        if headers := rest.get("auth", {}).get("static", {}).get("headers"):
            fields["header"] = next(iter(headers))
            fields["secret"] = headers.pop(fields["header"])
        fields["more"] = as_yaml(_pruned(rest))
        return cls(**{name: value for name, value in fields.items() if value})

    def settings(self, has_file: bool) -> Json:
        given = from_yaml(self.more, "more")
        lists = {name: getattr(self, name).replace(",", "\n").splitlines() for name in ("include", "exclude")}
        fields: Json = self.model_dump(include={"type", "spec", "base_url", "prefix"})
        fields |= {name: [line.strip() for line in lines if line.strip()] for name, lines in lists.items()}
        if has_file:
            del fields["spec"]
        elif self.uploaded and not self.spec:
            fields["spec_content"] = MASK
        elif self.type == "openapi" and not self.spec and "spec_content" not in given:
            raise Invalid("Give the description's URL, or choose its file.", field="spec")
        if self.url:
            _branch(given, "mcp")["url"] = self.url
        if self.secret:
            _branch(given, "auth", "static", "headers")[self.header] = self.secret
        return given | {name: value for name, value in fields.items() if value}


def from_yaml(text: str, field: str) -> Json:
    try:
        value = documents.parse(text.encode(), "This") or {}
    except Invalid as error:
        raise Invalid(error.message, field=field) from None
    if not isinstance(value, dict):
        raise Invalid("Write one `name: value` a line.", field=field)
    return value


def as_yaml(value: Json) -> str:
    import yaml

    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True) if value else ""
    # PyYAML writes YAML 1.1, where the text "1e3" needs no quotes.
    return text if from_yaml(text, "") == value else jsontext.dumps(value, indent=2)


def _pruned(settings: Json) -> Json:
    """Without the parts that the fields have emptied."""

    def prune(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {name: kept for name, inner in value.items() if (kept := prune(inner)) not in ({}, None)}

    inner = {name: prune(settings[name]) for name in ("auth", "mcp") if name in settings}
    return {name: value for name, value in (settings | inner).items() if value not in ({}, [], None)}


def _branch(settings: Json, *steps: str) -> Json:
    for step in steps:
        if not isinstance(settings := settings.setdefault(step, {}), dict):
            raise Invalid(f"`{step}` must hold `name: value` pairs.", field="more")
    return settings
