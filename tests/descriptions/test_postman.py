import re
from unicodedata import normalize

import pytest

from baize import jsontext
from baize.connectors import wire
from baize.errors import Invalid


def rows(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def collection(*requests, **more):
    items = [{"name": f"Request {n}", "request": request} for n, request in enumerate(requests)]
    return {"info": {"name": "Shop"}, "item": items} | more


@pytest.fixture
def posting(read):
    def posting(mode, content, **more):
        request = {"method": "POST", "url": "{{base}}/a", "body": {"mode": mode, mode: content}} | more
        (contract,) = read(collection(request)).contracts
        return contract

    return posting


def test_folders_variables_and_both_kinds_of_url(read):
    url = {
        "host": ["{{base}}"],
        "path": ["{{version}}", "orders", ":order", "lines", "{{lineId}}"],
        "query": [*rows(page="1"), {"key": "sort", "disabled": True}],
    }
    inner = {
        "name": "Lines",
        "variable": rows(version="v2"),
        "item": [{"name": "Get a line", "request": {"url": url}}],
    }
    items = [
        {"name": "Orders", "item": [inner]},
        {"name": "状态", "request": "{{base}}/{{version}}/status?full=1"},
    ]
    variables = rows(base="https://{{host}}/api/", host="shop.example", version="v1", lineId="42")
    line, status = read({"item": items, "variable": variables}, base_url=None).contracts
    assert (line.name, line.tags, status.name) == ("get_a_line", ("Orders", "Lines"), "get_v1_status")
    request = wire.build(line, {"order": "a/b", "lineId": 7, "sort": "new"})
    assert request.url == "https://shop.example/api/v2/orders/a%2Fb/lines/7?sort=new"
    assert wire.build(status, {"full": 0}).url == "https://shop.example/api/v1/status?full=0"


def test_an_unset_host_variable_asks_for_base_url(read):
    with pytest.raises(Invalid, match="Set base_url"):
        read(collection("{{base}}/a"), base_url=None)


def test_raw_json_with_comments_and_bare_variables_gives_flat_arguments(posting, send):
    contract = posting("raw", '{\n"url": "http://a", // where\n"count": {{n}}, "tags": ["x"],\n}')
    assert list(contract.input_schema["properties"]) == ["url", "count", "tags"]
    assert send(contract, count=2, other=True).json == {"count": 2, "other": True}


def test_every_body_mode_is_sent_as_postman_would(posting, send):
    assert send(posting("urlencoded", rows(a="1", b="x")), a=2, b="é").body == b"a=2&b=%C3%A9"
    assert b'name="f"; filename="f"' in send(posting("formdata", [{"key": "f", "type": "file"}]), f="hi").body
    assert send(posting("file", {}), value="hi").headers["Content-Type"] == "application/octet-stream"
    assert send(posting("raw", "[1]"), items=[2]).json == [2]
    xml = send(posting("raw", "<a>1</a>", header=rows(**{"content-type": "text/xml"})), value="<a>2</a>")
    assert (xml.headers["Content-Type"], xml.body) == ("text/xml", b"<a>2</a>")
    graphql = posting("graphql", {"query": "query($n: Int) { a(n: $n) }", "variables": '{"n": 1}'})
    assert send(graphql, variables={"n": 2}).json == {
        "query": "query($n: Int) { a(n: $n) }",
        "variables": {"n": 2},
    }


def test_plain_headers_are_sent_unless_an_argument_replaces_them(read, send):
    headers = [*rows(**{"X-Version": "2"}), {"key": "X-Debug", "value": "1", "disabled": True}]
    (contract,) = read(collection({"url": "/a", "header": headers})).contracts
    assert (send(contract).headers["X-Version"], send(contract).headers["X-Debug"]) == ("2", None)
    assert send(contract, **{"X-Version": "3"}).headers["X-Version"] == "3"


def test_auth_is_inherited_and_becomes_security_schemes(read):
    key = {"type": "apikey", "apikey": rows(key="k", value="x", **{"in": "query"})}
    requests = [{"url": "/a"}, {"url": "/b", "auth": {"type": "noauth"}}, {"url": "/c?k=x", "auth": key}]
    found = read(collection(*requests, auth={"type": "basic", "basic": {"username": "ann", "password": "x"}}))
    assert [contract.security_schemes for contract in found.contracts] == [("basic",), (), ("k",)]
    assert found.security_schemes["k"] == {"type": "api_key", "in": "query", "name": "k"}
    assert found.contracts[2].input_schema["properties"] == {}


def test_no_credential_in_a_collection_reaches_a_tool(read):
    def post(mode, content):
        return {"method": "POST", "url": "{{base}}/a", "body": {"mode": mode, mode: content}}

    headers = {
        "Authorization": "Bearer LEAKa",
        "X-Api-Key": "LEAKb",
        "Cookie": "s=LEAKc",
        "X-Shop": "LEAK0123456789abcdef",
    }
    requests = [
        {"url": "https://ann:LEAKd@x.example/a?api_key=LEAKe&token=LEAKf&t={{t}}", "header": rows(**headers)},
        {
            "url": "{{base}}/bot{{t}}/{{vault}}",
            "description": "Use LEAKtoken",
            "header": rows(Other="{{vault}}"),
        },
        {"url": "{{base}}/hooks/LEAKtoken/run"},
        {"url": "{{base}}/hooks/LEAKx0123456789abcd", "description": "curl -u LEAKy0123456789abcd"},
        {"url": "{{base}}/a?next=https://ann:LEAKq@x.example"},
        {
            "url": "{{base}}/a",
            "auth": {
                "type": "oauth2",
                "oauth2": rows(clientSecret="LEAKg", accessTokenUrl="http://a/t?s=LEAKh"),
            },
        },
        post("raw", '{"password": "LEAKi", "credentials": {"a": ["LEAKj"]}, "note": "{{t}}"}'),
        post("raw", '<login key="LEAKk"><password>LEAKl</password></login>'),
        post("urlencoded", rows(client_secret="LEAKm")),
        post("graphql", {"query": 'mutation { login(password: "LEAKn") }'}),
    ]
    variables = [
        *rows(base="https://ann:LEAKo@x.example", t="LEAKtoken"),
        {"key": "vault", "value": "LEAKp", "type": "secret"},
    ]
    auth = {"type": "bearer", "bearer": rows(token="{{t}}")}
    found = read(collection(*requests, variable=variables, auth=auth), base_url=None)
    assert [skip.operation for skip in found.skipped] == ["Request 2", "POST /a"]
    assert re.findall(r".{,40}leak.{,10}", jsontext.dumps(found), re.I) == []


def test_a_stand_in_for_a_password_is_still_a_word(read):
    item = {"name": "Reset password", "request": "{{base}}/password/reset"}
    auth = {"type": "basic", "basic": {"password": "password"}}
    assert read({"item": [item], "auth": auth}).contracts[0].name == "reset_password"


def test_variables_that_multiply_are_refused(read):
    variables = rows(**{f"v{n}": f"{{{{v{n + 1}}}}}" * 100 for n in range(8)})
    found = read(collection("{{v0}}/a", "/b", variable=variables))
    assert "expand to more than" in found.skipped[0].reason
    assert [contract.path for contract in found.contracts] == ["/b"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_accents_name_and_select_alike_however_they_are_composed(read, form):
    request = {"name": normalize(form, "Créer"), "request": {"method": "POST", "url": "{{baseUrl}}/orders"}}
    found = read({"item": [{"name": normalize(form, "Café"), "item": [request]}]}, include=["CAFÉ"])
    assert [contract.name for contract in found.contracts] == ["creer"]


@pytest.mark.parametrize("location", ["", "shop.json", "https://docs.example/files/shop.json"])
def test_a_server_from_a_postman_environment_is_base_url_wherever_the_collection_came_from(read, location):
    collection = {"item": [{"name": "Orders", "request": {"url": "{{baseUrl}}/orders"}}]}
    (contract,) = read(collection, location, base_url="https://shop.example").contracts
    assert wire.build(contract, {}).url == "https://shop.example/orders"
    with pytest.raises(Invalid, match=r"{{baseUrl}} has no value. Set base_url"):
        read(collection, location, base_url=None)
