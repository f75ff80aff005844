import os
import shutil
import stat
import time

import pytest

from cmuxlayer_store import Registry
from harness import eventually
from kintail.model import places
from kintail.model.compression import zstd
from opencode_store import Database
from pi_store import PiSession
from remains import spill
from serving import Served
from transcripts import BOTH, DAY, ClaudeSession, CodexThread, lineage


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.both_engines
def test_family_comes_back_byte_for_byte_private_and_fresh(machine, home):
    root, child, _ = lineage(ClaudeSession, home, age=40 * DAY)
    spill(child, "long"), root.append(b"\xff not json\r\n")
    machine.capture()
    child.path.with_suffix(".meta.json").write_text('{"description": "Newer"}')
    original = files_in(home / ".claude")
    ClaudeSession(home).turn()
    before = machine.capture()
    shutil.rmtree(home / ".claude")
    machine.capture()
    assert len(machine.json("restore", child.id)["written"]) == 6
    assert files_in(home / ".claude") == original
    assert (stat.S_IMODE(root.path.stat().st_mode), root.path.stat().st_mtime > time.time() - DAY) == (0o600, True)
    assert machine.capture() == before

    root.path.write_text("mine")
    assert (len(machine.json("restore", root.id)["existing"]), root.path.read_text()) == (6, "mine")


def test_fork_brings_the_compressed_history_that_it_points_at(machine, home):
    origin = CodexThread(home).turn()
    fork = CodexThread(home, forked_from_id=origin.id, history_base={"thread_id": origin.id}).turn()
    original = files_in(home / ".codex")
    origin.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(origin.path.read_bytes()))
    origin.path.unlink()
    machine.capture()
    assert machine.json("restore", fork.id)["written"] == []
    machine.run("restore", fork.id, "--to", home / "out")
    assert files_in(home / "out") == original
    machine.run("forget", "--yes", origin.id)
    assert f"history of {origin.id}" in machine.error("restore", fork.id, "--to", home / "out")


@pytest.mark.parametrize("writer", [ClaudeSession, PiSession])
def test_transcript_deleted_under_a_running_agent_comes_back_with_both_parts(machine, home, writer):
    session = writer(home).turn().turn()
    machine.capture()
    before = session.path.read_bytes()
    session.path.unlink()
    whole = before + session.ask("And the cart?").answer().path.read_bytes()
    assert "holds only part" in machine.error("restore", session.id)
    for _ in range(2):
        session.path.unlink()
        machine.run("restore", session.id)
        assert session.path.read_bytes() == whole
        machine.capture()


@pytest.mark.parametrize("writer", BOTH)
@pytest.mark.parametrize("tail", [b"", b'{"torn'], ids=["clean", "torn"])
@pytest.mark.parametrize("copy_first", [False, True])
def test_stale_copy_decides_neither_the_content_nor_the_place(machine, home, writer, tail, copy_first):
    session = writer(home).turn()
    copy = machine.folder / "copy" / session.path.relative_to(home)
    copy.parent.mkdir(parents=True)
    copy.write_bytes(session.path.read_bytes() + tail)
    os.utime(copy, (time.time() - 7200,) * 2)
    whole = session.turn().path.read_bytes()
    if not copy_first:
        machine.capture()
    machine.run("import", machine.folder / "copy")
    machine.capture()
    shutil.rmtree(machine.folder / "copy")
    session.path.unlink()
    machine.capture()
    assert machine.json("restore", session.id)["written"] == [str(session.path)]
    assert session.path.read_bytes() == whole


def test_rewritten_transcript_comes_back_as_its_program_left_it(machine, home):
    session = ClaudeSession(home).turn().turn()
    machine.capture()
    session.path.write_text("".join(f"{line}\n" for line in session.lines()[4:]))
    rewritten = session.turn().path.read_bytes()
    machine.capture()
    session.path.unlink()
    machine.run("restore", session.id)
    assert session.path.read_bytes() == rewritten


