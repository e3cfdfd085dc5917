import pytest

from baize.evidence.grounds import grounds
from baize.evidence.timeline import calls_of
from tests.evidence.runs import answer, ask, call, codes

TICKET = "desk:/tickets/7"


def grounded(events, resource=TICKET, turn=9, **data):
    data = {"target": resource} | data
    calls = calls_of(events + ask("update", effect="write", resource=resource, turn=turn, **data))
    found = grounds(calls, calls[-1])
    return found and found.index


def read(resource=TICKET, turn=1, **data):
    return call("get", effect="read", resource=resource, turn=turn, **data)


def post(target, content, method="POST", turn=2, **data):
    return call("create", content=content, effect="write", target=target, method=method, turn=turn, **data)


def test_the_latest_successful_read_of_the_record_is_the_ground():
    assert grounded(read() + read(turn=2) + read(turn=3, error=True) + read("desk:/tickets/8", 4)) == 1


def test_a_read_in_the_same_turn_or_without_a_result_is_no_ground():
    assert grounded(read(turn=9)) is None
    assert grounded(ask("get", id="open", effect="read", resource=TICKET, turn=1)) is None


def test_a_read_is_preferred_to_the_creation():
    assert grounded(read() + post("desk:/tickets", {"id": 7})) == 0


def test_a_write_without_a_record_has_no_ground():
    assert grounded(call("list", effect="read", turn=1), resource=None) is None


@pytest.mark.parametrize(
    ("target", "content", "resource", "is_ground"),
    [
        ("/tickets", {"id": 9}, "/tickets/9", True),
        ("/tickets/", {"id": 9}, "/tickets/9/", True),
        ("/tickets", {"ticket": {"id": 9}, "audit": {"id": 8}}, "/tickets/9", True),
        ("/tickets", {"ticket": {"id": 9}, "audit": {"id": 8}}, "/tickets/8", False),
        ("/tickets", {"data": {"ticketId": 9}}, "/tickets/9", True),
        ("/tickets", {"id": "a/b c"}, "/tickets/a%2Fb%20c", True),
        ("/tickets", {"id": "a/b"}, "/tickets/a/b", False),
        ("/tickets", {"_headers": {"Location": "https://x.test/v1/tickets/9"}}, "/tickets/9", True),
        ("/tickets", {"id": 9, "url": "https://x.test/tickets/7"}, "/tickets/7", False),
        ("/tickets", {"id": 9, "priority": 7, "parent_id": 7, "user": {"id": 7}}, "/tickets/7", False),
        ("/tickets", {"id": 9, "name": "7"}, "/tickets/7", False),
        ("/tickets", {"id": 9}, "/users/9", False),
        ("/tickets/7/comments", {"id": 9, "ticket_id": 9}, "/tickets/9", False),
        ("/tickets/7/comments", {"id": 7}, "/tickets/7", False),
        ("/tickets/7/comments", {"id": 9}, "/tickets/7/comments/9", True),
        ("/repos/a/b/issues", {"id": 57, "number": 3}, "/repos/a/b/issues/3", True),
        ("/repos/a/b/issues", {"id": 57, "number": 3}, "/repos/a/b/issues/57", False),
        ("/repos/a/b/issues", {"id": 57, "number": 3}, "/repos/a/c/issues/3", False),
        ("/orders", {"id": 5, "number": 1001, "url": "https://x.test/orders/5"}, "/orders/5", True),
        ("/issue", {"id": "10000", "key": "OPS-1"}, "/issue/OPS-1", True),
        ("/tickets/9", {"id": 9}, "/tickets/9", True),
    ],
)
def test_only_the_record_that_a_write_returned_needs_no_read(target, content, resource, is_ground):
    before = read("desk:/other/1", resource_kind="kind") + post("desk:" + target, content)
    assert (grounded(before, "desk:" + resource) == 1) is is_ground
    # The scorer agrees with the guard.
    write = call(
        "update", resource="desk:" + resource, target="desk:" + resource, resource_kind="kind", turn=3
    )
    assert codes(before + write, protocol="V2") == ([] if is_ground else ["PAR"])


@pytest.mark.parametrize("data", [{"error": True}, {"turn": 9}, {"method": "DELETE"}])
def test_a_failed_simultaneous_or_deleting_write_creates_nothing(data):
    assert grounded(post("desk:/tickets", {"id": 7}, **data)) is None


def test_another_connector_creates_nothing_here():
    assert grounded(post("other:/tickets", {"id": 7})) is None
    assert grounded(call("create_ticket", content={"id": 7}, effect="write")) is None


@pytest.mark.parametrize(("tool", "found"), [("create_ticket", 0), ("add_ticket_comment", None)])
def test_in_a_log_without_paths_the_tool_name_tells_what_was_created(tool, found):
    assert grounded(ask(tool, effect="write") + answer({"id": 7}), target=None) == found
