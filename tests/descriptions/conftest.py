import http.client
import json
from contextlib import closing
from dataclasses import replace

import pytest

from baize import jsontext
from baize.connectors import description, wire
from baize.tools.validation import Validator
from tests.stub import Stub


@pytest.fixture(scope="module")
def service():
    with Stub() as stub:
        yield stub


@pytest.fixture
def read(service):
    def read(document, location="", **options):
        if "swagger" not in document and "item" not in document:
            document = {"openapi": "3.0.3"} | document
        options = {"fetch": None, "base_url": service.url} | options
        return description.read(json.dumps(document).encode(), location, **options)

    return read


@pytest.fixture
def tool(read):
    """The tool that one operation becomes."""

    def tool(route="POST /things", document=None, **operation):
        method, path = route.split()
        found = read({"paths": {path: {method.lower(): operation}}} | (document or {}))
        assert found.skipped == ()
        return found.contracts[0]

    return tool


@pytest.fixture
def send(service):
    """What the service receives, from a binding that has been through storage."""

    def send(contract, /, **arguments):
        contract = replace(contract, binding=jsontext.loads(json.dumps(contract.binding, sort_keys=True)))
        request = wire.build(contract, Validator(contract.input_schema).check(arguments))
        assert request.url.startswith(service.url)
        with closing(http.client.HTTPConnection("127.0.0.1", service.server_port)) as connection:
            connection.request(request.method, request.url[len(service.url) :], request.body, request.headers)
            connection.getresponse().read()
        return service.seen[-1]

    return send
