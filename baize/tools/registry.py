"""The stored tools. A change raises the catalog's version, which is how every worker learns of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase

from pydantic import TypeAdapter

from baize import jsontext
from baize.access import audit
from baize.errors import Conflict, Invalid
from baize.jsontext import Json
from baize.store.database import Reader, Row, Store, Tx
from baize.tools import policy, records
from baize.tools.contract import Contract
from baize.tools.policy import Policy, ReadFirst, Terms, ToolEdit
from baize.tools.tool import Catalog, Tool

CONTRACT = TypeAdapter(Contract)
POLICY = TypeAdapter(Policy)


@dataclass(frozen=True, slots=True)
class CatalogDiff:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    exemptions_dropped: list[str] = field(default_factory=list)


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._catalog = Catalog(-1, {})

    def catalog(self) -> Catalog:
        """The same object for as long as nothing changes."""
        current, known = version(self._store), self._catalog
        if current != known.version:
            rows = self._store.all(
                "SELECT name, connector_id, source, policy, iif(version > ?, contract, NULL) AS contract"
                " FROM tools WHERE present ORDER BY rowid",
                known.version,
            )
            tools = {row["name"]: _tool(row) if row["contract"] else known.tools[row["name"]] for row in rows}
            self._catalog = Catalog(current, tools)
        return self._catalog

    def edit(self, name: str, edit: ToolEdit, actor: str) -> Tool:
        catalog = self.catalog()
        tool, changes = catalog.get(name), edit.model_dump(mode="json", exclude_unset=True)
        if edit.read_first:
            reader = catalog.tools.get(edit.read_first.tool)
            if not reader or reader.writes or reader.connector_id != tool.connector_id:
                raise Invalid("read_first.tool: name a read of the same connector.", field="read_first")
            _check_mapping(edit.read_first, tool.contract, reader.contract, "read_first")
        with self._store.write() as tx:
            if version(tx) != catalog.version:
                raise Conflict("The tools changed just now. Look at this one again, then repeat the edit.")
            (row,) = tx.all("SELECT policy, declared FROM tools WHERE name = ?", name)
            stored, declared = map(jsontext.loads, row)
            resets = {key: declared.get(key) for key in changes if changes[key] is None and key in stored}
            fields = jsontext.dumps(policy.changed(stored, changes | resets))
            tx.execute("UPDATE tools SET policy = ?, version = ? WHERE name = ?", fields, touch(tx), name)
            audit.record(tx, actor, "tool.changed", name, tool=name, detail=changes)
        return self.catalog().get(name)


def version(db: Reader) -> int:
    return int(db.value("SELECT version FROM catalog"))


def touch(tx: Tx) -> int:
    return int(tx.value("UPDATE catalog SET version = version + 1 RETURNING version"))


def register(
    tx: Tx, connector_id: str, source: str, contracts: Sequence[Contract], terms: Terms
) -> CatalogDiff:
    """Make these the connector's tools. Raises Invalid or Conflict."""
    before = {row["name"]: row for row in tx.all("SELECT * FROM tools WHERE connector_id = ?", connector_id)}
    listed = {contract.name: contract for contract in contracts}
    _check_terms(terms, listed, before)
    _claim_names(tx, connector_id, listed)
    diff, current, renamed = CatalogDiff(), touch(tx), _renamed(before, listed)
    formerly = defaultdict(list)
    for old, name in renamed.items():
        formerly[name].append(old)
    for name, contract in listed.items():
        text, declared, row = jsontext.dumps(contract), terms.declare(name, formerly[name]), before.get(name)
        fields = declared
        if row:
            fields, earlier = jsontext.loads(row["policy"]), jsontext.loads(row["declared"])
            if text != row["contract"]:
                kept = policy.carried_over(fields, CONTRACT.validate_json(row["contract"]), contract)
                if any(kept.get(key) != value for key, value in fields.items()):
                    diff.exemptions_dropped.append(name)
                fields = kept
            # The newer word wins: a setting replaces a person's edit only when the setting itself changes.
            news = {
                key: declared.get(key) for key in earlier | declared if declared.get(key) != earlier.get(key)
            }
            fields = policy.changed(fields, news)
        if not row or not row["present"]:
            diff.added.append(name)
            for old in formerly[name]:
                fields = _handed_down(before[old], contract) | fields
        elif text != row["contract"]:
            diff.changed.append(name)
        if (read := fields.get("read_first")) and read["tool"] in renamed:
            fields = fields | {"read_first": read | {"tool": renamed[read["tool"]]}}
        values = (source, jsontext.dumps(declared), jsontext.dumps(fields), text)
        if not row or not row["present"] or values != (row["source"], *row[-3:]):
            tx.execute(
                "INSERT INTO tools VALUES (?1, ?2, ?4, 1, ?3, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET"
                " present = 1, version = ?3, source = ?4, declared = ?5, policy = ?6, contract = ?7",
                *(name, connector_id, current, *values),
            )
    diff.removed.extend(name for name, row in before.items() if row["present"] and name not in listed)
    for name in diff.removed:
        tx.execute("UPDATE tools SET present = 0 WHERE name = ?", name)
    return diff


