import pytest


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/v0/runs?agent=other", "agent: no such parameter. There are limit, cursor, status, agent_id,"),
        ("/v0/runs?since=2020-01-01T00:00:00Z", "since: no such parameter."),
        ("/v0/runs?Status=failed", "Status: no such parameter."),
        ("/v0/hitl/pending?run_id=run_1", "run_id: no such parameter. There are limit, cursor."),
        ("/v0/audit/export?user=ann", "user: no such parameter."),
        ("/v0/runs?status=failed&status=rejected", "status: give it once."),
        ("/v0/runs?status=&status=rejected", "status: give it once."),
    ],
)
def test_a_filter_that_would_be_dropped_is_refused(baize, path, message):
    response = baize.request("GET", path)
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith(message)


def test_a_filter_that_is_left_empty_is_not_given(baize):
    assert baize.get("/v0/runs?status=&from=") == {"items": [], "next_cursor": None}
