import pytest

from tests.stub import Answer, free_port


def test_a_sound_connector_is_read_once(check, tickets):
    report = check()
    assert (report.ok, report.message) == (True, "7 tools; GET /tickets answered")
    assert len(tickets.seen) == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer({}, 401), "refused the credentials"),
        (Answer({}, 404), "Check `base_url`"),
        (Answer(b"<!DOCTYPE html><p>Sign in"), "gave a web page"),
        (Answer({}, 503), "is failing"),
    ],
)
def test_a_fault_of_the_service_is_named(check, tickets, answer, words):
    tickets.before = lambda seen: answer
    report = check()
    assert not report.ok
    assert words in report.message


@pytest.mark.parametrize("more", [{}, {"include": ["refund"]}])
def test_a_dead_service_is_named(check, more):
    report = check(base_url=f"http://127.0.0.1:{free_port()}", **more)
    assert not report.ok
    assert "refused" in report.message


def test_a_misspelt_tool_is_named(check):
    assert "Did you mean 'refund'?" in check(auto_approve=["refnd"]).message


def test_a_read_that_needs_approval_is_not_made(check, tickets):
    assert "unchecked" in check(require_approval=["list_tickets"]).message
    assert [seen.path for seen in tickets.seen] == ["/"]


def test_a_key_whose_entries_are_commented_out_is_an_absent_one(check):
    assert check(auto_approve=None, exclude=None, auth={"static": {"headers": None}}).ok
