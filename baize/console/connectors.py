from typing import Literal

from flask import Response, render_template, request, url_for
from pydantic import BaseModel

from baize import documents, jsontext
from baize.access.roles import May, User
from baize.connectors import changes, overview
from baize.connectors.overview import Overview
from baize.console.answers import go
from baize.console.connectors_form import ConnectorForm, from_yaml
from baize.console.navigation import Link
from baize.errors import Conflict
from baize.jsontext import Json
from baize.tools.policy import Terms
from baize.tools.registry import CatalogDiff
from baize.tools.rules import Rule
from baize.web.parts import Parts
from baize.web.routes import Routes, validated

routes = Routes()
links = [Link("Connectors", "ui.connectors.index", May.CONFIGURE)]


class Kind(BaseModel):
    type: Literal["openapi", "http", "mcp"] = "openapi"


class Switch(BaseModel):
    enabled: bool


class RuleForm(BaseModel):
    tools: str
    when: str = ""
    action: str
    approvals: int = 1
    approvers: str = ""
    not_requester: bool | None = None
    reason: str = ""

    def rule(self) -> Json:
        lists = {name: getattr(self, name).replace(",", " ").split() for name in ("tools", "approvers")}
        given = self.model_dump(exclude_defaults=True) | lists | {"when": from_yaml(self.when, "when")}
        rule = validated(Rule, {name: value for name, value in given.items() if value not in ([], {})})
        return rule.model_dump(mode="json", exclude_unset=True)


@routes("GET /ui/connectors", May.CONFIGURE)
def index(parts: Parts) -> str:
    found = overview.every(parts.connectors, parts.registry.catalog())
    return render_template("connectors/index.html", connectors=found)


@routes("GET /ui/new-connector", May.CONFIGURE)
def new(query: Kind) -> str:
    return render_template("connectors/form.html", form=ConnectorForm(type=query.type, is_new=True))


@routes("GET /ui/connectors/<id>/edit", May.CONFIGURE)
def edit(parts: Parts, id: str) -> str:
    found = _one(parts, id)
    changes.require_editable(found.row)
    return render_template("connectors/form.html", form=ConnectorForm.of(id, found.settings))


@routes("POST /ui/new-connector/preview", May.CONFIGURE, max_bytes=documents.MAX_BYTES)
def preview(parts: Parts, body: ConnectorForm) -> str:
    settings, upload = _given(parts, body)
    found, diff = changes.preview(parts.connectors, body.id, settings, upload)
    return render_template("connectors/preview.html", form=body, found=found, diff=diff)


@routes("POST /ui/connectors", May.CONFIGURE, max_bytes=documents.MAX_BYTES)
def save(parts: Parts, user: User, body: ConnectorForm) -> Response:
    settings, upload = _given(parts, body)
    changes.put(parts.connectors, body.id, settings, user.name, upload)
    return go(url_for(".show", id=body.id), f"{body.id} is saved.")


@routes("GET /ui/connectors/<id>", May.CONFIGURE)
def show(parts: Parts, id: str) -> str:
    return _page(parts, id)


@routes("POST /ui/connectors/<id>/reimport", May.CONFIGURE)
def reimport(parts: Parts, user: User, id: str) -> str:
    return _page(parts, id, parts.connectors.reimport(id, user.name))


@routes("POST /ui/connectors/<id>/switch", May.CONFIGURE)
def switch(parts: Parts, user: User, id: str, body: Switch) -> Response:
    changes.change_terms(parts.connectors, id, Terms(enabled=body.enabled), user.name)
    return go(url_for(".show", id=id), f"{id} is {'enabled' if body.enabled else 'disabled'}.")


@routes("POST /ui/connectors/<id>/remove", May.CONFIGURE)
def remove(parts: Parts, user: User, id: str) -> Response:
    changes.remove(parts.connectors, id, user.name)
    return go(url_for(".index"), f"{id} is removed.")


@routes("POST /ui/connectors/<id>/rules", May.CONFIGURE)
def add_rule(parts: Parts, user: User, id: str, body: RuleForm) -> Response:
    return _set_rules(parts, user, id, _rules(parts, id) | _by_digest([body.rule()]), "The rule is added.")


@routes("POST /ui/connectors/<id>/rules/<digest>/remove", May.CONFIGURE)
def remove_rule(parts: Parts, user: User, id: str, digest: str) -> Response:
    rules = _rules(parts, id)
    if not rules.pop(digest, None):
        raise Conflict("This rule has changed or is gone. Load the page again.")
    return _set_rules(parts, user, id, rules, "The rule is removed.")


def _one(parts: Parts, id: str) -> Overview:
    return overview.one(parts.connectors, parts.registry.catalog(), id)


def _page(parts: Parts, id: str, diff: CatalogDiff | None = None) -> str:
    found = _one(parts, id)
    rules = {digest: Rule(**rule) for digest, rule in _by_digest(found.settings.get("rules", [])).items()}
    return render_template("connectors/show.html", connector=found, diff=diff, rules=rules)


def _given(parts: Parts, form: ConnectorForm) -> tuple[Json, bytes | None]:
    if form.is_new and parts.connectors.exists(form.id):
        raise Conflict("There is already a connector with this name.", field="id")
    upload = file.read() if (file := request.files.get("file")) else None
    return form.settings(bool(upload)), upload


def _by_digest(rules: list[Json]) -> dict[str, Json]:
    """A position could point at another rule by the time that a button is pressed."""
    return {jsontext.digest(rule): rule for rule in rules}


def _rules(parts: Parts, id: str) -> dict[str, Json]:
    return _by_digest(_one(parts, id).settings.get("rules", []))


def _set_rules(parts: Parts, user: User, id: str, rules: dict[str, Json], notice: str) -> Response:
    changes.change_terms(parts.connectors, id, validated(Terms, {"rules": [*rules.values()]}), user.name)
    return go(url_for(".show", id=id), notice)
