"""Jinja in a sandbox, with bounds on the work and the output that a payload can cause."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any

from jinja2 import ChainableUndefined, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from baize import jsontext
from baize.channels.inbox.brief import brief

MOST_STEPS = 20_000  # Turns of all loops together.
MOST_OUTPUT = 100_000  # Characters.
UNBOUNDED = (
    nodes.Macro,
    nodes.CallBlock,
    nodes.Block,
    nodes.Include,
    nodes.Import,
    nodes.FromImport,
    nodes.Extends,
)


class TemplateFailed(Exception):
    pass


class Template:
    def __init__(self, source: str) -> None:
        """Raises TemplateFailed."""
        sandbox = _sandbox()
        try:
            tree = sandbox.parse(source)
            loops = list(tree.find_all(nodes.For))
            if tree.find(UNBOUNDED) or any(loop.recursive for loop in loops):  # type: ignore[arg-type]
                raise TemplateFailed("macros, blocks, imports and recursive loops are not available")
            for loop in loops:
                loop.iter = nodes.Filter(loop.iter, "counted", [], [], None, None, lineno=loop.lineno)
            self._template = sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]
        except TemplateSyntaxError as error:
            raise TemplateFailed(f"line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError, ValueError):  # Python's own limits, as Jinja compiles to it.
            raise TemplateFailed("it nests too deeply, or has a number that is too long") from None
        self.names = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"} - {
            *(name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"),
            *sandbox.globals,
            "loop",
        }

    def render(self, values: Mapping[str, Any]) -> str:
        """Raises TemplateFailed. Stops once the output is long enough."""
        pieces, size = [], 0
        try:
            for piece in self._template.generate(values, _steps=count()):
                pieces.append(piece)
                if (size := size + len(piece)) > MOST_OUTPUT:
                    break
        except Exception as error:  # A template can raise whatever Python can.
            raise TemplateFailed(str(error)[:200] or type(error).__name__) from None
        return "".join(pieces).strip()


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`payload.items` and `alert.values` mean the fields, not the methods of a dict."""
        return (
            obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)
        )

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or not all(isinstance(side, int | float) for side in (left, right)):
            raise TemplateFailed("`*` takes only numbers, and `**` is not available")
        return left * right


@pass_context
def _counted(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items or ():
        if next(context["_steps"]) >= MOST_STEPS:
            raise TemplateFailed(f"its loops took more than {MOST_STEPS:,} steps")
        yield item


def _written(value: Any) -> Any:
    if value is None or callable(value):  # A missing field can be a method's name, such as `items`.
        return ""
    return jsontext.dumps(value) if isinstance(value, dict | list | bool) else value


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox(undefined=ChainableUndefined, finalize=_written, trim_blocks=True, lstrip_blocks=True)
    sandbox.filters |= {"counted": _counted, "brief": brief}
    del sandbox.globals["lipsum"], sandbox.filters["center"]
    return sandbox
