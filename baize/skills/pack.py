"""A skill as people write it: SKILL.md, and perhaps an EVAL.yaml beside it."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from baize import documents
from baize.errors import Invalid, TooLarge
from baize.evidence.case import Case
from baize.evidence.packages import read_cases
from baize.skills.skill import Skill

SKILL_FILE = "SKILL.md"
EVAL_FILE = "EVAL.yaml"
MOST_SKILL_BYTES = 256 * 1024
MOST_EVAL_BYTES = 2**20

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)


class _Front(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True):
    """Other fields are ignored: skills written for other runtimes carry `license`, `metadata` and more."""

    name: str = ""
    description: str = Field(min_length=1, max_length=1024)
    tools: list[str] = Field([], max_length=100)

    @field_validator("tools", mode="before")
    @classmethod
    def _as_a_list(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given or []


@dataclass(frozen=True, slots=True)
class Pack:
    skill: Skill
    markdown: str
    eval_yaml: str | None = None

    @property
    def named(self) -> str:
        """The Markdown with the skill's id in it, which may have come from its folder."""
        return renamed(self.markdown, self.skill.id)

    def cases(self) -> list[Case]:
        """Those of its EVAL.yaml, each with an id."""
        return cases_of(self.eval_yaml, EVAL_FILE) if self.eval_yaml else []


def pack_of(markdown: str, eval_yaml: str | None = None, where: str = "", fallback_id: str = "") -> Pack:
    """`where` is the folder that messages name. Raises a Refusal, also for an EVAL.yaml that cannot run."""
    markdown = _tidy(markdown)
    skill = skill_of(markdown, where + SKILL_FILE, fallback_id)
    eval_yaml = _tidy(eval_yaml) if eval_yaml and eval_yaml.strip() else None
    if eval_yaml:
        cases_of(eval_yaml, where + EVAL_FILE)
    return Pack(skill, markdown, eval_yaml)


def skill_of(markdown: str, file: str, fallback_id: str = "") -> Skill:
    if len(markdown.encode()) > MOST_SKILL_BYTES:
        raise TooLarge(f"{file}: at most {MOST_SKILL_BYTES >> 10} KiB. Shorten it.", field="markdown")
    try:
        head, body = split(markdown, file)
        # The first line stands in for `---`, so that messages count lines as an editor does.
        written = documents.parse(f"\n{head}".encode(), file)
        if not isinstance(written, dict):
            raise Invalid(f"{file}: the front matter needs `name` and `description`.")
        front = _Front.model_validate({key.lower(): value for key, value in written.items()})
    except ValidationError as error:
        raise Invalid(Invalid.of(error, file).message, field="markdown") from None
    except Invalid as error:
        raise Invalid(error.message, field="markdown") from None
    id = next(filter(_ID.fullmatch, (front.name, fallback_id, "-".join(front.name.lower().split()))), None)
    if not id or not body:
        problem = (
            "there are no instructions below the front matter"
            if id
            else "name: use up to 64 letters, digits, dots, dashes and underscores, as in ticket-triage"
        )
        raise Invalid(f"{file}: {problem}.", field="markdown")
    return Skill(id, " ".join(front.description.split()), body, tuple(dict.fromkeys(front.tools)))


def split(markdown: str, file: str = SKILL_FILE) -> tuple[str, str]:
    """The front matter and the instructions."""
    if not (found := _FRONT.match(markdown)):
        raise Invalid(f"{file}: start with front matter: `name` and `description` between two lines of ---.")
    return found[1], markdown[found.end() :].strip()


def renamed(markdown: str, id: str) -> str:
    if not _ID.fullmatch(id):
        raise Invalid("id: use up to 64 letters, digits, dots, dashes and underscores.", field="id")
    head, body = split(_tidy(markdown))
    rest = re.sub(r"(?im)^name[ \t]*:.*\n", "", head)
    return f'---\nname: "{id}"\n{rest}---\n\n{body}\n'


def cases_of(eval_yaml: str, file: str) -> list[Case]:
    if len(data := eval_yaml.encode()) > MOST_EVAL_BYTES:
        raise TooLarge(f"{file}: at most {MOST_EVAL_BYTES >> 20} MiB. Remove some cases.", field="eval_yaml")
    try:
        cases = read_cases(data, file)
    except Invalid as error:
        raise Invalid(error.message, field="eval_yaml") from None
    cases = [case.model_copy(update={"id": case.id or f"case-{n}"}) for n, case in enumerate(cases, 1)]
    for case in cases:
        if missing := ["input"] * (not case.input) + case.missing:
            raise Invalid(f"{file}: the case {case.id} needs {', '.join(missing)}.", field="eval_yaml")
    return cases


def _tidy(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
