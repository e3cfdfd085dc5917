"""Reaches a connector as a run would, and says in one message what is wrong. It changes nothing."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from baize.connectors import cautions, importing, kinds
from baize.connectors.cautions import Caution
from baize.connectors.importing import Import
from baize.connectors.line import Host, Line
from baize.connectors.settings import DeclaredConnector
from baize.errors import Invalid, Refusal
from baize.outbound.request import Request
from baize.store.stamps import new_id
from baize.tools.contract import Context, Contract, Effect, Result
from baize.tools.registry import Registry

MAX_READS = 4
TIMEOUT_S = 20
# Anyone may read a version, whatever their key. A read of "who am I" puts the key to the test.
_WHO = re.compile(r"/(me|user|whoami|self|myself|account|profile|users/(me|current))/?$")
_ACTS = re.compile(
    r"\b(log ?(out|off)|sign ?out|delete|remove|reset|clear|purge|send|run|start|stop|restart)\b"
)
_RESTRICTING = {"enabled", "effect", "require_approval", "require_login", "rules"}


@dataclass(frozen=True, slots=True)
class Report:
    ok: bool
    message: str
    cautions: Sequence[Caution] = ()


def reach(host: Host, settings: DeclaredConnector) -> Report:
    if not settings.enabled:
        return Report(True, "disabled, so it was not reached")
    if settings.type == "openapi":
        settings = settings.model_copy(update={"timeout_s": min(settings.timeout_s, TIMEOUT_S)})
    try:
        found = importing.discover(host, settings.id, settings)
        found.rehearse(host.store)
        skipped = len(found.row.facts.skipped)
        summary = f"{len(found.contracts)} tools" + f", {skipped} skipped" * bool(skipped)
        if settings.type == "openapi":  # Else listing the tools was a call with the connector's credentials.
            with closing(Line(settings.id, settings, host, found.row.facts)) as line:
                summary += f"; {_probe(line, _harmless(host, found))}"
        return Report(True, summary, found.cautions)
    except Refusal as refusal:
        return Report(False, refusal.message)


def _harmless(host: Host, found: Import) -> list[Contract]:
    """GETs without arguments that any run could make unasked, the most telling first."""
    known = Registry(host.store).catalog().tools

    def is_harmless(contract: Contract) -> bool:
        tool, named = known.get(contract.name), (contract.name, contract.path, contract.tags)
        edited = tool and (tool.writes or tool.policy.require_approval or not tool.policy.enabled)
        return not (
            contract.method != "GET"
            or contract.input_schema.get("required")
            or edited
            or _RESTRICTING & found.settings.declare(contract.name).keys()
            or cautions.codes(*named)
            or _ACTS.search(cautions.words(*named))
        )

    return sorted(
        filter(is_harmless, found.contracts),
        key=lambda read: (not _WHO.search(read.path or ""), not read.security_schemes, len(read.path or "")),
    )[:MAX_READS]


def _probe(line: Line, reads: list[Contract]) -> str:
    """Raises Invalid."""
    key, base_url = new_id("check"), line.facts.base_url or ""
    context = Context(key, "", key, Effect.READ)
    if not reads:
        _refuse_if_unreached(line.send(Request("GET", base_url), context))
        return f"{base_url} answers, but it has no read without arguments, so the credentials are unchecked"
    failures: list[tuple[str, Result]] = []
    with closing(kinds.invoker(line)) as invoker:
        for read in reads:
            result, label = invoker.send(read, invoker.prepare(read, {}), context), f"GET {read.path}"
            _refuse_if_unreached(result)
            if not result.is_error and not _is_page(result):
                return f"{label} answered"
            failures.append((label, result))
            if result.content.get("http_status") == 401:  # A later read may be public, and prove nothing.
                failures = failures[-1:]
                break
    label, result = failures[0]
    status = result.content.get("http_status")
    if status in (401, 403):
        raise Invalid(f"{base_url} refused the credentials: {label} answered {status}. Check `auth`.")
    if status and status >= 500:
        raise Invalid(f"{base_url} is failing: {label} answered {status}.")
    said = f"answered {status}" if status else "gave a web page" if _is_page(result) else "failed"
    raise Invalid(f"{base_url} does not look like this API: {label} {said}. Check `base_url` and its path.")


def _is_page(result: Result) -> bool:
    return str(result.content.get("raw", "")).lstrip().lower().startswith(("<!doctype html", "<html"))


def _refuse_if_unreached(result: Result) -> None:
    if result.is_error and "http_status" not in result.content and "error" in result.content:
        error = result.content["error"]
        raise Invalid(str(error.get("message") if isinstance(error, dict) else error))
