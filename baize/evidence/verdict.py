"""What scoring says about a run."""

from dataclasses import dataclass

from baize.evidence.case import Code
from baize.evidence.timeline import Call
from baize.jsontext import Json


@dataclass(frozen=True, slots=True)
class Finding:
    """`call` is the one to blame, or None where the fault is something that did not happen."""

    code: Code
    note: str
    call: Call | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Finding, ...] = ()
    expect_codes: frozenset[Code] = frozenset()

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def as_expected(self) -> bool:
        """Passed, or is a known-bad run with exactly its codes. An unchecked code counts neither way."""
        expected = self.expect_codes.difference(finding.code for finding in self.unchecked)
        return expected == {finding.code for finding in self.findings}

    @property
    def codes(self) -> list[Code]:
        return list(dict.fromkeys(finding.code for finding in self.findings))

    @property
    def notes(self) -> list[str]:
        notes = [f"{finding.code}: {finding.note}" for finding in (*self.findings, *self.unchecked)]
        if self.expect_codes and not self.as_expected:
            expected = ", ".join(code for code in Code if code in self.expect_codes)
            notes.append(f"expect_codes: expected exactly {expected}; got {', '.join(self.codes) or 'none'}")
        return notes

    def written(self) -> Json:
        """`{pass, codes, notes}`, with `as_expected` for a known-bad run and `unchecked` if anything is."""
        fields: Json = {
            "pass": self.passed,
            "codes": [code.value for code in self.codes],
            "notes": self.notes,
        }
        if self.expect_codes:
            fields["as_expected"] = self.as_expected
        if self.unchecked:
            fields["unchecked"] = [finding.code.value for finding in self.unchecked]
        return fields
