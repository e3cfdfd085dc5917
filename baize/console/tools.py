from flask import Response, render_template, request, url_for
from pydantic import BaseModel, Field

from baize.access.roles import May, User
from baize.connectors import overview, trial
from baize.console.answers import go
from baize.console.connectors_form import as_yaml, from_yaml
from baize.console.navigation import Link
from baize.errors import Conflict
from baize.jsontext import Json
from baize.store.pages import position
from baize.tools import records
from baize.tools.contract import Effect
from baize.tools.policy import Guard, ToolEdit
from baize.tools.tool import Catalog, Tool
from baize.web.parts import Parts
from baize.web.routes import Routes, validated

PAGE = 50

routes = Routes()
links = [Link("Tools", "ui.tools.index", May.SEE_ALL)]


class Search(BaseModel):
    q: str = Field("", max_length=500)
    connector_id: str | None = None
    effect: Effect | None = None
    cursor: str | None = None


class PolicyForm(BaseModel, str_strip_whitespace=True):
    enabled: bool = False
    effect: Effect
    require_approval: bool = False
    require_login: bool = False
    read_before_write: Guard
    read_first: str = ""
    read_arguments: str = ""
    read_fields: str = ""
    volatile: str = ""
    description: str = ""

    @classmethod
    def of(cls, tool: Tool) -> "PolicyForm":
        policy, first = tool.policy, tool.policy.read_first
        return cls(
            enabled=policy.enabled,
            effect=policy.effect,
            require_approval=policy.require_approval,
            require_login=policy.require_login,
            read_before_write=policy.read_before_write,
            read_first=first.tool if first else "",
            read_arguments=as_yaml(first.arguments) if first else "",
            read_fields=as_yaml(first.fields) if first else "",
            volatile=", ".join(policy.volatile),
            description=policy.description or "",
        )

    def fields(self) -> Json:
        first = {
            name: from_yaml(getattr(self, f"read_{name}"), f"read_{name}") for name in ("arguments", "fields")
        }
        return self.model_dump(include=set(ToolEdit.model_fields)) | {
            "read_first": {"tool": self.read_first, **first} if self.read_first else None,
            "volatile": [name.strip() for name in self.volatile.split(",") if name.strip()] or None,
            "description": self.description or None,
        }

    def edit(self, tool: Tool) -> ToolEdit:
        """Only what was changed, so that the rest goes on following the connector."""
        before = self.of(tool).fields()
        changes = {name: value for name, value in self.fields().items() if value != before[name]}
        if "effect" in changes and self.require_approval:
            changes["require_approval"] = True  # It was left ticked, and a read's default would untick it.
        return validated(ToolEdit, changes)


@routes("GET /ui/tools", May.SEE_ALL)
def index(parts: Parts, query: Search) -> str:
    catalog, start = parts.registry.catalog(), position(query.cursor) or 0
    found = overview.find_tools(catalog, query.q, query.connector_id)
    found = [tool for tool in found if query.effect in (None, tool.policy.effect)]
    return render_template(
        "tools/index.html",
        query=query,
        tools=found[start : start + PAGE],
        total=len(found),
        next_cursor=start + PAGE if start + PAGE < len(found) else None,
        connectors=sorted({tool.connector_id for tool in catalog.tools.values()}),
    )


@routes("GET /ui/tools/<name>", May.SEE_ALL)
def show(parts: Parts, name: str) -> str:
    catalog = parts.registry.catalog()
    tool = catalog.get(name)
    return render_template(
        "tools/show.html",
        tool=tool,
        form=PolicyForm.of(tool),
        obstacle=trial.obstacle(tool),
        reader=_reader(catalog, tool),
    )


@routes("POST /ui/tools/<name>", May.CONFIGURE)
def save(parts: Parts, user: User, name: str, body: PolicyForm) -> Response:
    tool = parts.registry.catalog().get(name)
    if request.form.get("seen") != tool.digest:
        raise Conflict("This tool has changed since the page was loaded. Load it again.")
    if (edit := body.edit(tool)).model_fields_set:
        parts.registry.edit(name, edit, user.name)
    return go(url_for(".show", name=name), f"{name} is saved.")


@routes("POST /ui/tools/<name>/try", May.CONFIGURE)
def attempt(parts: Parts, user: User, name: str) -> str:
    catalog = parts.registry.catalog()
    result = trial.read(parts.connectors, catalog, parts.masker, name, typed_arguments(), user.name)
    return render_template("tools/result.html", result=result)


def typed_arguments() -> Json:
    """From the fields of the macro `arguments`. Validation turns each text into its argument's type."""
    fields = request.form.items()
    return {name.removeprefix("arg:"): text for name, text in fields if name.startswith("arg:") and text}


def _reader(catalog: Catalog, tool: Tool) -> str | None:
    """The read that the paths point to."""
    siblings = overview.find_tools(catalog, connector_id=tool.connector_id)
    return records.readers(other.contract for other in siblings if other.enabled).get(tool.name)
