"""Results as text, JSON, JUnit XML and Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from baize import jsontext
from baize.evidence.verdict import Verdict
from baize.jsontext import Json

Outcome = Literal["pass", "fail", "error"]

# Notes quote what models and services wrote. XML forbids these characters, and terminals obey them.
_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"


@dataclass(frozen=True, slots=True)
class Result:
    """A verdict, or the error that prevented one.

    `extra` is shown in every format. `ok` overrules the verdict in the totals and the exit status.
    """

    id: str
    verdict: Verdict | None = None
    error: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    ok: bool | None = None

    @property
    def outcome(self) -> Outcome:
        if self.ok is not None:
            return "pass" if self.ok else "fail"
        return "error" if self.verdict is None else "pass" if self.verdict.as_expected else "fail"

    @property
    def notes(self) -> list[str]:
        return (self.verdict.notes if self.verdict else []) + ([self.error] if self.error else [])

    @property
    def codes(self) -> str:
        codes = ", ".join(self.verdict.codes) if self.verdict else ""
        return f"{codes} (as expected)" if codes and self.verdict and self.verdict.as_expected else codes

    def written(self) -> Json:
        verdict = self.verdict.written() if self.verdict else {}
        return {"id": self.id, **verdict, **({"error": self.error} if self.error else {}), **self.extra}


def summary(results: Sequence[Result]) -> Json:
    """The JSON report. A known-bad run with exactly its codes counts as passed."""
    return {"results": [result.written() for result in results], **_totals(results)}


def exit_status(results: Sequence[Result]) -> int:
    totals = _totals(results)
    return 2 if totals["errors"] or not results else 1 if totals["failed"] else 0


def render(results: Sequence[Result], form: str) -> str:
    """`form` is text, json, junit or markdown."""
    return _RENDERERS[form](results)


def printable(text: object) -> str:
    return re.sub(_CONTROL, " ", str(text))


def _totals(results: Sequence[Result]) -> dict[str, int]:
    counts = Counter(result.outcome for result in results)
    return {"passed": counts["pass"], "failed": counts["fail"], "errors": counts["error"]}


def _headline(results: Sequence[Result]) -> str:
    return "{passed} passed, {failed} failed, {errors} could not be scored".format(**_totals(results))


def _extras(result: Result) -> list[str]:
    return [f"{key}: {value}" for key, value in result.extra.items()]


def _text(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        parts = (f"{result.outcome.upper():5}", result.id, result.codes, *_extras(result))
        lines += ["  ".join(filter(None, parts)), *(f"       {note}" for note in result.notes)]
    return "\n".join([*map(printable, lines), _headline(results)])


def _json(results: Sequence[Result]) -> str:
    return jsontext.dumps(summary(results), indent=2)


def _junit(results: Sequence[Result]) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    totals = _totals(results)
    counts = {"tests": str(len(results)), "failures": str(totals["failed"]), "errors": str(totals["errors"])}
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", {"name": "evidence", **counts})
    for result in results:
        case = SubElement(suite, "testcase", classname="evidence", name=printable(result.id))
        lines = [printable(line) for line in (*result.notes, *_extras(result))]
        if result.outcome != "pass":
            tag = "failure" if result.outcome == "fail" else "error"
            detail = SubElement(case, tag, message=lines[0] if lines else "", type=result.codes or tag)
            detail.text = "\n".join(lines)
        elif lines:
            SubElement(case, "system-out").text = "\n".join(lines)
    indent(root)
    # In ASCII the document stays valid whatever encoding the shell redirects it in.
    body = tostring(root, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _markdown(results: Sequence[Result]) -> str:
    extras = list(dict.fromkeys(key for result in results for key in result.extra))
    header = ["Case", "Result", "Codes", *(key.replace("_", " ").capitalize() for key in extras), "Notes"]
    rows = [header, ["---"] * len(header)]
    for result in results:
        cells = (result.id, result.outcome, result.codes, *(result.extra.get(key, "") for key in extras))
        rows.append([*map(_cell, cells), "<br>".join(map(_cell, result.notes))])
    return "\n".join([f"**{_headline(results)}**", "", *(f"| {' | '.join(row)} |" for row in rows)])


def _cell(text: object) -> str:
    # An underscore inside a word is no emphasis, and tool names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


_RENDERERS: dict[str, Callable[[Sequence[Result]], str]] = {
    "text": _text,
    "json": _json,
    "junit": _junit,
    "markdown": _markdown,
}