def contracts_of(db: Reader, connector_id: str) -> list[Contract]:
    """The last known tools of a connector."""
    rows = db.all(
        "SELECT contract FROM tools WHERE connector_id = ? AND present ORDER BY rowid", connector_id
    )
    return [CONTRACT.validate_json(row["contract"]) for row in rows]


def unregister(tx: Tx, connector_id: str) -> None:
    tx.execute("DELETE FROM tools WHERE connector_id = ?", connector_id)
    touch(tx)


def _tool(row: Row) -> Tool:
    contract = CONTRACT.validate_json(row["contract"])
    fields = policy.with_defaults(jsontext.loads(row["policy"]), contract)
    return Tool(row["connector_id"], row["source"], contract, POLICY.validate_python(fields))


def _renamed(before: Mapping[str, Row], listed: Mapping[str, Contract]) -> dict[str, str]:
    """The present name of each operation that was known by another: a new `operationId` or `prefix`."""

    def operation(contract: Contract) -> object:
        return (contract.method, records.shape(contract.path)) if contract.path else contract.operation_id

    names = defaultdict(list)
    for name, contract in listed.items():
        names[operation(contract) or name].append(name)
    gone = {
        name: CONTRACT.validate_json(row["contract"]) for name, row in before.items() if name not in listed
    }
    return {old: now[0] for old, was in gone.items() if len(now := names[operation(was)]) == 1}


def _handed_down(row: Row, contract: Contract) -> Json:
    """The restrictions on a former name that do not come from the connector's settings."""
    fields, declared = jsontext.loads(row["policy"]), jsontext.loads(row["declared"])
    edits = {key: value for key, value in fields.items() if declared.get(key) != value}
    return policy.restrictions(policy.carried_over(edits, CONTRACT.validate_json(row["contract"]), contract))


def _claim_names(tx: Tx, connector_id: str, names: Collection[str]) -> None:
    for row in tx.all("SELECT name, connector_id, present FROM tools WHERE connector_id != ?", connector_id):
        if row["name"] not in names:
            continue
        if row["present"]:
            raise Conflict(
                f"The connector {row['connector_id']!r} already has a tool {row['name']!r}. "
                "Give one of the two a `prefix`, or `exclude` the tool.",
                "tool_conflict",
            )
        tx.execute("DELETE FROM tools WHERE name = ?", row["name"])


def _check_terms(terms: Terms, listed: dict[str, Contract], former: Collection[str]) -> None:
    """A misspelt name would leave a tool without the rule that was meant for it."""
    known = {*listed, *former}
    for setting, patterns in terms.names().items():
        for pattern in patterns:
            if pattern in known or (setting == "rules" and any(fnmatchcase(name, pattern) for name in known)):
                continue
            hint = "".join(f" Did you mean {name!r}?" for name in get_close_matches(pattern, known, 1))
            raise Invalid(f"{setting}: this connector has no tool {pattern!r}.{hint}", field=setting)
    for name, edit in terms.tools.items():
        if edit.read_first and name in listed and edit.read_first.tool in listed:
            _check_mapping(
                edit.read_first, listed[name], listed[edit.read_first.tool], f"tools.{name}.read_first"
            )


def _check_mapping(rule: ReadFirst, write: Contract, read: Contract, where: str) -> None:
    for contract, names in ((read, rule.arguments), (write, [*rule.arguments.values(), *rule.fields])):
        for name in names:
            if name not in contract.input_schema.get("properties", ()):
                raise Invalid(f"{where}: {contract.name} has no argument {name!r}.", field=where)
