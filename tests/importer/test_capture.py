"""Files as they really turn up."""

import os
import shutil
from contextlib import closing

import pytest

from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer.importer import Importer
from kintail.model.compression import zstd
from kintail.model.facts import Facts
from kintail.model.settings import Settings
from kintail.vendors.records import LONGEST_LINE
from transcripts import BOTH, ClaudeSession, CodexThread, lineage, tokens


def test_half_written_header_waits_and_a_whole_one_needs_no_newline(machine, home):
    thread = CodexThread(home, age=0)
    header = thread.path.read_bytes()
    for cut, reason in ((0, "empty"), (40, "its header is half written")):
        thread.path.write_bytes(header[:cut])
        assert machine.capture() == {}
        assert machine.json("status")["waiting"] == [{"path": str(thread.path), "reason": reason, "attention": False}]
    thread.path.write_bytes(header[:-1])
    assert list(machine.capture()) == [thread.id]


def test_unfinished_line_waits_an_hour_and_is_still_read_if_it_is_finished_later(machine, home):
    session = ClaudeSession(home, age=0).ask()
    before, line = session.path.read_bytes(), session.saying("at last")
    session.append(line[:50])
    machine.capture()
    assert machine.raw(session.id) == before
    os.utime(session.path, (0, 0))
    machine.capture()
    assert machine.raw(session.id) == before + line[:50]
    assert machine.json("status")["damaged_lines"] == 1
    session.append(line[50:])
    assert tokens(machine.capture()[session.id]) == session.spent
    assert machine.json("status")["damaged_lines"] == 0


@pytest.mark.parametrize(
    ("spoil", "damaged"),
    [
        (lambda line: b"\0" * 99 + line, 1),
        (lambda line: line[:-1] + b"\0\0\n", 1),
        (lambda line: b'{"type":"user","message":{"content":"torn' + line, 1),
        (lambda line: b'{"a":{"b":1},"c":' + line, 1),
        (lambda line: b'{"pad":"%b","patch":[%b' % (b"x" * 20_000, b'"if (a) {",' * 90) + line, 1),
        (lambda line: b'{"glued":1}' + line, 1),
        (lambda line: b"null\n[]\n\xff\xfe\n" + line, 3),
        (lambda line: b'{"a":' * 50_000 + b"\n" + line, 1),
        (lambda line: b'{"type":"assistant","uuid":"x","message":[]}\n' + line, 1),
        (lambda line: b"\xef\xbb\xbf" + line[:-1] + b"\r\n\r\n  \n", 0),
        (lambda line: line.replace(b"kept", b"kept \\ud83d \xc3"), 0),
        (lambda line: line.replace(b'"parentUuid"', b'"ratio": NaN, "parentUuid"'), 0),
    ],
)
def test_damage_costs_only_its_own_line(machine, home, spoil, damaged):
    session = ClaudeSession(home).ask()
    session.append(spoil(session.saying("kept"))).answer("after")
    assert tokens(machine.capture()[session.id]) == session.spent
    assert [text.split()[0] for text in machine.said(session.id)] == ["Tidy", "kept", "after"]
    assert machine.raw(session.id) == session.path.read_bytes()
    assert machine.json("status")["damaged_lines"] == damaged


def test_values_of_the_wrong_type_count_as_absent(machine, home):
    session = ClaudeSession(home).turn()
    usage = {"input_tokens": 10**30, "output_tokens": "many", "cache_read_input_tokens": -4}
    session.put(
        "assistant", cwd=7, timestamp="0001-01-01T00:00:00Z", message={"id": [], "usage": usage, "content": "odd"}
    )
    assert tokens(machine.capture()[session.id]) == session.spent
    assert machine.json("show", session.id)["messages"][-1]["text"] == "odd"


def test_count_written_with_a_decimal_point_is_read(machine, home):
    session = ClaudeSession(home).put("assistant", message={"usage": {"input_tokens": 7.0, "output_tokens": 3.0}})
    assert tokens(machine.capture()[session.id]) == [7, 3]


def test_line_past_the_limit_is_archived_and_counted(machine, home):
    session = ClaudeSession(home).ask()
    session.append(b'{"blob":"%b"}\n' % (b"x" * LONGEST_LINE)).answer("after")
    machine.capture()
    status = machine.json("status")
    assert (status["damaged_lines"], status["source_bytes"]) == (1, session.path.stat().st_size)
    assert machine.said(session.id)[-1] == "after"


def test_pipes_loops_and_odd_names_hang_nothing_and_are_named(machine, home):
    session = ClaudeSession(home).turn()
    project = session.path.parent
    os.mkfifo(project / "pipe.jsonl")
    (project / "up").symlink_to("..")
    (project / "self.jsonl").symlink_to("self.jsonl")
    (project / "zero.jsonl").symlink_to("/dev/zero")
    (project / "folder.jsonl").mkdir()
    odd = ClaudeSession(home).turn()
    odd.path.rename(project / os.fsdecode(b"\xff.jsonl"))
    assert machine.capture().keys() == {session.id, "\\xff"}
    named = {os.path.basename(entry["path"]) for entry in machine.json("status")["unreadable"]}
    assert named == {"pipe.jsonl", "self.jsonl", "zero.jsonl"}
    (project / "pipe.jsonl").unlink()
    machine.capture()
    assert len(machine.json("status")["unreadable"]) == 2


