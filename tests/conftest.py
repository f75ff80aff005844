import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

import databases
from harness import Machine
from kintail.vendors import PLUGINS
from receiver import Receiver

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ELSEWHERE = ("XDG_", "KINTAIL_", "SANDBOX", *(f"{vendor.upper()}_" for vendor in PLUGINS))


def pytest_generate_tests(metafunc):
    if databases.SERVER and metafunc.definition.get_closest_marker("both_engines"):
        metafunc.parametrize("schemas", ["sqlite", "postgres"], indirect=True)
    elif metafunc.definition.get_closest_marker("postgres"):
        absent = pytest.mark.skipif(not databases.SERVER, reason="KINTAIL_TEST_DATABASE_URL is not set")
        metafunc.parametrize("schemas", [pytest.param("postgres", marks=absent)], indirect=True)


@pytest.fixture
def schemas(request):
    """None on SQLite."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    with closing(databases.Schemas()) as made:
        yield made


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch, schemas):
    """Every test gets a home folder of its own, and nothing that points outside it."""
    for name in list(os.environ):
        if name.startswith(ELSEWHERE) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    return Machine(tmp_path.resolve(), monkeypatch, schemas)


@pytest.fixture
def home(machine):
    return machine.home


@pytest.fixture
def server():
    with Receiver() as receiver:
        yield receiver
