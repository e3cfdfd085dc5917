"""Every skill: those of the configured folder, read at the start, and those that were uploaded."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from baize.access import audit
from baize.errors import Conflict, Invalid, NotFound
from baize.skills.pack import SKILL_FILE, Pack, skill_of
from baize.skills.skill import Skill
from baize.store.database import Store, Tx
from baize.store.stamps import Time, moment

MOST_UPLOADED = 200  # Every prompt lists them all.


class Holder(Protocol):
    """An agent, with its default skills."""

    @property
    def id(self) -> str: ...

    @property
    def skills(self) -> Sequence[str]: ...


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    description: str
    tools: tuple[str, ...]
    source: Literal["folder", "upload"]
    has_eval: bool
    changed_at: Time | None = None
    changed_by: str | None = None


class Skills:
    def __init__(self, store: Store, folder: Path | None) -> None:
        self._store = store
        self._declared: dict[str, Pack] = {}
        if folder:
            from baize.skills.files import read_folder

            self._declared = read_folder(folder)
        self._version = -1
        self._current: Mapping[str, Skill] = {}

    def current(self) -> Mapping[str, Skill]:
        """The same object for as long as nothing changes. The folder wins over an upload of the same id."""
        if (version := self._store.value("SELECT version FROM skills_version")) != self._version:
            rows = self._store.all("SELECT id, markdown FROM skills")
            skills = {id: skill_of(markdown, SKILL_FILE, id) for id, markdown in rows}
            skills |= {id: pack.skill for id, pack in self._declared.items()}
            self._version, self._current = version, dict(sorted(skills.items()))
        return self._current

    def get(self, id: str) -> Pack:
        if id in self._declared:
            return self._declared[id]
        if row := self._store.one("SELECT markdown, eval_yaml FROM skills WHERE id = ?", id):
            return Pack(skill_of(row["markdown"], SKILL_FILE, id), *row)
        raise NotFound("skill", id)

    def listed(self, id: str) -> Listed:
        skill, pack = self.current().get(id), self._declared.get(id)
        if skill and pack:
            return Listed(id, skill.description, skill.tools, "folder", bool(pack.eval_yaml))
        row = self._store.one("SELECT eval_yaml NOTNULL, changed_at, changed_by FROM skills WHERE id = ?", id)
        if not (skill and row):
            raise NotFound("skill", id)
        return Listed(id, skill.description, skill.tools, "upload", bool(row[0]), moment(row[1]), row[2])

    def all(self) -> list[Listed]:
        return [self.listed(id) for id in self.current()]

    def put(self, pack: Pack, actor: str, *, replacing: bool = True) -> Listed:
        id = pack.skill.id
        self._refuse_declared(id)
        with self._store.write() as tx:
            earlier = tx.one("SELECT 1 FROM skills WHERE id = ?", id)
            if earlier and not replacing:
                raise Conflict(f"There is a skill {id!r} already. Choose another name.", field="markdown")
            if not earlier and tx.value("SELECT count(*) FROM skills") >= MOST_UPLOADED:
                raise Conflict(f"There are {MOST_UPLOADED} uploaded skills, the most allowed. Remove one.")
            tx.execute(
                "INSERT OR REPLACE INTO skills VALUES (?, ?, ?, ?, ?)",
                *(id, time.time(), actor, pack.markdown, pack.eval_yaml),
            )
            _changed(tx, actor, "skill.changed" if earlier else "skill.added", id)
        return self.listed(id)

    def remove(self, id: str, actor: str, agents: Iterable[Holder]) -> None:
        self._refuse_declared(id)
        if holders := holders_of(id, agents):
            raise Conflict(f"{id} is a default skill of {', '.join(holders)}. Take it off there first.")
        with self._store.write() as tx:
            if not tx.execute("DELETE FROM skills WHERE id = ?", id):
                raise NotFound("skill", id)
            _changed(tx, actor, "skill.removed", id)

    def check(self, agents: Iterable[Holder]) -> None:
        """Raises Invalid if one of the agents names a skill that does not exist."""
        known = self.current()
        for agent in agents:
            if unknown := [id for id in agent.skills if id not in known]:
                choice = f"There are: {', '.join(known)}" if known else "Put it in `skills_dir`, or upload it"
                raise Invalid(f"agents.{agent.id}.skills: there is no skill {unknown[0]!r}. {choice}.")

    def _refuse_declared(self, id: str) -> None:
        if id in self._declared:
            raise Conflict(f"The skill {id!r} belongs to the configured folder. Change it there.")


def holders_of(id: str, agents: Iterable[Holder]) -> list[str]:
    return [agent.id for agent in agents if id in agent.skills]


def _changed(tx: Tx, actor: str, action: str, id: str) -> None:
    tx.execute("UPDATE skills_version SET version = version + 1")
    audit.record(tx, actor, action, id)
