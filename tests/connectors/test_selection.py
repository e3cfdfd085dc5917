import json

import pytest

from baize.connectors import cautions, selection
from baize.errors import Invalid
from tests.browser import Console
from tests.harness import cli, usual_config

DELICATE = {
    "/admin/users": {"get": {"operationId": "listUsers"}},
    "/keys": {"post": {"operationId": "createAccessToken"}},
}
TOOLS = {
    "listUsers": {"name": ["listUsers"], "tag": ["People"], "warning": ["admin"]},
    "stats": {"name": ["stats"], "tag": ["admin"], "path": ["/stats[0]"]},
    "ping": {"name": ["ping"]},
}


def choose(include=(), exclude=()):
    return selection.choose(TOOLS, lambda name, facets: facets, include, exclude)


@pytest.mark.parametrize(
    ("exclude", "gone"),
    [("warning:admin", "listUsers"), ("admin", "stats"), (" PEOPLE ", "listUsers"), ("/stats[0]*", "stats")],
)
def test_a_pattern_excludes_what_it_names(exclude, gone):
    assert choose(exclude=[exclude]) == selection.Selection(TOOLS.keys() - {gone})


def test_excluding_everything_is_a_mistake():
    with pytest.raises(Invalid, match="exclude leaves nothing"):
        choose(include=["ping"], exclude=["p*"])


def test_what_the_import_warns_of_can_be_excluded(service):
    service.spec["paths"] |= DELICATE
    assert [warning["code"] for warning in service.put()["warnings"]] == ["admin", "secrets"]
    answer = service.put(exclude=["warning:admin", "warning:secrets"])
    assert (answer["tool_count"], answer["warnings"]) == (7, [])


def test_the_login_operation_outlasts_an_exclusion(service):
    service.spec["paths"] |= DELICATE
    login = {"tool": service.tool("createAccessToken"), "token": "key"}
    assert service.put(exclude=["warning:*"], auth={"personal": {"login": login}})["tool_count"] == 7


def test_a_pattern_that_matches_nothing_is_pointed_out(baize, service):
    (warning,) = service.put(exclude=["/v1/refunds", "DELETE", "warning:admin"])["warnings"]
    assert warning["code"] == "unused_pattern"
    assert "nothing matches /v1/refunds. " in warning["message"]
    assert "nothing matches /v1/refunds. " in Console(baize).get(f"/ui/connectors/{service.id}").text


def test_check_shows_the_warnings(tmp_path, model, service):
    service.spec["paths"] |= DELICATE
    connector = {"spec": f"{service.url}/openapi.json", "exclude": ["refnud"]}
    (tmp_path / "baize.yaml").write_text(json.dumps(usual_config(model, service, connector)))
    done = cli("check", "--config", tmp_path / "baize.yaml")
    admin, secrets, unused = [line for line in done.stdout.splitlines() if line.startswith("note")]
    assert "warning:admin (listUsers)" in admin
    assert "warning:secrets (createAccessToken)" in secrets
    assert "refnud" in unused
    assert done.returncode == 0


@pytest.mark.parametrize("name", ["createOAuth2Application", "getOauth2Application", "list_oauth_apps"])
def test_an_oauth_application_counts_as_a_secret_however_it_is_spelt(name):
    assert cautions.codes(name, None, ()) == ["secrets"]
