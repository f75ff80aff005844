import os
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import databases
import forked
from harness import Machine
from receiver import Receiver
from stand_ins import StandIns

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests inherit only these variables, so no plugin's root or session variable can lead them to real transcripts.
# PYTHONDONTWRITEBYTECODE is left out on purpose: with it, every command that a test runs compiles kintail again.
INHERITED = re.compile(r"PATH|LANG|TMPDIR|USER|LOGNAME|PYTHONPATH|(DY)?LD_LIBRARY_PATH|(LC|PYTEST|KINTAIL_TEST)_\w+")
SLOW = set(Path(__file__).with_name("slow.txt").read_text().splitlines())


def pytest_itemcollected(item):
    if {item.path.name, f"{item.path.name}::{item.originalname}"} & SLOW:
        item.add_marker("slow")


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


def clear_environment(monkeypatch):
    for name in list(os.environ):
        if not INHERITED.fullmatch(name):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def scratch_environment(tmp_path_factory):
    """Isolates the fixtures that several tests share, which are made before any test's `machine`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        clear_environment(monkeypatch)
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        forked.start()
        yield


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch, schemas):
    """Every test gets a home folder of its own, and nothing that points outside it."""
    clear_environment(monkeypatch)
    return Machine(tmp_path.resolve(), monkeypatch, schemas)


@pytest.fixture
def home(machine):
    return machine.home


@pytest.fixture
def server():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def agents(tmp_path, monkeypatch):
    """Stand-ins for agents' processes."""
    if sys.platform != "linux":
        pytest.skip("the stand-ins leave the signs that were seen on Linux")
    with closing(StandIns(tmp_path.resolve(), monkeypatch)) as made:
        yield made
