from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Skill:
    """Instructions for a kind of task. `tools` are put in front of the model, if its agent may call them."""

    id: str
    description: str
    body: str
    tools: tuple[str, ...] = ()
