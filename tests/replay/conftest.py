import pytest

from tests.replay.cases import obedient


@pytest.fixture(autouse=True)
def _obedient(model):
    model.before = obedient(model)
