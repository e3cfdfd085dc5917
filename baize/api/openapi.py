"""The API's description, generated from the models that validate it."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from inspect import getdoc
from typing import Any, get_args

from flask import Response
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from baize.access.roles import GRANTS
from baize.jsontext import Json
from baize.web.routes import Route

VARIABLE = re.compile(r"<(?:\w+:)?(\w+)>")


class Problem(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: Problem


def describe(routes: Sequence[Route], public_url: str) -> Json:
    modes: dict[str, JsonSchemaMode] = {
        "body": "validation",
        "query": "validation",
        "return": "serialization",
    }
    inputs: list[tuple[Any, JsonSchemaMode, TypeAdapter[Any]]] = [
        ((route.endpoint, part), mode, TypeAdapter(model))
        for route in routes
        for part, mode in modes.items()
        if (model := _model(route.hints.get(part)))
    ]
    inputs.append((("", "error"), "serialization", TypeAdapter(Error)))
    found, shared = TypeAdapter.json_schemas(inputs, ref_template="#/components/schemas/{model}")
    schemas = {key: schema for (key, _), schema in found.items()}
    paths: dict[str, Json] = {}
    for route in routes:
        operations = paths.setdefault(VARIABLE.sub(r"{\1}", route.path), {})
        operations[route.method.lower()] = _operation(route, schemas, shared["$defs"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "Baize", "version": version("baize-runtime")},
        "servers": [{"url": public_url}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _model(hint: Any) -> Any:
    """A route that writes its own response may still name what is in it: `Model | Response`."""
    choices = get_args(hint) if Response in get_args(hint) else (hint,)
    return next((choice for choice in choices if choice not in (Response, type(None))), None)


def _operation(route: Route, schemas: dict[tuple[str, str], Json], shared: Json) -> Json:
    summary, _, description = (getdoc(route.handler) or "").partition("\n\n")
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in VARIABLE.findall(route.path)
    ]
    if reference := schemas.get((route.endpoint, "query")):
        query = shared[reference["$ref"].rpartition("/")[2]]
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    status = 204 if route.hints["return"] is type(None) else route.status
    operation: Json = {
        "operationId": route.endpoint.replace(".", "_"),
        "tags": [route.endpoint.partition(".")[0]],
        "summary": summary,
        "description": description,
        "parameters": parameters,
        "security": [{"token": []}] if route.may else [],
        "x-roles": [role for role, grants in GRANTS.items() if route.may in grants],
        "responses": {
            str(status): {"description": "Done", **_content(schemas.get((route.endpoint, "return")))},
            "default": {"description": "Refused", **_content(schemas["", "error"])},
        },
    }
    if body := schemas.get((route.endpoint, "body")):
        operation["requestBody"] = {"required": True, **_content(body)}
    return operation


def _content(schema: Json | None) -> Json:
    return {"content": {"application/json": {"schema": schema}}} if schema else {}
