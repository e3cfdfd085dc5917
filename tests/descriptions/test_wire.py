from io import BytesIO
from urllib.parse import unquote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from werkzeug.formparser import FormDataParser
from werkzeug.http import parse_options_header

from baize.connectors import wire
from baize.errors import Invalid

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
FILE = {"type": "string", "format": "binary"}
COLOURS, RGB = ["blue", "black"], {"R": 100, "G": 200}
SWAGGER = {"swagger": "2.0"}


def parameter(name, place, schema=None, **more):
    return {"name": name, "in": place, "schema": schema or {}} | more


def body(schema, media_type="application/json", **media):
    return {"content": {media_type: {"schema": schema} | media}}


def fields(**properties):
    return {"type": "object", "properties": properties}


def parts(seen):
    media_type, options = parse_options_header(seen.headers["Content-Type"])
    return FormDataParser().parse(BytesIO(seen.body), media_type, len(seen.body), options)[1:]


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "target"),
    [
        ("path", "simple", False, COLOURS, "/a/blue,black"),
        ("path", "simple", False, RGB, "/a/R,100,G,200"),
        ("path", "simple", True, RGB, "/a/R=100,G=200"),
        ("path", "label", False, "blue", "/a/.blue"),
        ("path", "label", False, COLOURS, "/a/.blue,black"),
        ("path", "label", True, RGB, "/a/.R=100.G=200"),
        ("path", "matrix", False, COLOURS, "/a/;c=blue,black"),
        ("path", "matrix", True, COLOURS, "/a/;c=blue;c=black"),
        ("path", "matrix", True, RGB, "/a/;R=100;G=200"),
        ("query", None, None, COLOURS, "/a?c=blue&c=black"),
        ("query", None, None, RGB, "/a?R=100&G=200"),
        ("query", "form", False, ["a,b", "c"], "/a?c=a%2Cb,c"),
        ("query", "form", False, RGB, "/a?c=R,100,G,200"),
        ("query", "spaceDelimited", None, COLOURS, "/a?c=blue%20black"),
        ("query", "pipeDelimited", False, COLOURS, "/a?c=blue%7Cblack"),
        ("query", "deepObject", True, RGB, "/a?c%5BR%5D=100&c%5BG%5D=200"),
        ("query", "deepObject", True, {"a": {"b": [1]}}, "/a?c%5Ba%5D%5Bb%5D%5B%5D=1"),
    ],
)
def test_styles_go_on_the_wire_as_the_specification_shows(tool, send, place, style, explode, value, target):
    declared = parameter("c", place, style=style, explode=explode)
    assert (
        send(tool("GET /a/{c}" if place == "path" else "GET /a", parameters=[declared]), c=value).target
        == target
    )


@pytest.mark.parametrize(
    ("collection", "query"),
    [(None, "c=1,2"), ("ssv", "c=1%202"), ("tsv", "c=1%092"), ("pipes", "c=1%7C2"), ("multi", "c=1&c=2")],
)
def test_collection_formats_apply_to_queries_and_forms(tool, send, collection, query):
    array = {"name": "c", "type": "array", "items": NUMBER, "collectionFormat": collection}
    assert (
        send(tool("GET /a", SWAGGER, parameters=[array | {"in": "query"}]), c=[1, 2]).target == f"/a?{query}"
    )
    assert (
        send(tool("POST /a", SWAGGER, parameters=[array | {"in": "formData"}]), c=[1, 2]).body.decode()
        == query
    )


