import base64
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from baize.outbound.signatures import standard_headers, standard_key
from tests.stub import new_secret


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.binary(min_size=1, max_size=64), st.binary(), st.booleans(), st.sampled_from(["whsec_", ""]))
def test_the_stock_library_verifies_what_is_signed(key, body, padded, prefix):
    secret = prefix + base64.b64encode(key).decode().rstrip("" if padded else "=")
    headers = standard_headers(secret, "msg_1", time.time(), body)
    Webhook(secret).verify(body, headers, json_parse=False)
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body + b" ", headers, json_parse=False)


def test_the_key_is_the_decoded_secret():
    assert len(standard_key(new_secret())) == 32


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_a", "my secret!", "密码"])
def test_a_secret_that_is_not_base64_is_refused_with_a_recipe(secret):
    with pytest.raises(ValueError, match="openssl rand"):
        standard_key(secret)
