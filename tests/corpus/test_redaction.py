import pytest

from baize.corpus.redaction import Redaction
from baize.evidence.case import Case
from baize.tools.masking import DEFAULT_KEYS, MASK

REDACTION = Redaction(DEFAULT_KEYS)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"total_tokens": {"op": "lt", "value": 100}}, None),
        ({"token.status": {"op": "in", "value": ["active", "expired"]}}, None),
        ({"secrets.db": "s3"}, {"secrets.db": MASK}),
        ({"name": "DB_PASSWORD", "value": "s3"}, {"name": "DB_PASSWORD", "value": MASK}),
        ({"password": {"op": "ne", "value": "s3"}}, {"password": MASK}),
    ],
)
def test_an_expected_state_loses_its_secrets_and_nothing_else(given, kept):
    masked = REDACTION.case(Case.read({"expect_state": [{"fields": given}]}))
    assert masked.written()["expect_state"] == [{"fields": kept or given}]
    assert REDACTION.case(masked) == masked


@pytest.mark.parametrize(
    "source",
    [
        {"Authorization": "Bearer abc-12345"},
        "first password=other-999 and api_key: abc-12345, thanks",
        ['{"login": {"password":   "abc-12345"}}'],
        "postgres://app:abc-12345@db/app",
    ],
)
def test_a_secret_seen_once_under_its_name_is_blanked_everywhere(source):
    assert REDACTION.knowing(source).mask("It is abc-12345.") == f"It is {MASK}."


def test_an_ordinary_word_or_number_under_a_secret_name_is_not_hunted():
    knowing = REDACTION.knowing({"authorization": "in_progress", "MAX_TOKENS": "10000000"})
    assert knowing.mask("Order 10000000 is in_progress") == "Order 10000000 is in_progress"
