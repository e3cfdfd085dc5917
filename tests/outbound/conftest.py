import os

import pytest


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
