import pytest

from serving import Served


@pytest.fixture
def served(machine, schemas):
    """A running `kintail serve`, with a home and an archive of its own."""
    with Served(machine.folder, schemas) as running:
        yield running
