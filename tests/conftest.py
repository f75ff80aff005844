import os

import pytest
from hypothesis import HealthCheck, settings

from harness import Machine
from kintail.vendors import PLUGINS
from receiver import Receiver

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ELSEWHERE = ("XDG_", "KINTAIL_", "SANDBOX", *(f"{vendor.upper()}_" for vendor in PLUGINS))


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Every test gets a home folder of its own, and nothing that points outside it."""
    for name in list(os.environ):
        if name.startswith(ELSEWHERE) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    return Machine(tmp_path.resolve(), monkeypatch)


@pytest.fixture
def home(machine):
    return machine.home


@pytest.fixture
def server():
    with Receiver() as receiver:
        yield receiver
