"""What an admin does to a connector, through the API or the console. A change that fails changes nothing."""

from contextlib import suppress
from copy import deepcopy

from baize import jsontext
from baize.connectors import importing, settings_api, settings_secrets, stored
from baize.connectors.importing import Import
from baize.connectors.line import Line
from baize.connectors.service import Connectors
from baize.connectors.settings import ID, ConnectorSettings
from baize.connectors.stored import Stored
from baize.errors import Conflict, Invalid, Refusal
from baize.jsontext import Json
from baize.tools.masking import MASK
from baize.tools.policy import Terms
from baize.tools.registry import CatalogDiff


def put(connectors: Connectors, id: str, given: Json, actor: str, upload: bytes | None = None) -> CatalogDiff:
    """`upload` is the description as a file, in place of `spec_content`."""
    found, upload = _import(connectors, id, given, upload)
    sealed_upload = settings_api.sealed_upload(connectors.host, upload) if upload else None
    with connectors.host.store.write() as tx:
        require_editable(stored.find(tx, id))
        diff = found.save(tx, actor)
        stored.set_upload(tx, id, sealed_upload)
    return diff


def preview(
    connectors: Connectors, id: str, given: Json, upload: bytes | None = None
) -> tuple[Import, CatalogDiff]:
    """What `put` would do, or its refusal."""
    found, _ = _import(connectors, id, given, upload)
    return found, found.rehearse(connectors.host.store)


def change_terms(connectors: Connectors, id: str, terms: Terms, actor: str) -> CatalogDiff:
    """Without asking the service, so that a connector can be switched off while it is down."""
    host = connectors.host
    with host.store.write() as tx:
        row = stored.find(tx, id) or connectors.row(id)
        require_editable(row)
        given = settings_secrets.written(connectors.written(row))
        given |= terms.model_dump(mode="json", exclude_unset=True)
        settings = settings_api.expanded(settings_api.validated(given), host.environment)
        sealed = host.vault.seal(jsontext.dumps(given))
        return importing.last_known(tx, host, id, settings, row.problem, sealed).save(tx, actor)


def remove(connectors: Connectors, id: str, actor: str) -> None:
    with connectors.host.store.write() as tx:
        require_editable(stored.find(tx, id) or connectors.row(id))
        stored.remove(tx, id, actor)


def require_editable(row: Stored | None) -> None:
    if row and row.in_file:
        raise Conflict(
            f"The connector {row.id!r} is declared in the configuration file. Change it there, and restart.",
            "declared_in_file",
        )


def _import(
    connectors: Connectors, id: str, given: Json, upload: bytes | None
) -> tuple[Import, bytes | None]:
    if not ID.fullmatch(id):
        raise Invalid("id: use up to 64 letters, digits, dots, dashes and underscores.", field="id")
    host, given, row = connectors.host, deepcopy(given), stored.find(connectors.host.store, id)
    require_editable(row)
    earlier, known = _earlier(connectors, row)
    reused = settings_secrets.restore(given, earlier)
    upload = upload or _upload(connectors, id, given.get("spec_content"))
    if upload:
        given["spec_content"] = MASK
    written = settings_api.validated(given)
    settings = settings_api.expanded(written, host.environment)

    def refuse_strangers(recipients: set[str]) -> None:
        if reused and (new := recipients - known):
            message = f"{reused[0]}: the stored secret is not sent to {min(new)}. Enter it again."
            raise Invalid(message, field=reused[0])

    refuse_strangers(Line(id, settings, host).recipients)  # Listing the tools already sends credentials.
    sealed = host.vault.seal(jsontext.dumps(settings_secrets.written(written)))
    found = importing.discover(host, id, settings, sealed, upload)
    refuse_strangers(found.recipients)
    return found, upload


def _earlier(connectors: Connectors, row: Stored | None) -> tuple[ConnectorSettings | None, set[str]]:
    """The stored settings, and who knows their secrets. Unreadable ones can still be replaced."""
    if row:
        with suppress(Refusal):
            return connectors.written(row), connectors.line(row.id).recipients
    return None, set()


def _upload(connectors: Connectors, id: str, content: object) -> bytes | None:
    if content != MASK:
        return settings_api.as_bytes(content) if content else None
    if not (kept := settings_api.stored_upload(connectors.host, id)):
        raise Invalid(
            f"spec_content: {MASK} stands for no stored description. Send it.", field="spec_content"
        )
    return kept
