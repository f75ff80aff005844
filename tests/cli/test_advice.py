"""A command gives advice once, and only where there is something to do."""

import pytest

from serving import Served
from transcripts import CodexThread


@pytest.mark.parametrize("command", ["ps", "list"])
@pytest.mark.parametrize("has_files", [True, False])
def test_empty_archive_advises_an_import_once(machine, home, command, has_files):
    if has_files:
        CodexThread(home).turn()
    assert machine.run(*command.split()).stderr.count(b"kintail import") == 1


def test_status_speaks_of_absent_folders_only_if_none_was_found(machine, home):
    assert "no agent's folder was found" in machine.out("status")
    CodexThread(home).turn()
    assert "status --all" not in machine.out("status")
    assert "folder absent" in machine.out("status", "--all")


def test_connect_advises_an_import_only_if_files_are_due(machine, home, server):
    CodexThread(home).turn()
    assert "1 file not archived yet; `kintail import`" in machine.out("connect", server.url, "--all", "--dry-run")
    machine.capture()
    assert "kintail import" not in machine.out("connect", server.url, "--all", "--dry-run")


def test_session_that_was_deleted_on_the_server_no_longer_counts_as_sent(machine, home):
    gone, _ = CodexThread(home).turn(), CodexThread(home).turn()
    with Served(machine.folder) as served:
        served.connect()
        assert machine.deliver() is None
        assert "sent: 2 sessions" in machine.out("status")
        machine.run("forget", gone.id, "--yes")
    assert "sent: 1 session," in machine.out("status")


def test_preview_before_a_question_keeps_its_lists_indented(machine, home):
    thread = CodexThread(home).turn()
    machine.capture()
    assert f"\n  {thread.id} (codex)" in machine.run("forget", thread.id, status=1).stderr.decode()


def test_push_that_sends_nothing_says_if_files_are_not_archived_yet(machine, home, server):
    machine.run("connect", server.url, "--all")
    CodexThread(home).turn()
    assert b"1 file not archived yet; `kintail import`" in machine.run("push").stderr
    machine.run("import")
    assert machine.run("push").stderr == b""


def test_import_is_not_advised_again_when_it_could_read_no_file(machine, home):
    path = CodexThread(home).turn().path
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    machine.capture()
    assert b"`kintail status` says why" in machine.run("list").stderr
    assert path.name in machine.out("status")
