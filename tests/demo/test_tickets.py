import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
from openapi_core import OpenAPI
from openapi_core.contrib.requests import RequestsOpenAPIRequest, RequestsOpenAPIResponse
from werkzeug.serving import make_server

from baize.demo import tickets


@contextmanager
def served(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def caller(url):
    def call(method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"Authorization": f"Bearer {tickets.TOKEN}"} | headers
        return requests.request(method, url + path, json=body, headers=headers)

    return call


@pytest.fixture
def call():
    with served(tickets.create_app()) as url:
        yield caller(url)


def test_every_operation_behaves_as_its_description_says(call):
    description = OpenAPI.from_dict(call("GET", "/openapi.json").json())
    responses = [
        call("GET", "/tickets?status=open&limit=2&offset=1"),
        call("GET", "/tickets/1"),
        call("POST", "/tickets", {"title": "Lift is stuck", "priority": "high"}),
        call("PATCH", "/tickets/9", {"status": "closed"}),
    ]
    for response in responses:
        asked = RequestsOpenAPIRequest(response.request)
        description.validate_request(asked)
        description.validate_response(asked, RequestsOpenAPIResponse(response))
    page, _, created, closed = (response.json() for response in responses)
    assert ([ticket["id"] for ticket in page["tickets"]], page["total"]) == ([6, 4], 6)
    assert (created["id"], created["status"], closed["status"]) == (9, "open", "closed")


@pytest.mark.parametrize("path", ["/tickets", "/tickets/1", "/_requests"])
@pytest.mark.parametrize("given", ["", "Bearer wrong", "Bearer é"])
def test_the_api_needs_the_token(call, path, given):
    assert call("GET", path, Authorization=given).status_code == 401


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("PATCH", "/tickets/1", {"status": "gone"}, 400),
        ("PATCH", "/tickets/1", None, 400),
        ("PATCH", "/tickets/99", {"status": "closed"}, 404),
        ("GET", "/tickets/" + "9" * 30, None, 404),
        ("GET", "/tickets?limit=0", None, 400),
        ("POST", "/tickets", {"title": "  "}, 400),
        ("POST", "/tickets", {"title": "x" * 200_000}, 413),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(call, method, path, body, status):
    before = call("GET", "/tickets").json()
    response = call(method, path, body)
    assert response.status_code == status
    assert response.json()["error"]["message"]
    assert call("GET", "/tickets").json() == before


def test_of_writes_that_rest_on_one_read_only_the_first_applies(call):
    etag = call("GET", "/tickets/1").headers["ETag"]
    assert call("PATCH", "/tickets/1", {"status": "closed"}, If_Match=f"W/{etag}").status_code == 412
    with ThreadPoolExecutor(8) as pool:
        writes = list(
            pool.map(lambda _: call("PATCH", "/tickets/1", {"status": "closed"}, If_Match=etag), range(8))
        )
    assert sorted(write.status_code for write in writes) == [200] + [412] * 7
    assert call("GET", "/tickets/1").headers["ETag"] != etag


def test_tickets_and_idempotency_keys_survive_a_restart(tmp_path):
    answers = []
    for _ in range(2):
        with served(tickets.create_app(tmp_path / "tickets.db")) as url:
            call = caller(url)
            answers.append(call("POST", "/tickets", {"title": "Once"}, Idempotency_Key="k").json()["id"])
            assert call("POST", "/tickets", {"title": "Other"}, Idempotency_Key="k").status_code == 422
            assert call("GET", "/tickets").json()["total"] == 9
    assert answers == [9, 9]


def test_a_ticket_links_to_a_page_where_its_text_stays_text(call):
    ticket = call("POST", "/tickets", {"title": "<script>x</script>"}).json()
    for page in (requests.get(ticket["html_url"]), call("GET", "/")):
        assert "&lt;script&gt;x" in page.text
        assert "<script>" not in page.text


def test_the_log_lists_api_requests_in_order(call):
    call("GET", "/openapi.json")
    call("GET", "/tickets/2")
    call("PATCH", "/tickets/2", {"status": "closed"}, Idempotency_Key="k", If_Match='"2-1"')
    read, write = call("GET", "/_requests").json()["requests"]
    assert (read["method"], read["path"]) == ("GET", "/tickets/2")
    assert write == {
        "method": "PATCH",
        "path": "/tickets/2",
        "body": '{"status": "closed"}',
        "idempotency_key": "k",
        "if_match": '"2-1"',
        "status": 200,
    }
