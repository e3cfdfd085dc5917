"""`$ref`: within the description, into files in or below its folder, or to its own origin."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from baize import documents
from baize.connectors.operations.model import Unusable, clip, mapping
from baize.connectors.operations.server import origin
from baize.connectors.settings_secrets import hidden_url
from baize.errors import Refusal
from baize.jsontext import Json

MAX_FILES = 2000
MAX_HOPS = 50

Fetch = Callable[[str], bytes]


class References:
    def __init__(self, root: Json, location: str, fetch: Fetch | None) -> None:
        self._origin = origin(location)
        self._location = location if self._origin or not location else str(Path(location).resolve())
        self._fetch = fetch
        self._documents: dict[str, Any] = {self._location: root}
        self._targets: dict[str, Any] = {}
        self._bytes = 0

    def follow(self, node: Any) -> Any:
        """The object that `node` stands for, with what is written beside each reference laid over it."""
        for _ in range(MAX_HOPS):
            if not isinstance(node, dict) or not isinstance(node.get("$ref"), str):
                return node
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = self.target(node["$ref"])
            node = mapping(target) | beside if beside else target
        raise Unusable("Its references go round in a circle.")

    def target(self, reference: str) -> Any:
        if reference not in self._targets:
            address, _, pointer = reference.partition("#")
            node = self._document(self._absolute(address, self._location))
            try:
                self._targets[reference] = _find(node, unquote(pointer))
            except (LookupError, TypeError, ValueError):
                raise Unusable(f"The reference {clip(reference, 200)} points at nothing.") from None
        return self._targets[reference]

    def _absolute(self, address: str, base: str) -> str:
        if not address or self._origin:
            return urljoin(base, address) if address else base
        if "://" in address or not base:
            return address
        return str((Path(base).parent / unquote(address)).resolve())

    def _document(self, address: str) -> Any:
        if address not in self._documents:
            try:
                self._documents[address] = self._load(address)
            except Unusable as error:
                self._documents[address] = error
        if isinstance(found := self._documents[address], Unusable):
            raise Unusable(str(found))
        return found

    def _load(self, address: str) -> Any:
        shown = clip(hidden_url(address) if origin(address) else address, 200)
        if not self._location or self._fetch is None:
            raise Unusable(
                f"It refers to {shown}, which is not part of an upload. Bundle the files into one."
            )
        if self._origin and origin(address) != self._origin:
            raise Unusable(f"It refers to {shown}, which is not at the description's own origin.")
        if not self._origin and not Path(address).is_relative_to(Path(self._location).parent):
            raise Unusable(f"It refers to {shown}, which is not in or below the description's folder.")
        if len(self._documents) > MAX_FILES or self._bytes > documents.MAX_BYTES:
            raise Unusable(
                f"The description refers to over {MAX_FILES} files or {documents.MAX_BYTES >> 20} MiB."
            )
        try:
            data = self._fetch(address)
            self._bytes += len(data)
            document = documents.parse(data, shown, repeated_keys=True)
        except (OSError, Refusal) as error:
            raise Unusable(f"It refers to {shown}, which could not be read: {error}") from None
        # Once its references are absolute, a part means the same wherever it is used.
        for node in _objects(document):
            if isinstance(reference := node.get("$ref"), str):
                other, _, pointer = reference.partition("#")
                absolute = self._absolute(other, address)
                node["$ref"] = f"{absolute if self._origin else absolute.replace('%', '%25')}#{pointer}"
        return document


def _find(node: Any, pointer: str) -> Any:
    if pointer and not pointer.startswith("/"):
        return {found.get("$anchor"): found for found in _objects(node) if "$anchor" in found}[pointer]
    for step in pointer.split("/")[1:]:
        node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    return node


def _objects(document: Any) -> list[Json]:
    nodes = [document]
    for node in nodes:
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        nodes.extend(child for child in children if isinstance(child, dict | list))
    return [node for node in nodes if isinstance(node, dict)]
