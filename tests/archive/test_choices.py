"""No restore of an archive undoes what the user chose since, and no upgrade widens it."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from kintail.archive import Archive
from kintail.importer.maintenance import forget
from kintail.model import places
from kintail.model.compression import zstd
from kintail.model.delivery import Scope
from kintail.model.session import Ref
from kintail.vendors import PLUGINS
from receiver import address
from transcripts import BOTH, ClaudeSession, CodexThread

FORMAT_3 = Path(__file__).parents[1] / "fixtures/released/format-3.db.zst"


def delete_archive():
    for path in places.data_folder().glob("archive.db*"):
        path.unlink()


def install_format_3(url, *statements):
    """An archive that 0.3.0 wrote, connected to this URL with `--all`."""
    delete_archive()
    places.data_folder().mkdir(parents=True, exist_ok=True)
    places.archive_file().write_bytes(zstd.decompress(FORMAT_3.read_bytes()))
    with closing(apsw.Connection(str(places.archive_file()))) as connection:
        scope = '{"include": [], "exclude": [], "since": null}'
        connection.execute("UPDATE destinations SET url = ?, scope = ? WHERE connected = 1", (url, scope))
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(params=["backup", "backup of 0.3.0", "whole data folder", "deleted archive"])
def go_back(request, machine, home, server):
    """Connects with `--all`. It returns a function that takes the archive back to this moment, in one of the ways."""
    machine.connect(server)
    shutil.copytree(places.data_folder(), home / "copy")

    def restore():
        delete_archive()
        if request.param == "backup":
            shutil.copy(home / "copy/archive.db", places.archive_file())
        elif request.param == "backup of 0.3.0":
            install_format_3(server.url)
        elif request.param == "whole data folder":
            shutil.rmtree(places.data_folder())
            shutil.copytree(home / "copy", places.data_folder())

    return restore


def destination():
    with Archive() as archive:
        return archive.destinations.connected()


def erase(vendor, name):
    with Archive() as archive, archive.writing():
        forget.erase(archive, forget.plan(archive, [archive.sessions.find(vendor, Ref(name))]))


def test_narrower_scope_holds_and_the_rest_is_still_delivered(machine, home, server, go_back):
    machine.connect(server, exclude=["/diary"])
    private, work = CodexThread(home, cwd="/diary").turn(), CodexThread(home).turn()
    go_back()
    assert machine.deliver() is None
    assert server.lines(work) == work.lines()
    assert not server.ever_saw(address(private)[0])


def test_pause_and_disconnect_hold(machine, go_back):
    with Archive() as archive, archive.writing():
        archive.destinations.set_paused(True)
    go_back()
    assert destination().paused
    with Archive() as archive, archive.writing():
        archive.destinations.disconnect()
    go_back()
    assert destination() is None


def test_forgotten_session_is_not_captured_or_sent_again_and_nor_is_its_fork(machine, home, server, go_back):
    gone = ClaudeSession(home).turn()
    child = ClaudeSession(home, gone).turn()
    machine.capture()
    erase("claude", gone.id)
    fork = gone.fork(marked=False).turn()
    machine.connect(server, exclude=["/diary"])
    go_back()
    assert machine.deliver() is None
    assert {gone.id, child.id, fork.id} & machine.sessions().keys() == {fork.id}
    assert not any(server.ever_saw(address(writer)[0]) for writer in (gone, fork))


def test_deleted_worktree_still_counts_as_its_repository(machine, home, server, go_back):
    (home / "tree").mkdir()
    (home / "tree/.git").write_text(f"gitdir: {home}/hr/.git/worktrees/tree\n")
    session = CodexThread(home, cwd=str(home / "tree")).turn()
    machine.capture()
    shutil.rmtree(home / "tree")
    machine.connect(server, exclude=[home / "hr"])
    go_back()
    machine.deliver()
    assert not server.ever_saw(address(session)[0])


def test_what_went_as_private_is_not_shared(machine, home, server, go_back):
    private = CodexThread(home).ask()
    machine.deliver()
    with Archive() as archive, archive.writing():
        archive.destinations.connect(server.url, Scope(()), "team")
    go_back()
    server.wipe()
    shared = CodexThread(home, age=0).ask()
    assert machine.deliver() is None
    levels = {seen.stream: seen.body["visibility"] for seen in server.seen if seen.route == "visibility"}
    assert (levels[address(private)], levels[address(shared)]) == ("none", "org")


@pytest.mark.parametrize("writer", BOTH)
def test_backup_that_holds_a_forgotten_session_does_not_send_it_and_loses_it(machine, home, server, writer):
    gone = writer(home).turn()
    writer(home, gone).turn()
    kept = writer(home).turn()
    machine.capture()
    machine.connect(server)
    machine.run("backup", home / "backup.db")
    machine.run("forget", gone.id, "--yes")
    delete_archive()
    shutil.copy(home / "backup.db", places.archive_file())
    machine.run("push")
    assert {seen.stream for seen in server.seen} == {address(kept)}
    assert machine.capture().keys() == {kept.id}


def test_choices_of_an_older_archive_are_taken_over_by_any_first_use(machine, server):
    scope = """'{"include": ["/work"], "exclude": ["/work/hr"], "since": 5}'"""
    install_format_3(server.url, f"UPDATE destinations SET paused = 1, scope = {scope}")
    forgotten = "SELECT name FROM tombstones t JOIN sessions ON id = session WHERE t.reason = 'forgotten' ORDER BY 1"
    before = machine.sql(forgotten)
    machine.sessions()
    delete_archive()
    found = destination()
    assert (found.url, found.paused) == (server.url, True)
    assert (found.scope.include, found.scope.exclude, found.scope.since) == (("/work",), ("/work/hr",), 5)
    assert machine.sql(forgotten) == before != []


def test_older_backup_does_not_connect_a_machine_that_is_not_connected(machine, server):
    machine.sessions()
    install_format_3(server.url)
    assert destination() is None


def test_program_that_is_newly_read_stays_home_until_it_is_allowed(machine, home, server):
    install_format_3(server.url, "DELETE FROM plugins WHERE vendor = 'claude'")
    new, known = ClaudeSession(home).ask(), CodexThread(home).turn()
    call = new.shell("codex exec 'check what the other one wrote'")
    launched = CodexThread(home).ask("check what the other one wrote").answer()
    new.result(call, "ok").answer()
    assert machine.deliver() is None
    assert [bool(server.lines(writer)) for writer in (known, new, launched)] == [True, False, False]
    assert "`kintail allow claude`" in machine.out("status")
    machine.run("allow", "claud", status=2)
    assert machine.json("allow", "claude", "--dry-run")["projects"]
    assert "claude" not in destination().scope.vendors
    machine.run("allow", "claude")
    assert machine.deliver() is None
    assert [server.lines(writer) for writer in (new, launched)] == [new.lines(), launched.lines()]


def test_connection_remembers_the_programs_that_were_read(machine, server):
    machine.run("connect", server.url, "--all")
    assert destination().scope.vendors == tuple(sorted(PLUGINS))


def test_archive_elsewhere_has_choices_of_its_own(machine, home, server, monkeypatch):
    machine.connect(server)
    monkeypatch.setenv("XDG_DATA_HOME", str(places.data_folder().parent))
    assert destination()
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "scratch"))
    assert destination() is None


def test_choices_are_outside_the_data_folder_where_the_settings_are_inside(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home / "Library/Application Support"))
    path = places.choice_file("connection", str(places.archive_file()))
    assert path == home / "Library/Preferences/kintail/connection.json"


@pytest.mark.parametrize("name", ["connection", "forgotten", "worktrees"])
def test_damaged_file_stops_uploads_and_nothing_else(machine, home, server, name):
    machine.connect(server)
    thread, path = CodexThread(home).turn(), places.choice_file(name, str(places.archive_file()))
    path.write_text('{"connection": {"url": ')
    assert thread.id in machine.capture()
    assert f"{path} is damaged" in machine.error("push")
    assert f"{path} is damaged" in machine.out("status")
    assert server.seen == []
