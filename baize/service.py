"""Builds the parts from the configuration, wires them, and starts them."""

import gc
from collections.abc import Callable
from contextlib import ExitStack, closing

from flask import Flask

from baize.access.users import Users
from baize.access.vault import Vault
from baize.api import door as api
from baize.channels.chat.links import Links
from baize.channels.chat.reception import Reception
from baize.channels.chat.service import Chat
from baize.channels.inbox.service import Inbox
from baize.channels.outbox.service import Outbox
from baize.channels.webhooks import Webhook
from baize.config import Config
from baize.connectors.line import Host
from baize.connectors.service import Connectors
from baize.console import door as console
from baize.corpus.replay.bench import Bench
from baize.corpus.replay.jobs import Replays
from baize.corpus.service import Corpus
from baize.corpus.state import StateChecks
from baize.model.client import Model
from baize.operations import backup, logs
from baize.operations.upkeep import Upkeep
from baize.runs import witness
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
from baize.web.application import application
from baize.web.parts import Parts


def build(config: Config, cleanup: ExitStack) -> Parts:
    """Nothing runs yet, so commands can use the parts too."""
    store = cleanup.enter_context(closing(Store(config.database)))
    feed, registry = Feed(store), Registry(store)
    vault = Vault(config.data_dir, config.environment.get("BAIZE_SECRET_KEY"))
    host = Host(store, vault, config.public_url, config.folder, config.environment)
    connectors = cleanup.enter_context(closing(Connectors(host, config.connectors)))
    models = {name: cleanup.enter_context(closing(Model(model))) for name, model in config.models.items()}
    skills = Skills(store, config.skills_dir)
    masker = Masker(config.mask_keys)
    agents = Agents(store, config.agents, models, skills.current, masker)
    kits = Kits(agents, models, registry, skills.current, connectors.invoker, masker)
    dispatcher = cleanup.enter_context(closing(Dispatcher(store, kits.get, config)))
    runs = Runs(store, feed, agents, dispatcher)
    corpus = Corpus(store, config.mask_keys, config.environment)
    users = Users(store, config.public_url)
    decisions = Decisions(store, dispatcher, kits.get, config.approval_ttl_s)
    reception = Reception(store, runs, Links(store, vault, config.public_url), config.public_url)
    chat = Chat(reception, decisions, users, config.chat, config.slack)
    bench = Bench(
        store, dispatcher, agents, models, registry, skills.current, connectors.invoker, config.mask_keys
    )
    return Parts(
        public_url=config.public_url,
        store=store,
        feed=feed,
        vault=vault,
        users=users,
        models=models,
        registry=registry,
        connectors=connectors,
        masker=masker,
        upkeep=cleanup.enter_context(closing(Upkeep(store, config.retention_days))),
        agents=agents,
        skills=skills,
        kits=kits,
        dispatcher=dispatcher,
        runs=runs,
        callbacks=Callbacks(store, runs, Masker(config.mask_keys), connectors),
        inbox=Inbox(store, runs, config.inbox, config.mask_keys),
        chat=chat,
        outbox=Outbox(store, [*map(Webhook, config.webhooks), *chat.destinations]),
        decisions=decisions,
        corpus=corpus,
        replays=cleanup.enter_context(closing(Replays(bench, corpus))),
        state_checks=StateChecks(store, corpus, registry, agents, connectors.invoker),
    )


def verify(config: Config, parts: Parts) -> None:
    """Raises Invalid where the file and the database do not fit together."""
    backup.refuse_unrestored(parts.store)
    parts.skills.check(config.agents)
    parts.inbox.check(parts.agents)
    parts.chat.check(parts.agents)


def start(config: Config, cleanup: ExitStack) -> tuple[Flask, Callable[[], None]]:
    """The application, and what to call first when the worker is told to stop."""
    logs.configure(config)
    parts = build(config, cleanup)
    verify(config, parts)
    witness.file_of(config.database).touch()
    parts.connectors.start()
    if link := parts.users.bootstrap(config.environment.get("BAIZE_ADMIN_TOKEN")):
        print(f"Sign in as admin with this link, which works once: {link}", flush=True)
    app = application(parts, {"/ui": console.refuse, "/": api.refuse})
    api.install(app, parts)
    console.install(app, parts)
    parts.outbox.start()
    parts.dispatcher.start()
    parts.upkeep.start()
    gc.freeze()  # What is loaded by now stays, so collections need not look at it again.
    gc.set_threshold(10_000)  # At the usual 700, most collections only find runs that are still going.

    def stop() -> None:
        parts.upkeep.readiness.stopping = True
        parts.feed.close()
        parts.replays.stop()
        parts.dispatcher.stop()
        parts.outbox.stop()

    return app, stop