def test_headers_cookies_and_json_parameters_arrive(tool, send):
    as_json = {
        "name": "filter",
        "in": "query",
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
    contract = tool("GET /a", parameters=[parameter("X-Ids", "header"), parameter("tone", "cookie"), as_json])
    seen = send(contract, **{"X-Ids": [1, 2], "tone": "a; b=c", "filter": {"x": [True]}})
    assert (seen.headers["X-Ids"], seen.headers["Cookie"]) == ("1,2", "tone=a%3B%20b%3Dc")
    assert seen.query == {"filter": ['{"x":[true]}']}


def test_false_zero_and_empty_are_sent_and_null_only_where_it_is_allowed(tool, send):
    query = [parameter(name, "Query") for name in "abcd"]
    schema = fields(e={"type": "boolean"}, f=NUMBER, g=TEXT, h=TEXT, i=TEXT | {"nullable": True})
    contract = tool(parameters=query, requestBody=body(schema))
    seen = send(contract, a=False, b=0, c="", d=None, e=False, f=0, g="", h=None, i=None)
    assert seen.target == "/things?a=false&b=0&c="
    assert seen.json == {"e": False, "f": 0, "g": "", "i": None}


def test_one_name_in_three_places_arrives_in_each(tool, send):
    declared = [parameter("id", "query"), parameter("id", "path")]
    contract = tool("PUT /a/{id}", parameters=declared, requestBody=body(fields(id=NUMBER, title=TEXT)))
    seen = send(contract, id=1, query_id=2, body_id=3)
    assert (seen.target, seen.json) == ("/a/1?id=2", {"id": 3})


@pytest.mark.parametrize("value", ["", ".", "..", "../admin", "a/../b", "a\\..\\b", "..;x", []])
def test_a_path_value_that_could_reach_another_endpoint_is_refused(tool, value):
    with pytest.raises(Invalid, match="id is part of the path"):
        wire.build(tool("GET /a/{id}/b"), {"id": value})


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("/?#%&=+ ;{}白a\r\n", min_size=1))
def test_any_text_stays_one_segment_and_one_query_value(tool, send, value):
    seen = send(
        tool("GET /a/{id}/b", parameters=[parameter("q", "query", allowReserved=True)]), id=value, q=value
    )
    assert [unquote(segment) for segment in seen.path.split("/")] == ["", "a", value, "b"]
    assert seen.query == {"q": [value]}


@pytest.mark.parametrize(
    ("media_type", "schema", "arguments", "content"),
    [
        ("application/json", {"type": "array"}, {"items": [1]}, b"[1]"),
        ("application/json", TEXT, {"value": "a"}, b'"a"'),
        ("application/json", {"type": "boolean"}, {"value": False}, b"false"),
        ("application/json", fields(a=TEXT), {}, b"{}"),
        ("application/merge-patch+json", {"type": "object"}, {"b": 1, "a": None}, b'{"a":null,"b":1}'),
        ("application/x-ndjson", {"type": "array"}, {"items": [{"a": 1}, 2]}, b'{"a":1}\n2\n'),
        ("text/plain", TEXT, {"value": "a b"}, b"a b"),
        ("text/plain; charset=gbk", TEXT, {"value": "白"}, "白".encode("gbk")),
        ("text/plain", {"type": "object", "format": "file"}, {"value": "a b"}, b"a b"),
        ("application/xml", TEXT, {"value": "<a/>"}, b"<a/>"),
        ("image/png", FILE, {"value": "data:image/png;base64,AP8="}, b"\x00\xff"),
        (
            "application/x-www-form-urlencoded",
            fields(a=TEXT, b={}),
            {"a": "&", "b": [1, 2]},
            b"a=%26&b=1&b=2",
        ),
        ("application/x-www-form-urlencoded", fields(a={}), {"a": {"b": 1}}, b"a=%7B%22b%22%3A1%7D"),
    ],
)
def test_a_body_is_sent_in_its_declared_media_type(tool, send, media_type, schema, arguments, content):
    seen = send(tool(requestBody=body(schema, media_type)), **arguments)
    assert (seen.headers["Content-Type"], seen.body) == (media_type, content)


def test_json_is_preferred_for_the_body_and_the_reply(tool, send):
    content = {"content": {kind: {"schema": fields(a=TEXT)} for kind in ("text/xml", "application/json")}}
    seen = send(tool(requestBody=content, responses={"200": content}), a="b")
    assert (seen.json, seen.headers["Accept"]) == ({"a": "b"}, "application/json")


def test_a_required_accept_parameter_is_sent_without_asking(tool, send):
    accept = parameter("accept", "header", {"default": "application/vnd.v2+json"}, required=True)
    assert send(tool("GET /a", parameters=[accept])).headers["Accept"] == "application/vnd.v2+json"


def test_delete_has_a_body_only_when_it_is_given_one(tool, send):
    contract = tool("DELETE /a", requestBody=body(fields(why=TEXT)))
    assert send(contract, why="spam").json == {"why": "spam"}
    assert send(contract).body == b""


