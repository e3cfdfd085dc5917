"""The parsers that we wrote, fed in this process. Each may accept or refuse; nothing else is allowed."""

import io
import json
import os
import random
import signal
import traceback
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from mcp_types import CallToolResult
from pydantic import ValidationError
from werkzeug.datastructures import Headers

from baize import config, documents, jsontext
from baize.channels.inbox.channel import Channel
from baize.channels.inbox.settings import InboxChannel
from baize.channels.schemes import SCHEMES
from baize.channels.slack import text as slack
from baize.connectors import description, wire
from baize.connectors.mcp.results import result as mcp_result
from baize.connectors.plugins import listing
from baize.connectors.settings import ConnectorSettings
from baize.console import filters
from baize.corpus.redaction import Redaction
from baize.errors import Invalid, Refusal
from baize.evidence.packages import Package, read_packages
from baize.model.client import Model, ModelError
from baize.model.settings import ModelSettings
from baize.skills.files import read_upload
from baize.tools import offer_definition, results
from baize.tools.masking import DEFAULT_KEYS, Masker
from baize.tools.validation import Validator
from scripts.chaos.mutations import TEXTS, as_file, garbled, mutated, sample, spliced, written

HANG_S = 5  # Of CPU, for one input.
NOWHERE = "http://127.0.0.1:1"  # Nothing here sends a request.
MARKDOWN = (
    "# A\n\n*b* [c](https://a.test) `d` <@U1> <https://a.test|e>\n\n1. f\n   > g\n\n|h|i|\n|-|-|\n|j|k|\n"
)


def document(dice):
    text = yaml.safe_dump(
        {"a": (shared := sample("case")), "b": shared}, default_flow_style=dice.random() < 0.3
    )
    data = (text + "c: {<<: *id001, d: !!str 1}\ne: |\n  f\n").encode(dice.choice(["utf-8"] * 5 + ["utf-16"]))
    jsontext.encode(documents.parse(garbled(dice, data), "file"))


def _api(dice, name):
    found = description.read(as_file(dice, sample(name)), "", fetch=None, base_url=NOWHERE)
    jsontext.encode(found)
    for contract in found.contracts:
        _use(dice, contract, wire.build)


def _use(dice, contract, build):
    """A tool that was imported must also be offered and called."""
    jsontext.loads(offer_definition.define(contract, (), dice.choice([100, 5000]), 8000))
    known = contract.input_schema.get("properties", ())
    arguments = {name: value for name, value in sample("arguments").items() if name in known}
    for damaged in (False, True):
        with suppress(Refusal):
            given = _received(dice, arguments) if damaged else arguments
            build(contract, Validator(contract.input_schema).check(given))


def openapi(dice):
    _api(dice, "openapi")


def swagger(dice):
    _api(dice, "swagger")


def postman(dice):
    _api(dice, "postman")


def tool_listing(dice):
    node = json.dumps(sample("openapi")["components"]["schemas"]["Node"]).replace(
        "#/components/schemas/Node", "#"
    )
    tools = [{"name": "change", "description": "Change it.", "schema": json.loads(node), "annotations": {}}]
    listed = [_received(dice, tools[0])]
    settings = ConnectorSettings(type="http", base_url=NOWHERE)
    for contract in listing.read(listed, listing.Spelling("schema", "read"), settings).contracts:
        _use(dice, contract, lambda _, arguments: jsontext.encode(arguments))


def tool_result(dice):
    blocks = [
        {"type": "text", "text": json.dumps(sample("record"))},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]
    blocks.append({"type": "resource", "resource": {"uri": "a:b", "blob": "AAAA"}})
    answer = _received(dice, {"content": blocks, "structuredContent": sample("record"), "isError": False})
    try:  # As the MCP library does first.
        answer = CallToolResult.model_validate(answer).model_dump(by_alias=True, exclude_none=True)
    except ValidationError as error:
        raise Invalid.of(error) from None
    content = Masker().mask(mcp_result(answer).content)
    jsontext.loads(jsontext.encode(results.fit(content, "call", dice.choice([1000, 16_000]))))
    if isinstance(asked := _received(dice, {"path": "data.0", "offset": 0, "fields": ["name"]}), dict):
        results.select(content, asked)


def configuration(dice):
    with TemporaryDirectory() as folder:
        (file := Path(folder, "baize.yaml")).write_bytes(as_file(dice, sample("config")))
        if dice.random() < 0.1:
            file.with_name(".env").write_bytes(
                b'FUZZ_KEY="%b"' % garbled(dice, b"key").replace(b'"', b"").replace(b"\\", b"")
            )
        for settings in config.load(file).inbox:
            Channel(settings, []).read(Headers(), json.dumps(sample("delivery")).encode())