def test_restated_transcript_comes_back_in_its_new_form_alone(machine, home):
    old = CodexThread(home, legacy=True).turn()
    machine.capture()
    old.path.unlink()
    restated = CodexThread(home, id=old.id).turn().path.read_bytes()
    machine.capture()
    old.path.unlink()
    machine.run("restore", old.id)
    assert old.path.read_bytes() == restated


def test_nothing_is_written_outside_the_target(machine, home):
    thread = CodexThread(home).turn()
    machine.capture()
    (home / "out").mkdir(), (home / "elsewhere").mkdir()
    (home / "out/sessions").symlink_to(home / "elsewhere")
    assert "outside" in machine.error("restore", thread.id, "--to", home / "out")
    for path in ("../elsewhere/x", f"{home}/elsewhere/x"):
        machine.sql(f"UPDATE sources SET path = '{path}'")
        assert "outside" in machine.error("restore", thread.id, "--to", home / "out")
    assert list((home / "elsewhere").iterdir()) == []


def test_target_that_is_a_file_is_a_failure(machine, home):
    thread = CodexThread(home).turn()
    machine.capture()
    (home / "out").touch()
    assert "cannot be written" in machine.error("restore", thread.id, "--to", home / "out")


def test_server_restores_the_uploaded_transcripts_and_nothing_of_its_own(machine, home):
    root, *_ = lineage(CodexThread, home)
    with Served(machine.folder) as served:
        served.connect()
        assert machine.deliver() is None
        with served.inside():
            machine.run("restore", root.id, "--to", home / "out")
    assert files_in(home / "out") == files_in(home / ".codex")


def test_damaged_source_leaves_no_half_file(machine, home):
    thread = CodexThread(home).work("x " * 200_000)
    machine.capture()
    machine.sql("DELETE FROM chunks WHERE start > 0")
    assert "lost bytes" in machine.error("restore", thread.id, "--to", home / "out")
    assert files_in(home / "out") == {}


def test_rows_of_a_database_cannot_be_restored(machine, home):
    session = Database(home).session(1).turn()
    machine.capture()
    assert "cannot be restored" in machine.error("restore", session.id)


def test_backup_beside_the_daemon_can_take_the_archives_place(machine, home, server):
    thread, backup = CodexThread(home, age=0).turn(), home / "backup.db"
    machine.connect(server)
    with machine.daemon():
        eventually(lambda: server.lines(thread) == thread.lines())
        with machine.running("backup", str(backup), output=home / "backup.log") as process:
            while process.poll() is None:
                thread.work()
                time.sleep(0.02)
        thread.turn()
        eventually(lambda: server.lines(thread) == thread.lines())
    assert (stat.S_IMODE(backup.stat().st_mode), list(home.glob(".kintail-*"))) == (0o600, [])
    for path in places.data_folder().glob("archive.db*"):
        path.unlink()
    shutil.copy(backup, places.archive_file())
    assert (machine.json("verify")["ok"], machine.sql("PRAGMA journal_mode")) == (True, [("wal",)])
    thread.turn()
    assert machine.deliver(close=True) is None
    assert server.has_all_of(thread)


def test_backup_overwrites_nothing(machine, home):
    (home / "taken").write_text("mine")
    (home / "dangling").symlink_to(home / "nowhere")
    assert "exists" in machine.error("backup", home / "taken")
    assert "exists" in machine.error("backup", home / "dangling")
    assert "archive itself" in machine.error("backup", f"{places.archive_file()}-journal")
    assert ((home / "taken").read_text(), (home / "nowhere").exists()) == ("mine", False)


@pytest.mark.postgres
def test_backup_of_postgresql_names_pg_dump(machine, home):
    assert "pg_dump" in machine.error("backup", home / "backup.db")
    assert list(home.glob("*.db*")) == []


def test_orchestrators_record_is_no_failure_when_the_transcript_is_restored(machine, home):
    lead = Registry(home).pane().start()
    machine.capture()
    written = lead.path.read_bytes()
    lead.path.unlink()
    assert machine.json("restore", lead.id) == {"written": [str(lead.path)], "existing": [], "problems": []}
    assert lead.path.read_bytes() == written
