"""Schemathesis against /v0/openapi.json, with the ids of things that exist mixed in."""

import random
import re
from contextlib import suppress

import hypothesis
import schemathesis
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance

from scripts.chaos.stage import PATIENCE_S


def fuzz(stage, seed, inputs):
    """So many valid and as many invalid requests for each operation. Returns the routes."""
    schema = schemathesis.openapi.from_dict(stage.server.get("/v0/openapi.json"))
    operations = [found.ok() for found in schema.get_all_operations()]
    dice = random.Random(seed)
    stage.furnish()
    for operation in operations:
        for mode in GenerationMode:
            for case in _cases(operation, mode, seed, inputs):
                _try(stage, dice, case)
        if operation.method.upper() != "GET":
            stage.furnish()
    return {operation.label for operation in operations}


def _cases(operation, mode, seed, inputs):
    cases = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=inputs,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        cases.append(case)

    with suppress(hypothesis.errors.Unsatisfiable, SkipTest):  # It takes nothing that could be invalid.
        collect()
    return cases


def _try(stage, dice, case):
    route = case.operation.label
    for kind, name in re.findall(r"(\w+)/\{(\w+)\}", case.path):
        if stage.ids[kind] and dice.random() < 0.75:
            # A waiting run would keep its stream open.
            case.path_parameters[name] = dice.choice(
                stage.ids[kind][: 1 if route.endswith("stream") else None]
            )
    case.body = stage.confined(case.body)
    shown = f"{case.path_parameters} {case.query} {case.body}"
    try:
        token = {"Authorization": f"Bearer {stage.server.token}"}
        response = case.call(stage.server.url, headers=token, timeout=PATIENCE_S, allow_redirects=False)
        stage.judge(route, response.status_code, shown)
        case.validate_response(response, checks=[response_schema_conformance])
    except FailureGroup as failures:
        stage.report(f"{route} broke its schema: {failures.exceptions[0].message[:300]}", shown, route)
    except OSError:
        stage.judge(route, None, shown)