def test_broken_compression_keeps_what_can_be_inflated(machine, home):
    thread = CodexThread(home).turn("early")
    head = thread.path.read_bytes()
    rest = thread.turn("late").path.read_bytes()[len(head) :]
    thread.path.unlink()
    thread.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(head) + zstd.compress(rest)[:-20])
    machine.capture()
    assert machine.raw(thread.id) == head
    assert "cut short" in machine.json("status")["unreadable"][0]["reason"]


def test_rewrite_that_keeps_size_and_time_is_noticed(machine, home):
    session = ClaudeSession(home).ask().work("x" * 20_000).answer("apple").work("y" * 20_000)
    machine.capture()
    status = session.path.stat()
    session.path.write_bytes(session.path.read_bytes().replace(b"apple", b"grape"))
    os.utime(session.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert tokens(machine.capture()[session.id]) == session.spent
    assert {"apple", "grape"} <= set(machine.said(session.id))


def test_dropped_history_and_deleted_files_stay_in_the_archive(machine, home):
    session = ClaudeSession(home).turn("old")
    machine.capture()
    old = session.path.read_bytes()
    session.path.unlink()
    new = session.turn("new").path.read_bytes()
    before = machine.capture()
    shutil.rmtree(home / ".claude")
    assert machine.capture() == before
    assert (tokens(before[session.id]), machine.raw(session.id)) == (session.spent, old + new)


@pytest.mark.parametrize("writer", BOTH)
def test_stale_and_identical_copies_add_nothing(machine, home, writer):
    root, _, _ = lineage(writer, home)
    shutil.copytree(home, machine.folder / "backup")
    root.turn()
    before, size = machine.capture(), machine.json("status")["source_bytes"]
    shutil.copy(root.path, root.path.with_stem(f"{root.path.stem} copy"))
    assert machine.json("import", machine.folder / "backup")["new_lines"] == 0
    assert (machine.capture(), machine.json("status")["source_bytes"]) == (before, size)


def test_roots_come_from_the_environment_and_the_settings(machine, home, monkeypatch):
    made = [writer(machine.folder / disk).turn() for disk in ("a", "b") for writer in BOTH]
    monkeypatch.setenv("CODEX_HOME", str(machine.folder / "a/.codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(machine.folder / "a/.claude"))
    (home / "b").symlink_to(machine.folder / "b")
    machine.configure('[roots]\ncodex = ["~/b/.codex"]\nclaude = ["~/b/.claude", "/absent"]')
    assert machine.capture().keys() == {writer.id for writer in made}


@pytest.mark.parametrize("inside", ["", ".codex", ".codex/sessions/2026"])
def test_import_takes_a_home_a_vendors_folder_or_a_part_of_one(machine, inside):
    thread = CodexThread(machine.folder / "copy").turn()
    assert machine.json("import", machine.folder / "copy" / inside)["new_sessions"] == 1
    assert list(machine.sessions()) == [thread.id]


def test_giant_file_does_not_hold_up_a_small_one(machine, home):
    giant = CodexThread(home, age=2 * 86_400).ask()
    for _ in range(12):
        giant.work("x " * 300_000)
    small = ClaudeSession(home).turn()
    with Archive() as archive, closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(Settings()))
        while small.id not in machine.sessions():
            importer.work(1)
    assert len(machine.raw(giant.id)) < giant.path.stat().st_size
    assert tokens(machine.capture()[giant.id]) == giant.spent


def test_live_session_is_archived_before_the_backlog(machine, home):
    for _ in range(3):
        CodexThread(home).turn()
    live = CodexThread(home, age=0).ask()
    with Archive() as archive, closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(Settings()))
        importer.work(1)
    assert list(machine.sessions()) == [live.id]


def test_two_importers_taking_turns_archive_each_line_once(machine, home):
    giant = CodexThread(home).ask()
    for _ in range(8):
        giant.work("x " * 300_000)
    with Archive() as one, Archive() as other:
        importers = [Importer(one), Importer(other)]
        for importer in importers:
            importer.sweep(roots.configured(Settings()))
        while any(importer.busy for importer in importers):
            for importer in importers:
                importer.work(1)
    assert sum(importer.lines for importer in importers) == len(giant.lines())
    assert machine.raw(giant.id) == giant.path.read_bytes()


def test_file_that_trips_a_bug_is_set_aside_and_the_rest_are_archived(machine, home, monkeypatch):
    before, cursed, after = (CodexThread(home, cwd=cwd).turn() for cwd in ("/a", "/cursed", "/b"))

    def trip(facts, path):
        if path == "/cursed":
            raise MemoryError

    monkeypatch.setattr(Facts, "folder", trip)
    with Archive() as archive, closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(Settings()))
        while importer.busy:
            importer.work(1 << 30)
    assert {name: tokens(found) for name, found in machine.sessions().items()} == {
        s.id: s.spent for s in (before, after)
    }
    assert [entry["path"] for entry in machine.json("status")["unreadable"]] == [str(cursed.path)]
    assert machine.json("import")["new_sessions"] == 1
