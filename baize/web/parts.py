from collections.abc import Mapping
from dataclasses import dataclass

from baize.access.users import Users
from baize.access.vault import Vault
from baize.channels.chat.service import Chat
from baize.channels.inbox.service import Inbox
from baize.channels.outbox.service import Outbox
from baize.connectors.service import Connectors
from baize.corpus.replay.jobs import Replays
from baize.corpus.service import Corpus
from baize.corpus.state import StateChecks
from baize.model.client import Model
from baize.operations.upkeep import Upkeep
from baize.runs.agents import Agents
from baize.runs.callbacks import Callbacks
from baize.runs.decisions import Decisions
from baize.runs.dispatcher import Dispatcher
from baize.runs.kit import Kits
from baize.runs.service import Runs
from baize.skills.service import Skills
from baize.store.database import Store
from baize.store.feed import Feed
from baize.tools.masking import Masker
from baize.tools.registry import Registry


@dataclass(frozen=True, slots=True)
class Parts:
    """Everything that a door may call."""

    public_url: str
    store: Store
    feed: Feed
    vault: Vault
    users: Users
    models: Mapping[str, Model]
    registry: Registry
    connectors: Connectors
    masker: Masker
    agents: Agents
    skills: Skills
    kits: Kits
    dispatcher: Dispatcher
    runs: Runs
    callbacks: Callbacks
    inbox: Inbox
    chat: Chat
    outbox: Outbox
    upkeep: Upkeep
    decisions: Decisions
    corpus: Corpus
    replays: Replays
    state_checks: StateChecks
