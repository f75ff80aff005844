"""Recordings of the real programs, pushed to a server."""

from contextlib import ExitStack, closing

import pytest

import databases
from kintail.archive import Archive
from kintail.importer.importer import Importer
from recordings import each_recording
from serving import Served


@pytest.fixture(scope="module", params=["sqlite", "postgres"] if databases.SERVER else ["sqlite"])
def served(request, tmp_path_factory):
    with ExitStack() as stack:
        schemas = stack.enter_context(closing(databases.Schemas())) if request.param == "postgres" else None
        yield stack.enter_context(Served(tmp_path_factory.mktemp("served"), schemas))


def settled(sessions):
    """While a session runs, its time is that of the last line sent, and a draft is not sent."""
    running = ("running", "unfinished")
    fields = ((name, key, value) for name, session in sessions.items() for key, value in session.items())
    return {(n, key): value for n, key, value in fields if key != "updated_at" or sessions[n]["state"] not in running}


@each_recording
def test_the_server_lists_what_the_client_lists_and_does_so_after_a_rebuild(machine, served, recording):
    user = recording.name.replace("/", "-")
    recording.copy_to(machine.home)
    served.connect(user)
    assert machine.deliver(timeout=20, close=True) is None
    expected = settled(machine.sessions())
    assert expected
    assert settled(served.sessions(machine, user)) == expected
    with served.inside(), Archive(durable=False) as archive, archive.acting_for(user):
        with archive.writing():
            archive.database.rows("DELETE FROM plugins WHERE owner = ?", user)
        with closing(Importer(archive)) as importer:
            importer.sweep([])
            importer.finish()
    assert settled(served.sessions(machine, user)) == expected
