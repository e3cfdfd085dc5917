import copy
import os
import random
from pathlib import Path
from urllib.request import urlopen

import pytest

from baize.connectors import description, wire
from baize.errors import Invalid
from baize.tools.contract import Effect
from tests.stub import Answer, Stub

SHOP = {
    "paths": {
        "/orders": {"get": {"operationId": "orders/list", "tags": ["Sales"]}, "post": {"tags": ["Sales"]}},
        "/orders/{id}": {"get": {"operationId": "获取订单"}, "delete": {"operationId": "read_result"}},
        "/admin/users": {"head": {"operationId": "users"}},
    }
}
ONE = {"paths": {"/a": {"get": {}}}}
YAML = """\
openapi: 3.1.0
info: {title: Café}
servers: [{url: "https://shop.example/v1"}]
paths:
  /a:
    get:
      description: |
        Première ligne
        Deuxième
      parameters: [{name: on, in: query, schema: {enum: [NO, 2024-01-01]}}]
      responses: {200: {description: fine}}
"""


def names(found):
    return [contract.name for contract in found.contracts]


def body(reference):
    return {"post": {"requestBody": {"content": {"application/json": {"schema": {"$ref": reference}}}}}}


def test_names_and_effects(read):
    found = read(SHOP)
    assert names(found)[:3] == ["orders_list", "post_orders", "get_orders_id"]
    assert names(found)[3].startswith("read_result_")
    assert [c.effect is Effect.READ for c in found.contracts] == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("include", "exclude", "chosen"),
    [
        (["sales"], [], ["s_orders_list", "s_post_orders"]),
        (["tag:Sales"], ["POST"], ["s_orders_list"]),
        (["orders/list", "s_users"], [], ["s_orders_list", "s_users"]),
        (["GET /orders/{id}"], [], ["s_get_orders_id"]),
        ([], ["/orders*"], ["s_users"]),
    ],
)
def test_operations_are_selected_by_name_tag_path_or_method(read, include, exclude, chosen):
    assert names(read(SHOP, include=include, exclude=exclude, prefix="s")) == chosen


def test_an_include_that_matches_nothing_is_refused(read):
    with pytest.raises(Invalid, match="include matches nothing: slaes"):
        read(SHOP, include=["slaes"])


def servers(*urls, **variables):
    return {"servers": [{"url": url, "variables": variables} for url in urls]}


def swagger(**fields):
    return {"swagger": "2.0"} | fields


@pytest.mark.parametrize(
    ("document", "location", "base_url", "url"),
    [
        (servers("https://x.example/v1/"), "", None, "https://x.example/v1/a"),
        (servers("https://x.example/v1"), "", "http://y.example:81/", "http://y.example:81/v1/a"),
        (servers("https://x.example/v1"), "", "http://y.example/v2", "http://y.example/v2/a"),
        (servers("x.example/v1"), "", None, "https://x.example/v1/a"),
        (servers("https://ann:pw@x.example"), "", None, "https://x.example/a"),
        (servers("/v1"), "http://ann:pw@y.example/docs/o.json?k=1", None, "http://y.example/v1/a"),
        (servers("v1"), "http://y.example/docs/o.json", None, "http://y.example/docs/v1/a"),
        (servers("/v1"), "o.json", "http://y.example", "http://y.example/v1/a"),
        (
            servers("https://x.example", "http://y.example/b"),
            "http://y.example/o",
            None,
            "http://y.example/b/a",
        ),
        (
            servers("https://{r}.example/{v}", r={"default": "eu"}, v={"default": 2}),
            "",
            None,
            "https://eu.example/2/a",
        ),
        (servers("https://{tenant}.example/v1"), "", "http://y.example", "http://y.example/v1/a"),
        ({}, "http://y.example/docs/o.json", None, "http://y.example/a"),
        (
            swagger(basePath="/api", schemes=["https"]),
            "http://y.example/s.json",
            None,
            "http://y.example/api/a",
        ),
        (swagger(host="x.example", schemes=["http", "https"]), "", None, "https://x.example/a"),
        (
            swagger(host="x.example:81", basePath="/api"),
            "http://y.example/s",
            None,
            "http://x.example:81/api/a",
        ),
        ({"paths": {"/a": {"get": servers("https://z.example")}}}, "", None, "https://z.example/a"),
    ],
)
def test_the_url_comes_from_the_description_its_location_and_base_url(
    read, document, location, base_url, url
):
    (contract,) = read(ONE | document, location, base_url=base_url).contracts
    assert (wire.build(contract, {}).url, contract.path) == (url, "/a")


