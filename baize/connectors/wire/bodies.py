"""A body as bytes, in its declared media type."""

import base64
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from urllib3.fields import RequestField
from urllib3.filepost import encode_multipart_formdata

from baize import jsontext
from baize.connectors.operations.model import BINARY, JSON, Style, Syntax
from baize.connectors.wire.styles import expand, explodes, pairs, plain, refusal
from baize.jsontext import Json

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)?((?:;[\w-]+=[^;,]*)*);base64,")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_XML_NAME = re.compile(r"[^\W\d][\w.:-]*")


@dataclass(frozen=True, slots=True)
class _File:
    content: bytes
    media_type: str | None = None
    name: str | None = None


def encode(value: Any, body: Json) -> tuple[str, bytes]:
    """The Content-Type and the bytes."""
    media_type, encodings = body["type"], body.get("encodings", {})
    match body["syntax"]:
        case Syntax.JSON:
            return media_type, jsontext.encode(value)
        case Syntax.LINES if isinstance(value, list):
            return media_type, b"".join(jsontext.encode(item) + b"\n" for item in value)
        case Syntax.FORM if isinstance(value, dict):
            fields = [
                pair for name, item in value.items() for pair in _form(name, item, encodings.get(name, {}))
            ]
            return media_type, "&".join(fields).encode()
        case Syntax.MULTIPART:
            parts = [
                part for name, item in value.items() for part in _parts(name, item, encodings.get(name, {}))
            ]
            # No content can hold its own digest, and the same content gives the same request.
            boundary = hashlib.sha256(jsontext.encode(value)).hexdigest()[:40]
            content, _ = encode_multipart_formdata(parts, boundary)
            return f"{media_type.partition(';')[0]}; boundary={boundary}", content
        case Syntax.XML:
            holder = ElementTree.Element("holder")
            _add_xml(holder, "root", value, body["layout"] | {"wrapped": True})
            return media_type, ElementTree.tostring(holder[0], encoding="utf-8", xml_declaration=True)
        case Syntax.BYTES:
            return media_type, _file(plain(value)).content
    return _text(plain(value), media_type)


def _text(value: str, media_type: str) -> tuple[str, bytes]:
    declared = re.search(r'charset="?([\w-]+)', media_type, re.I)
    if not declared:
        return media_type if value.isascii() else f"{media_type}; charset=utf-8", value.encode()
    try:
        return media_type, value.encode(declared[1])
    except (UnicodeError, LookupError):
        raise refusal(f"The body cannot be written in {declared[1]}, which the service asks for.") from None


def _file(value: str) -> _File:
    url = _DATA_URL.match(value)
    if not url:
        return _File(value.encode())
    try:
        content = base64.b64decode("".join(value[url.end() :].split()), validate=True)
    except ValueError:
        raise refusal("The data: URL does not hold valid base64.") from None
    name = re.search(r";name=([^;]+)", url[2])
    return _File(content, url[1], unquote(name[1]) if name else None)


def _form(name: str, value: Any, encoding: Json) -> list[str]:
    if value is None:
        return []
    styled = "style" in encoding or "explode" in encoding
    if not styled and (isinstance(value, dict) or "json" in encoding.get("contentType", "")):
        encoding = {"style": Style.JSON}
    return pairs(name, value, encoding)


def _parts(name: str, value: Any, encoding: Json) -> Iterator[RequestField]:
    declared = _MEDIA_TYPE.match(encoding.get("contentType", ""))
    media_type = declared[0] if declared else None
    if isinstance(value, list) and not encoding.get("file") and not explodes(encoding):
        value = expand(name, value, encoding, str)
    for item in value if isinstance(value, list) and media_type != JSON else [value]:
        if item is None:
            continue
        if encoding.get("file"):
            file = _file(plain(item))
            part = RequestField(name, file.content, filename=file.name or name)
            part.make_multipart(content_type=file.media_type or media_type or BINARY)
        else:
            part = RequestField(name, plain(item).encode())
            part.make_multipart(content_type=media_type or (JSON if isinstance(item, list | dict) else None))
        yield part


def _add_xml(parent: ElementTree.Element, name: str, value: Any, layout: Json) -> None:
    if value is None:
        return
    name, prefix = layout.get("name", name), layout.get("prefix")
    tag = f"{prefix}:{name}" if prefix else name
    if not _XML_NAME.fullmatch(tag):
        raise refusal(f"{tag!r} cannot be a name in XML.")
    if layout.get("attribute"):
        element = parent
        element.set(tag, plain(value))
    elif isinstance(value, list):
        element = ElementTree.SubElement(parent, tag) if layout.get("wrapped") else parent
        for item in value:
            _add_xml(element, name, item, layout.get("items", {}))
    elif isinstance(value, dict):
        element = ElementTree.SubElement(parent, tag)
        known = dict(layout.get("properties", ()))
        for key in known | value:
            _add_xml(element, key, value.get(key), known.get(key, {}))
    else:
        element = ElementTree.SubElement(parent, tag)
        element.text = plain(value)
    if "namespace" in layout and (prefix or element is not parent):
        element.set(f"xmlns:{prefix}" if prefix else "xmlns", layout["namespace"])
