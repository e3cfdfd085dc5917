"""Every route of the API and the console, with every role and with none."""

import re
from functools import partial

import pytest
import requests
import yaml

from baize import api, console
from baize.access.roles import Role
from baize.web.routes import routes_in
from tests.browser import Console
from tests.harness import ROOT

TABLE = yaml.safe_load((ROOT / "tests" / "routes.yaml").read_text())
ALLOWED = {route: roles.split() for roles, routes in TABLE.items() for route in routes}


def walk():
    """Signing out comes last."""
    for route in sorted(ALLOWED, key=lambda route: route.endswith("/sign-out")):
        method, path = route.split()
        yield route, method, re.sub(r"<[\w:]+>", "0", path)


def test_every_route_is_known():
    assert {f"{route.method} {route.path}" for route in routes_in(api) + routes_in(console)} == set(ALLOWED)


def test_without_a_token_or_a_sign_in_only_open_routes_answer(baize):
    for route, method, path in walk():
        answer = requests.request(method, baize.url + path, allow_redirects=False, timeout=30)
        to_sign_in = answer.headers.get("Location", "").startswith("/ui/sign-in?next=")
        if ALLOWED[route] == ["open"]:
            assert answer.status_code < 500, route
        else:
            assert answer.status_code == 401 or (to_sign_in and method == "GET"), route


@pytest.mark.parametrize("role", Role)
def test_a_role_reaches_its_routes_and_no_others(baize, role):
    client = baize.user(f"a-{role}", role)
    browser = Console(client)
    for route, method, path in walk():
        if ALLOWED[route] != ["open"]:
            in_browser = browser.get if method == "GET" else browser.post
            answer = (in_browser if path.startswith("/ui") else partial(client.request, method))(path)
            assert answer.status_code < 500, route
            turned_away = answer.status_code == 403 and f"has the role {role}" in answer.text
            assert turned_away == (role not in ALLOWED[route]), route
