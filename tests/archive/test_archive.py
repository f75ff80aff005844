import shutil
import stat
import subprocess

import apsw
import pytest

from harness import COMMAND
from kintail.archive import Archive
from kintail.archive.engines import sqlite
from kintail.model import places
from kintail.model.errors import NewerArchiveError
from kintail.vendors import PLUGINS
from transcripts import BOTH, ClaudeSession, CodexThread, lineage


def test_archive_from_a_newer_release_is_refused_untouched(machine, home):
    CodexThread(home).turn()
    machine.capture()
    machine.sql("PRAGMA user_version = 999")
    before = places.archive_file().read_bytes()
    for command in ("import", "list", "watch"):
        assert "upgrade kintail" in machine.error(command)
    assert places.archive_file().read_bytes() == before


def test_upgrade_by_another_process_stops_the_next_write(machine):
    with Archive() as archive:
        machine.sql("PRAGMA user_version = 999")
        with pytest.raises(NewerArchiveError), archive.writing():
            pass


def test_file_that_is_no_database_is_reported_and_not_overwritten(machine):
    places.archive_file().parent.mkdir(parents=True)
    places.archive_file().write_bytes(b"precious " * 500)
    assert "is damaged" in machine.error("import")
    assert places.archive_file().read_bytes() == b"precious " * 500


def test_migration_runs_once_and_a_failed_one_leaves_no_trace(machine, home, monkeypatch):
    CodexThread(home).turn()
    before, version = machine.capture(), len(sqlite.MIGRATIONS)
    step = home / "next.sql"
    monkeypatch.setattr(sqlite, "MIGRATIONS", [*sqlite.MIGRATIONS, step])
    step.write_text("CREATE TABLE added (a); INSERT INTO absent VALUES (1);")
    with pytest.raises(apsw.SQLError):
        Archive()
    assert machine.sql("PRAGMA user_version") == [(version,)]
    step.write_text("CREATE TABLE added (a); INSERT INTO added VALUES (1);")
    assert machine.sessions() == machine.capture() == before
    assert machine.sql("SELECT * FROM added") == [(1,)]


@pytest.mark.both_engines
def test_newer_plugin_rebuilds_everything_from_the_archive_alone(machine, home, monkeypatch, server):
    members = [member for writer in BOTH for member in lineage(writer, home)]
    members[3].fork(marked=False).turn()
    machine.connect(server)
    assert machine.deliver() is None

    def everything():
        sessions = machine.sessions()
        return (
            sessions,
            [machine.messages(name) for name in sessions],
            machine.sql("SELECT * FROM links ORDER BY 1, 2, 3, 4, 5"),
        )

    before, requests = everything(), len(server.seen)
    for vendor in (".codex", ".claude"):
        shutil.rmtree(home / vendor)
    machine.sql("DELETE FROM responses; UPDATE sessions SET title = 'stale'")
    for plugin in PLUGINS.values():
        monkeypatch.setattr(plugin, "version", plugin.version + 1)
    assert machine.deliver() is None
    assert everything() == before
    assert len(server.seen) == requests
    assert len(machine.json("search", "Tidy", "--vendor", "codex")) == 3
    assert "upgrade kintail" in machine.error("import")


def test_verify_finds_a_spoilt_chunk(machine, home):
    thread = CodexThread(home).turn()
    machine.capture()
    assert machine.json("verify")["files_compared"] == 1
    machine.sql("UPDATE chunks SET data = CAST(substr(data, 1, length(data) - 4) || 'oops' AS BLOB)")
    assert str(thread.path).encode() in machine.run("verify", status=1).stdout
    assert "kintail verify" in machine.error("export", thread.id, "--format", "raw")


@pytest.mark.both_engines
def test_verify_finds_an_edit_hidden_by_an_append(machine, home):
    session = ClaudeSession(home).ask().work("x" * 9000).answer("apple").work("y" * 9000)
    machine.capture()
    session.path.write_bytes(session.path.read_bytes().replace(b"apple", b"grape"))
    session.answer()
    machine.capture()
    assert b"differs" in machine.run("verify", status=1).stdout
    machine.capture()
    assert "grape" in machine.said(session.id)
    machine.run("verify")


@pytest.mark.both_engines
def test_lines_that_came_one_at_a_time_are_packed_together(machine, home):
    session = ClaudeSession(home)
    for _ in range(70):
        session.answer()
        machine.capture()
    assert machine.sql("SELECT count(*) < 35 FROM chunks") == [(1,)]
    assert machine.raw(session.id) == session.path.read_bytes()


def test_commands_started_together_make_one_private_archive(machine, home):
    lineage(CodexThread, home)
    imports = [subprocess.Popen([COMMAND, "import"], stdout=subprocess.DEVNULL, umask=0) for _ in range(4)]
    assert [process.wait() for process in imports] == [0] * 4
    assert machine.json("status")["sources"] == 3
    with Archive():
        paths = [places.data_folder(), *places.data_folder().iterdir()]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


@pytest.mark.both_engines
def test_lost_chunk_stops_neither_capture_nor_the_upload_of_other_families(machine, home, server):
    spoilt = CodexThread(home).turn()
    machine.capture()
    machine.sql("UPDATE chunks SET data = substr(data, 1, 1)")
    spoilt.turn()
    healthy = CodexThread(home).turn()
    machine.connect(server)
    assert "kintail verify" in machine.deliver(timeout=1)
    assert server.has_all_of(healthy)
    assert machine.said(spoilt.id).count("Done.") == 2
