"""What the configuration file says about runs."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from baize.tools.masking import DEFAULT_KEYS

DEFAULT_MODEL = "default"

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


class AgentSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    system: str = Field("", max_length=200_000, description="The system prompt.")
    tools: list[str] = Field(["*"], max_length=2000, description="Globs. It can call nothing else.")
    pin: dict[str, JsonValue] = Field(
        {}, description="Arguments that are filled in, and hidden from the model."
    )
    skills: list[str] = Field([], max_length=100, description="Skills that are always loaded.")
    model: str = Field(DEFAULT_MODEL, description="A key of `models`.")
    max_steps: int = Field(16, ge=1, le=200, description="Turns with tools, before one last turn without.")

    def may_call(self, tool: str) -> bool:
        return any(fnmatchcase(tool, glob) for glob in self.tools)


class Agent(AgentSettings):
    id: Id = Field(description="The name that runs and channels give.")


class RunSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    approval_ttl_s: float = Field(
        86400, gt=0, le=1e9, description="An approval that waits longer cancels its run."
    )
    max_active_runs: int = Field(1000, ge=1, description="Runs in progress in one worker. Others queue.")
    max_background_runs: int = Field(
        16, ge=0, description="Runs from webhooks and follow-ups in progress, over all workers. 0 holds them."
    )
    mask_keys: list[str] = Field(list(DEFAULT_KEYS), description="Values under these keys are masked.")
