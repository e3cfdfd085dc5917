from tests.harness import close_ticket


def test_an_approved_write_arrives_once_with_an_idempotency_key(baize, tickets, id):
    baize.approve(baize.start(close_ticket(id)))
    (write,) = tickets.writes(id)
    assert write.json == {"status": "closed"}
    assert write.headers["Idempotency-Key"]