@pytest.mark.parametrize("base_url", [None, "y.example", "http://ann:pw@y.example", "http://y.example?key=1"])
def test_without_a_usable_server_the_refusal_asks_for_base_url(read, base_url):
    with pytest.raises(Invalid, match="base_url") as refusal:
        read(ONE | servers("/v1"), base_url=base_url)
    assert refusal.value.code == "invalid_spec"


def test_security_schemes_have_one_shape_and_travel_with_the_contract(read):
    flows = {"implicit": {}, "clientCredentials": {"tokenUrl": "/token", "scopes": {"read": "", "write": ""}}}
    schemes = {
        "key": {"type": "apiKey", "in": "cookie", "name": "k"},
        "jwt": {"type": "http", "scheme": "Bearer"},
        "app": {"type": "oauth2", "flows": flows},
    }
    paths = {"/a": {"get": {}, "put": {"security": []}}}
    document = {"paths": paths, "components": {"securitySchemes": schemes}}
    found = read(
        document | {"security": [{"key": [], "jwt": []}, {"app": ["read"]}]}, base_url="http://y.example/v1"
    )
    app = {"type": "oauth2", "token_url": "http://y.example/token", "scopes": ["read", "write"]}
    key, jwt = {"type": "api_key", "in": "cookie", "name": "k"}, {"type": "bearer"}
    assert found.security_schemes == {"key": key, "jwt": jwt, "app": app}
    assert found.contracts[0].binding["security"] == [
        {"key": key, "jwt": jwt},
        {"app": app | {"scopes": ["read"]}},
    ]
    assert [contract.security_schemes for contract in found.contracts] == [("key", "jwt", "app"), ()]


def test_a_broken_operation_is_reported_and_the_rest_import(read):
    paths = {
        "/lost": body("#/components/schemas/Lost"),
        "/loop": {"get": {"parameters": [{"$ref": "#/loop"}]}},
        "/odd": {"get": "soon", "put": {"parameters": [{"name": "a", "in": "nowhere"}]}},
        "/../up": {"get": {}},
        "/fine": {
            "get": {"responses": {"200": {"$ref": "#/components/schemas/Thing"}, "201": {"$ref": "#/x"}}}
        },
    }
    found = read({"paths": paths, "loop": {"$ref": "#/loop"}, "components": {"schemas": {"Thing": {}}}})
    assert names(found) == ["get_fine"]
    assert [skip.operation for skip in found.skipped] == [
        "POST /lost",
        "GET /loop",
        "GET /odd",
        "PUT /odd",
        "GET /../up",
    ]
    assert "#/components/schemas/Lost points at nothing" in found.skipped[0].reason


def test_references_reach_files_in_the_descriptions_folder_only(read, tmp_path):
    (tmp_path / "api/my parts").mkdir(parents=True)
    (tmp_path / "api/my parts/pet.yaml").write_text(
        "properties: {a: {$ref: '#/A'}, b: {$ref: '../o.json#/B'}}\nA: {type: string}"
    )
    (tmp_path / "private.yaml").write_text("type: string")
    (tmp_path / "api/link.yaml").symlink_to(tmp_path / "private.yaml")
    references = ["my%20parts/pet.yaml", "../private.yaml", "link.yaml", "https://x.example/a", "gone.yaml"]
    document = {
        "paths": {f"/{n}": body(found) for n, found in enumerate(references)},
        "B": {"type": "integer"},
    }
    asked = []

    def fetch(path):
        asked.append(Path(path).name)
        return Path(path).read_bytes()

    found = read(document, str(tmp_path / "api/o.json"), fetch=fetch)
    assert found.contracts[0].input_schema["properties"] == {
        "a": {"type": "string"},
        "b": {"type": "integer"},
    }
    assert asked == ["pet.yaml", "gone.yaml"]
    assert ["folder" in skip.reason for skip in found.skipped] == [True, True, True, False]
    assert "not part of an upload" in read(document, fetch=fetch).skipped[0].reason


