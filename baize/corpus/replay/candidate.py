"""What is put to the test, and how."""

from pydantic import BaseModel, Field

from baize.skills.pack import pack_of
from baize.skills.skill import Skill

MOST_TRIALS = 20


class Candidate(BaseModel, extra="forbid", frozen=True, defer_build=True):
    """Whatever is left out is as the agent has it today."""

    agent_id: str | None = Field(None, description="The agent that plays every case, in place of its own.")
    system: str | None = Field(None, max_length=200_000, description="The system prompt.")
    model: str | None = Field(None, description="A key of `models`.")
    skills: list[str] | None = Field(None, max_length=100, description="The default skills.")
    drafts: list[str] = Field([], max_length=10, description="Texts of SKILL.md that are loaded as well.")
    tool_descriptions: dict[str, str] = Field({}, description="By tool.")
    live_reads: bool = Field(False, description="Send a read that has no recording to the real service.")
    trials: int = Field(1, ge=1, le=MOST_TRIALS, description="A case passes if all of its trials do.")
    timeout_s: float = Field(300, gt=0, le=3600, description="For one trial.")
    concurrency: int = Field(50, ge=1, le=200, description="Cases in progress at once.")

    def drafted(self) -> dict[str, Skill]:
        return {skill.id: skill for skill in (pack_of(markdown).skill for markdown in self.drafts)}