def inbox(dice):
    settings = sample("config")["inbox"][0] | {"secret": "whsec_" + "A" * 32}
    if dice.random() < 0.2:
        settings["template"] = {part: spliced(dice, text) for part, text in settings["template"].items()}
    elif (scheme := dice.choice(list(SCHEMES))) != "hmac":
        settings |= {"scheme": scheme, "signature": None, "template": {}}
    channel, body = Channel(InboxChannel(**settings), list(DEFAULT_KEYS)), as_file(dice, sample("delivery"))
    headers = channel.settings.verifier.sign(settings["secret"], body)
    if dice.random() < 0.3:  # Headers arrive as Latin-1, on one line.
        name = dice.choice(list(headers))
        headers[name] = " ".join(garbled(dice, headers[name].encode()).decode("latin-1").splitlines())
    jsontext.encode(channel.read(Headers(headers), channel.verified(Headers(headers), body)).input)


def some_package(dice):
    part = dice.choice(["events", "messages"])
    return as_file(dice, {"case": sample("case"), part: sample(part)})


def package(dice):
    for found in read_packages(some_package(dice), dice.choice(["file.json", "file.jsonl"])):
        if isinstance(found, Package) and not found.scored().error:
            jsontext.encode(Redaction(DEFAULT_KEYS).knowing(found.events).package(found).case.written())


def model_reply(dice):
    chunks = mutated(dice, sample("chunks"))
    stream = b"".join(
        f"data: {written(chunk)}\n\n".encode() for chunk in (chunks if type(chunks) is list else [])
    )
    stream = garbled(dice, stream) if dice.random() < 0.1 else stream
    cut = dice.randint(0, len(stream))
    whole = {"choices": [{"message": sample("messages")[2]}], "usage": sample("chunks")[-1]["usage"]}
    with suppress(ModelError):  # Not `complete`, which would wait and ask again.
        jsontext.encode(_model()._read_stream(iter([stream[:cut], stream[cut:]]), len))
    with suppress(ModelError):
        jsontext.encode(_model()._read_whole(as_file(dice, whole)))


def some_skill(dice):
    """A file's bytes and name."""
    front, cases = {"name": "triage", "description": "Sort tickets.", "tools": ["get_*"]}, [sample("case")]
    damaged = dice.choice(["front", "text", "cases", "names", "zip"])
    front = mutated(dice, front) if damaged == "front" else front
    text = f"---\n{json.dumps(front)}\n---\nRead first.\n".encode()
    if damaged in ("front", "text"):
        return garbled(dice, text) if damaged == "text" else text, "SKILL.md"
    folder = spliced(dice, "triage").replace("\0", "") if damaged == "names" else "triage"
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        evaluation = as_file(dice, cases) if damaged == "cases" else json.dumps(cases)
        for name, data in {"SKILL.md": text, "EVAL.yaml": evaluation}.items():
            packed.writestr(zipfile.ZipInfo(f"{folder}/{name}"), data, zipfile.ZIP_DEFLATED)
    return garbled(dice, archive.getvalue()) if damaged == "zip" else archive.getvalue(), "skill.zip"


def skill(dice):
    read_upload(*some_skill(dice)).cases()


def markdown(dice):
    text = spliced(dice, spliced(dice, MARKDOWN)) + dice.choice(TEXTS)[:20] * dice.choice([1, 500])
    filters.markdown(text)
    jsontext.encode(slack.reply(text, NOWHERE))
    slack.heard(text, "U1")


def _received(dice, value):
    try:
        return jsontext.receive(written(mutated(dice, value)))
    except ValueError as error:
        raise Invalid(str(error)) from None


@cache
def _model():
    return Model(ModelSettings(base_url=NOWHERE, name="fuzzed"))


TARGETS = {
    target.__name__: target
    for target in (
        *(document, openapi, swagger, postman, tool_listing, tool_result),
        *(configuration, inbox, package, model_reply, skill, markdown),
    )
}


class Hang(BaseException):
    pass


def fuzz(target, seed, inputs):
    """How many inputs were accepted, and for each distinct failure the first that caused it."""

    def interrupt(*_):
        raise Hang

    accepted, found, before = 0, {}, signal.signal(signal.SIGVTALRM, interrupt)
    for number in range(inputs):
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_S)
        try:
            target(random.Random(f"{seed} {number}"))
            accepted += 1
        except Refusal:
            pass
        except (Exception, Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if f"{os.sep}baize{os.sep}" in frame.filename] or frames
            where = f"{type(error).__name__} at {Path(last[-1].filename).name}:{last[-1].lineno}"
            found.setdefault(where, f"{target.__name__}, input {number}: {where}: {ascii(str(error))[:200]}")
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)
    return accepted, list(found.values())
