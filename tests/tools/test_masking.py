import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baize.tools.masking import MASK, Masker

SECRET = "s3cr3t-Zq81"
mask = Masker().mask


@pytest.mark.parametrize(
    "key",
    [
        *("token", "Token", "TOKEN", "accessToken", "access_token", "accesstoken", "X-Auth-Token"),
        *("password", "db.password", "password_hash", "password2", "authorization_header", "Authorization"),
        *("client_secret", "clientSecret", "APIKey", "x-api-key", "AWS_SECRET_ACCESS_KEY", "Set-Cookie"),
        *("private_key_pem", "credentials", "page_access_token", "statuspage_token", "初始密码"),
    ],
)
def test_a_secret_key_is_known_in_any_spelling(key):
    assert mask({"rows": [{key: SECRET, "id": 7}]}) == {"rows": [{key: MASK, "id": 7}]}


@pytest.mark.parametrize(
    "value",
    [
        *({key: SECRET} for key in ("next_page_token", "nextPageToken", "NextToken", "pagetoken")),
        *({key: SECRET} for key in ("continuationToken", "token_type", "secret_name", "key", "public_key")),
        {"usage": {"total_tokens": 1200, "prompt_tokens": 3, "token_count": 4}},
        {"has_password": True, "token": None, "secret": ""},
        {"secrets": [{"name": "DEPLOY_KEY", "created_at": "2027-01-01T00:00:00Z"}], "total_count": 1},
        {"permissions": {"secrets": "read"}},
        {"required": ["password", "username"]},
        {"_headers": {"Link": '<https://example.com/orders?page_token=Zq81abc>; rel="next"'}},
    ],
)
def test_what_only_sounds_secret_is_kept(value):
    assert mask(value) == value


def test_a_secret_record_keeps_only_what_describes_it():
    result = mask({"token": {"id": 3, "name": "ci", "sha1": SECRET, "scopes": ["repo"]}, "password": 123456})
    assert result == {"token": {"id": 3, "name": "ci", "sha1": MASK, "scopes": ["repo"]}, "password": MASK}
    assert mask({"api_keys": [SECRET, SECRET]}) == {"api_keys": [MASK, MASK]}


def test_name_and_value_pairs_are_masked_by_their_name():
    env = [{"name": "DB_PASSWORD", "value": SECRET}, {"Key": "apiKey", "Value": SECRET}]
    plain = {"name": "PORT", "value": "80"}
    assert mask({"env": [*env, plain], "headers": [["Authorization", f"Bearer {SECRET}"]]}) == {
        "env": [{"name": "DB_PASSWORD", "value": MASK}, {"Key": "apiKey", "Value": MASK}, plain],
        "headers": [["Authorization", MASK]],
    }


def test_json_held_in_a_string_stays_json():
    held = json.dumps({"inner": json.dumps({"token": SECRET, "n": 1})})
    assert json.loads(json.loads(mask({"raw": held})["raw"])["inner"]) == {"token": MASK, "n": 1}


@pytest.mark.parametrize(
    "text",
    [
        "PORT=80\nDB_PASSWORD=@\nDEBUG=1",
        "db:\n  password: @\n  port: 5432",
        "Authorization: Bearer @\r\nAccept: */*",
        "Cookie: @\nAccept: */*",
        "https://example.com/raw?token=@&ref=main",
        'cut short: {"client_secret": "@", "na',
        'log: {\\"api_key\\": \\"@\\"}',
        "API_KEY = '@'  # production",
        "<user>ann</user><password>@</password>",
        "初始密码：@，请修改",
    ],
)
@pytest.mark.parametrize("secret", [SECRET, "$2b!x9", "pass.word9"])
def test_a_secret_assigned_in_text_is_blanked_and_the_rest_kept(text, secret):
    assert mask({"raw": text.replace("@", secret)}) == {"raw": text.replace("@", MASK)}


def test_other_secrets_in_text():
    assert mask("postgres://app:hunter2@db/shop") == f"postgres://app:{MASK}@db/shop"
    assert mask("password: swordfish\n") == f"password: {MASK}\n"
    assert mask("Cookie: a=1; session=Zq81\nHost: x") == f"Cookie: {MASK}\nHost: x"
    begin, end = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----\n" + "and so on " * 9
    assert mask(f"{begin}\n{'MIIEow/+' * 20}\n{end}") == f"{begin}{MASK}{end}"


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password: it expired on Monday.",
        "token = self.token\nsecret = load_secret()\nlogin(password=password, token=token)",
        "def login(token: str, password: str) -> None:\n    if token == other:",
        "token: ${{ secrets.NPM_TOKEN }}\npassword: $DB_PASSWORD\napi_key: '<your key>'",
        '{ "tokenizer" : "plain" }',
    ],
)
def test_prose_code_and_templates_are_left_as_written(text):
    assert mask({"raw": text}) == {"raw": text}


def test_a_known_secret_is_blanked_wherever_it_is_echoed():
    masker = Masker(also=['a/b "c"+d9', "Bearer Zq81Zq81", "", "on"])
    echo = {"error": 'bad a/b "c"+d9', "url": "/x?k=a%2Fb%20%22c%22%2Bd9", "Zq81Zq81": ["Zq81Zq81 is gone"]}
    assert masker.mask(echo) == {"error": f"bad {MASK}", "url": f"/x?k={MASK}", MASK: [f"{MASK} is gone"]}


def test_an_admin_chooses_the_keys():
    record = {"cardNumber": "4242", "token": "t", "page_token": "p"}
    assert Masker(["card_number", "page_token"]).mask(record) == {
        **record,
        "cardNumber": MASK,
        "page_token": MASK,
    }
    assert Masker([]).mask(record) is record


@pytest.mark.parametrize("unit", ["token", "token=", 'token:"', "token>", "://a:", "BEGIN PRIVATE KEY-----"])
def test_hostile_text_takes_one_pass(unit):
    assert mask({"raw": unit * 50_000 + "@", "token": SECRET})["token"] == MASK


def test_deep_nesting_takes_one_pass():
    pairs, held = SECRET, json.dumps({"token": SECRET})
    for _ in range(190):
        pairs = {"name": "token", "value": pairs}
    for _ in range(4):
        held = "[" * 190 + json.dumps(held) + "]" * 190
    assert SECRET not in json.dumps(mask({"pairs": pairs, "held": held}))


KEYS = st.sampled_from(["token", "name", "value", "tokens", "a", "id"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | KEYS | st.sampled_from(["token=a1", '{"token":1}']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES)
def test_masking_changes_no_input_and_a_second_pass_changes_nothing(value):
    before = copy.deepcopy(value)
    once = mask(value)
    assert value == before
    assert mask(once) == once
