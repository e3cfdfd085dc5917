"""Routes are plain functions. Each says who may call it, and takes what it needs by name:

`parts`, `user`, the variables of its path, and `query` or `body`, annotated with the model that validates it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, TypeVar, get_type_hints

from flask import request
from pydantic import BaseModel, Field, ValidationError

from baize import jsontext
from baize.access.roles import May
from baize.errors import Invalid, TooLarge

MAX_BODY_BYTES = 1024 * 1024

F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound=BaseModel)


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, description="The `next_cursor` of the previous page.")


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    may: May | None  # None: open to anyone, or it checks a signature of its own.
    handler: Callable[..., Any]
    status: int = 200
    max_bytes: int = MAX_BODY_BYTES

    @cached_property
    def hints(self) -> Mapping[str, Any]:
        return get_type_hints(self.handler)

    @property
    def endpoint(self) -> str:
        """`runs.start` for the function `start` in a door's `runs.py`."""
        return f"{self.handler.__module__.rpartition('.')[2]}.{self.handler.__name__}"


class Routes(list[Route]):
    def __call__(self, method_and_path: str, may: May | None, **options: int) -> Callable[[F], F]:
        def register(handler: F) -> F:
            method, path = method_and_path.split()
            self.append(Route(method, path, may, handler, **options))
            return handler

        return register


def routes_in(door: ModuleType) -> list[Route]:
    """Those of every module of the package."""
    modules = (import_module(f"{door.__name__}.{found.name}") for found in iter_modules(door.__path__))
    return [route for module in modules for route in getattr(module, "routes", ())]


def validated(model: type[M], value: object) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Invalid.of(error) from None


def given(values: Mapping[str, str]) -> dict[str, str]:
    """A field that was left empty is not given."""
    return {name: value for name, value in values.items() if value}


def raw_body() -> bytes:
    data = request.get_data()
    # Werkzeug cuts a chunked body at the limit without a word.
    if request.content_length is None and len(data) == request.max_content_length:
        raise TooLarge(f"The request is larger than {request.max_content_length} bytes.")
    return data


def json_body() -> Any:
    try:
        return jsontext.receive(raw_body() or b"{}")
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}.") from None
