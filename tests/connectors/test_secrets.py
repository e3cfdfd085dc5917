import json

from hypothesis import given, settings
from hypothesis import strategies as st

from baize.connectors import settings_secrets
from baize.connectors.settings import ConnectorSettings

SECRETS = st.text("abcXYZ019-_.~+", min_size=1, max_size=40).map("hush{}".format)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(SECRETS, min_size=7, max_size=7))
def test_hidden_settings_show_no_secret_and_are_restored_whole(secrets):
    header, personal, token, password, client, user, query = secrets
    scheme = {"token": token, "password": password, "client_secret": client}
    stored = ConnectorSettings(
        spec=f"https://me:{user}@example.com/openapi.json?key={query}",
        auth={
            "static": {"headers": {"X": header}},
            "personal": {"headers": {"Y": personal}},
            "schemes": {"s": scheme},
        },
    )
    shown = settings_secrets.hidden(stored)
    assert "hush" not in json.dumps(shown)
    settings_secrets.restore(shown, stored)
    assert ConnectorSettings(**shown) == stored
