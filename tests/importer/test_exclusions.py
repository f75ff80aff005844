from itertools import permutations

import pytest

from agentpool_store import FORK_4, Pool
from cmuxlayer_store import Registry
from copilot_store import CopilotAgent
from gemini_store import GeminiChat
from harness import eventually
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer.importer import Importer
from kintail.model.settings import Settings
from omnigent_store import OmnigentStore
from opencode_store import Database
from pi_store import PiSession
from remains import archived_bytes, remains, secret, spill
from transcripts import BOTH, DAY, ClaudeSession, CodexThread, line_of, lineage

HR = '[capture]\nexclude_folders = ["/work/hr"]'


def every_vendor(home, database, cwd, word):
    files = [w(home, cwd=cwd).ask(word).answer() for w in (*BOTH, GeminiChat, CopilotAgent, PiSession)]
    rows = [database.session(generation, cwd=cwd, title=word).ask(word) for generation in (1, 2)]
    children = [w(home, parent, cwd="/tmp").ask(word) for w, parent in zip(BOTH, files, strict=False)]
    children += [database.session(row.generation, parent=row, cwd="/tmp", title=word) for row in rows]
    spill(files[1], word)
    files[3].name(word)
    return {session.id for session in (*files, *rows, *children, GeminiChat(home, cwd=cwd, whole=True).ask(word))}


@pytest.mark.both_engines
def test_excluded_folder_never_enters_until_the_setting_goes(machine, home, monkeypatch):
    monkeypatch.setattr("kintail.discovery.files._RACY", 0)  # Or a file that is this new gets a second look.
    word, database = secret(), Database(home, age=DAY)
    excluded = every_vendor(home, database, "/work/hr/pay", word)
    kept = every_vendor(home, database, "/work/hrm", "fine")
    machine.configure(HR)
    assert (set(machine.capture()), remains(word)) == (kept, [])
    status = machine.json("status")
    assert (status["left_out"], status["uncaptured"], status["waiting"]) == ({"excluded": 15}, [], [])
    with Archive() as archive:
        importer = Importer(archive)
        importer.sweep(roots.configured(Settings()))
        assert not importer.busy
    machine.configure("")
    assert set(machine.capture()) == kept | excluded
    assert machine.json("status")["left_out"] == {}


@pytest.mark.parametrize("cwd", ["/work/hr", "/work/app"])
@pytest.mark.parametrize("writer", [*BOTH, GeminiChat])
def test_order_of_arrival_does_not_matter(machine, home, writer, cwd):
    word, root = secret(), writer(home, cwd=cwd).ask()
    child = writer(home, root, cwd=None if writer is GeminiChat else "/tmp").ask(word)
    if writer is ClaudeSession:
        spill(child, word)
        root.path.write_bytes(line_of({"type": "queue-operation", "content": word}) + root.path.read_bytes())
    files = {path.relative_to(home): path.read_bytes() for path in home.rglob("*") if path.is_file()}
    for order in list(permutations(files))[:: 29 if len(files) > 4 else 5 if len(files) > 3 else 1]:
        there = machine.renew()
        machine.configure(HR)
        for path in order:
            (there / path).parent.mkdir(parents=True, exist_ok=True)
            for content in (files[path].partition(b"\n")[0], files[path]):
                (there / path).write_bytes(content)
                sessions = machine.capture()
        if cwd == "/work/hr":
            assert (sessions, remains(word)) == ({}, [])
        else:
            assert set(sessions) == {root.id, child.id}
            assert all(content in archived_bytes() for content in files.values())


def test_orchestrators_sessions_are_excluded_by_their_folder(machine, home):
    word, store, pool, registry = secret(), OmnigentStore(home), Pool(home, FORK_4), Registry(home)
    for cwd, text in (("/work/hr", word), ("/work/app", "Fine.")):
        store.conversation(text, workspace=cwd).turn(text).spawn(text).turn(text)
        pool.session("lead", cwd=cwd).turn(text)
        registry.worker(launch_cwd=cwd, task_summary=text)
    machine.configure(HR)
    assert (len(machine.capture()), remains(word)) == (4, [])
    machine.configure("")
    assert len(machine.capture()) == 8


def test_symlinks_and_worktrees_count_as_their_folder(machine, home):
    (home / "hr/.git/worktrees/w").mkdir(parents=True)
    (home / "tree").mkdir()
    (home / "tree/.git").write_text(f"gitdir: {home}/hr/.git/worktrees/w\n")
    (home / "link").symlink_to(home / "hr")
    for folder in ("tree", "link"):
        CodexThread(home, cwd=str(home / folder)).turn()
    machine.configure('[capture]\nexclude_folders = ["~/hr"]')
    assert machine.capture() == {}
    (home / "tree/.git").unlink()
    machine.configure('[capture]\nexclude_folders = ["~/hr", "/other"]')
    assert machine.capture() == {}


def test_what_was_captured_stays_but_stops_growing_and_a_later_move_is_captured(machine, home):
    word, early, mover = secret(), CodexThread(home, cwd="/work/hr").turn(), ClaudeSession(home).turn()
    machine.capture()
    machine.configure(HR)
    CodexThread(home, early.turn(word), cwd="/tmp").turn(word)
    mover.cwd = "/work/hr"
    mover.turn("Moved.")
    assert (set(machine.capture()), remains(word)) == ({early.id, mover.id}, [])
    assert machine.said(mover.id)[-1] == "Moved."
    machine.configure("")
    assert len(machine.capture()) == 3
    assert machine.raw(early.id) == early.path.read_bytes()


def test_excluded_vendor_is_not_read(machine, home):
    kept = {member.id for member in lineage(CodexThread, home)}
    lineage(ClaudeSession, home), Database(home, age=DAY).session(1).ask("Go")
    machine.configure('[capture]\nexclude_vendors = ["claude", "opencode"]')
    assert set(machine.capture()) == kept
    assert "6 excluded by the settings" in machine.out("status")
    machine.configure('[capture]\nexclude_vendors = ["clod"]')
    assert "unknown vendor 'clod'" in machine.error("import")
    machine.configure("")
    assert len(machine.capture()) == 7


def test_daemon_keeps_the_last_good_exclusions_and_follows_their_removal(machine, home):
    machine.configure(HR)
    with machine.daemon():
        machine.configure("[capture")
        eventually(lambda: "settings are fixed" in machine.log.read_text())
        excluded, kept = CodexThread(home, cwd="/work/hr", age=0).turn(), CodexThread(home, age=0).turn()
        eventually(lambda: machine.sql("SELECT 1 FROM skips WHERE reason = 'excluded'"))
        assert set(eventually(machine.sessions)) == {kept.id}
        machine.configure("")
        eventually(lambda: excluded.id in machine.sessions())