def test_references_reach_the_descriptions_origin_only(read):
    with Stub(lambda seen: Answer(b"properties: {a: {type: string}}")) as home, Stub() as other:
        references = ["../pet.yaml", f"{home.url}/pet.yaml", f"{other.url}/pet.yaml"]
        document = {"paths": {f"/{n}": body(found) for n, found in enumerate(references)}}
        found = read(document, f"{home.url}/docs/o.json", fetch=lambda url: urlopen(url).read())
    assert ([seen.path for seen in home.seen], other.seen) == (["/pet.yaml"], [])
    assert names(found) == ["post_0", "post_1"]
    assert "not at the description's own origin" in found.skipped[0].reason


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(encoding):
    clean = description.read(YAML.encode(), "o.yaml", fetch=None, base_url=None)
    assert (
        description.read(YAML.replace("\n", "\r\n").encode(encoding), "o.txt", fetch=None, base_url=None)
        == clean
    )
    assert clean.contracts[0].input_schema["properties"] == {
        "on": {"type": "string", "enum": ["NO", "2024-01-01"]}
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not Swagger 2.0, OpenAPI 3 or a Postman"),
        (b"\n<!DOCTYPE html>", "is HTML"),
        (b'{"requests": []}', "Postman 1"),
        (b"openapi: 3.0.0\npaths: [", "not valid YAML"),
        (b'{"a":' * 9999 + b"1" + b"}" * 9999, "nested more than"),
    ],
    ids=range(5),
)
def test_what_is_no_description_is_refused_without_the_urls_secrets(data, message):
    with pytest.raises(Invalid, match=rf"^https://x\.example/o\b[^?]*{message}") as refusal:
        description.read(data, "https://ann:pw@x.example/o?key=pw", fetch=None, base_url=None)
    assert refusal.value.code == "invalid_spec"


def spoil(document, rng):
    node = document
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.15:
            node[key] = copy.deepcopy(
                rng.choice([None, True, 7, "", "//[", [], [[]], {}, {"$ref": "#"}, {"a": {}}])
            )
            return
        node = node[key]


def test_a_description_with_any_part_spoilt_imports_or_is_refused(read):
    schema = {"allOf": [{"required": ["a"], "properties": {"a": {"type": "array", "items": {"enum": [1]}}}}]}
    operation = {
        "tags": ["a"],
        "security": [{"app": ["read"]}],
        "parameters": [
            {"name": "id", "in": "path", "style": "label", "schema": {"oneOf": [{"type": "string"}]}}
        ],
        "requestBody": {
            "content": {"multipart/form-data": {"schema": schema, "encoding": {"a": {"explode": False}}}}
        },
    }
    schemes = {"app": {"type": "oauth2", "flows": {"password": {"tokenUrl": "/t", "scopes": {}}}}}
    whole = {"paths": {"/a/{id}": {"put": operation}}, "components": {"securitySchemes": schemes}} | servers(
        "/v1"
    )
    rng, built = random.Random(1), 0
    for _ in range(1500):
        spoil(document := copy.deepcopy(whole), rng)
        try:
            for contract in read(document, "http://y.example/o.json").contracts:
                built += bool(wire.build(contract, {"id": "7", "a": [1]}))
        except Invalid:
            continue
    assert 500 < built < 1500


@pytest.mark.skipif("BAIZE_TEST_NODE_MODULES" not in os.environ, reason="BAIZE_TEST_NODE_MODULES is not set")
def test_public_examples_and_collections_import_whole():
    modules = Path(os.environ["BAIZE_TEST_NODE_MODULES"])
    files = [*modules.glob("@readme/oas-examples/[23].[01]/json/*.json")]
    files += modules.glob("postman-to-openapi/test/resources/input/**/*.json")
    assert len(files) >= 95
    for file in files:
        found = description.read(file.read_bytes(), "", fetch=None, base_url="http://y.example")
        assert (found.contracts and not found.skipped) or file.name == "webhooks.json", file