def test_multipart_carries_fields_objects_and_files_the_same_way_each_time(tool, send):
    schema = fields(note=TEXT, meta={"type": "object"}, files={"type": "array", "items": FILE})
    contract = tool(requestBody=body(schema, "multipart/form-data"))
    arguments = {
        "note": "é\r\n--",
        "meta": {"a": 1},
        "files": ["hi", "data:image/png;name=a%22.png;base64,AP8="],
    }
    form, files = parts(seen := send(contract, **arguments))
    assert form.to_dict() == {"note": "é\r\n--", "meta": '{"a":1}'}
    assert [(file.filename, file.content_type, file.read()) for file in files.getlist("files")] == [
        ("files", "application/octet-stream", b"hi"),
        ('a".png', "image/png", b"\x00\xff"),
    ]
    assert send(contract, **dict(reversed(arguments.items()))).body == seen.body


def test_a_swagger_file_parameter_makes_the_body_multipart(tool, send):
    contract = tool("POST /a", SWAGGER, parameters=[{"name": "log", "in": "formData", "type": "file"}])
    assert parts(send(contract, log="line"))[1]["log"].read() == b"line"


def test_xml_follows_the_schemas_names_and_order(tool, send):
    tags = {"type": "array", "xml": {"wrapped": True}, "items": {"xml": {"name": "tag"}}}
    pet = fields(id=NUMBER | {"xml": {"attribute": True}}, name=TEXT, tags=tags)
    request_body = body({"$ref": "#/components/schemas/Pet"}, "application/xml")
    contract = tool("PUT /a", {"components": {"schemas": {"Pet": pet}}}, requestBody=request_body)
    seen = send(contract, tags=["x"], name="<b>", id=7)
    assert seen.body.endswith(b'<Pet id="7"><name>&lt;b&gt;</name><tags><tag>x</tag></tags></Pet>')


def test_an_unknown_argument_is_refused_unless_the_body_takes_others(tool, send):
    with pytest.raises(Invalid, match=r"no argument 'titel'.*title"):
        wire.build(tool(requestBody=body(fields(title=TEXT))), {"titel": "a"})
    contract = tool("PUT /a/{id}", requestBody=body(fields(title=TEXT) | {"additionalProperties": NUMBER}))
    assert send(contract, id="a", body_id=2, extra="1").json == {"id": 2, "extra": 1}


def test_no_argument_sets_a_credential_or_a_header_of_the_runtime(read):
    headers = [
        "Authorization",
        "host",
        "Idempotency-Key",
        "X-Baize-Run-Id",
        "X-HTTP-Method-Override",
        "Cookie",
    ]
    declared = [parameter(name, "header", required=True) for name in [*headers, "sudo", "X-Api-Key", "X-Own"]]
    declared += [
        parameter("t", "query"),
        parameter("access_token", "query"),
        parameter("page_token", "query"),
    ]
    schemes = {
        name: {"type": "apiKey", "in": place, "name": name}
        for name, place in [("Sudo", "header"), ("t", "query")]
    }
    document = {
        "paths": {"/a": {"get": {"parameters": declared}}},
        "components": {"securitySchemes": schemes},
    }
    found = read(document, auth_headers=["x-own"])
    assert list(found.contracts[0].input_schema["properties"]) == ["page_token"]
    assert found.security_schemes["X-Api-Key"] == {"type": "api_key", "in": "header", "name": "X-Api-Key"}


@pytest.mark.parametrize("key", ["T", "tenant", "api_key", "_method"])
def test_an_exploded_object_cannot_pose_as_another_parameter(tool, key):
    document = {"components": {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "t"}}}}
    contract = tool(
        "GET /a", document, parameters=[parameter("where", "query"), parameter("tenant", "query")]
    )
    with pytest.raises(Invalid, match=f"where cannot hold '{key}'"):
        wire.build(contract, {"where": {key: "x"}})


@pytest.mark.parametrize("value", ["a\r\nHost: b", "a\x00", "白"])
def test_a_header_holds_one_line_of_ascii(tool, value):
    with pytest.raises(Invalid, match="one line of ASCII"):
        wire.build(tool(parameters=[parameter("X-Note", "header")]), {"X-Note": value})


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/a/{id}?comp=list#Variant", "/a/7?comp=list"),
        ("/a?id={id}", "/a?id=7"),
        ("/a/:id", "/a/7"),
        ("/café/{id+}:run", "/caf%C3%A9/7:run"),
    ],
)
def test_paths_as_descriptions_really_write_them(tool, send, path, target):
    assert send(tool(f"GET {path}", parameters=[parameter("id", "path")]), id=7).target == target
