"""A replay on a server: what was asked for, and how far it has got."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import Field

from baize.corpus.replay.candidate import Candidate
from baize.corpus.replay.comparison import Change
from baize.store.stamps import Time


class Replay(Candidate):
    case_ids: list[str] | None = Field(None, description="By default, every confirmed case.")
    of_agent: str | None = Field(None, description="Only the cases of this agent, and those of no agent.")


class State(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True, slots=True)
class Job:
    """`skill_id` is set where the cases are those of an EVAL.yaml."""

    id: str
    skill_id: str | None
    label: str
    user: str
    state: State
    error: str | None
    done: int
    total: int
    changes: dict[Change, int]
    created_at: Time
    ended_at: Time | None

    @property
    def is_green(self) -> bool:
        return self.state is State.FINISHED and all(change.is_good for change in self.changes)


def label_of(candidate: Candidate, skill_id: str | None) -> str:
    if skill_id:
        return f"EVAL.yaml of {skill_id}"
    changes = {
        "another prompt": candidate.system is not None,
        f"the model {candidate.model}": candidate.model,
        "other default skills": candidate.skills is not None,
        **{f"the draft {id}": True for id in candidate.drafted()},
        "other tool descriptions": candidate.tool_descriptions,
    }
    changed = " and ".join(change for change, holds in changes.items() if holds)
    return f"{candidate.agent_id or 'Each agent'} {f'with {changed}' if changed else 'as it is now'}"
