"""Every type of event that a run logs. The type checker lets no other into the log."""

from typing import Literal, get_args

EventType = Literal[
    "inbox.received",
    "run.started",
    "llm.thinking",
    "llm.usage",
    "llm.note",
    "llm.tool_call",
    "tool.result",
    "hitl.waiting",
    "hitl.voted",
    "hitl.edited",
    "hitl.resumed",
    "hitl.rejected",
    "context.compacted",
    "plugin.callback",
    "llm.message",
    "llm.error",
    "run.rejected",
    "run.cancelled",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
