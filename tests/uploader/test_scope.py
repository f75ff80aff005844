"""What stays home."""

import shutil
import subprocess
from contextlib import closing

import pytest

from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer.importer import Importer
from kintail.model import clock
from kintail.model.settings import Settings
from kintail.model.system import locks
from receiver import address
from transcripts import BOTH, ClaudeSession, CodexThread, lineage


def stayed(server, *writers):
    return not any(seen.stream == address(writer) for writer in writers for seen in server.seen)


@pytest.mark.parametrize("writer", BOTH)
def test_only_included_folders_leave(machine, home, server, writer):
    inside = lineage(writer, home, cwd="/work/app/web")
    outside = [writer(home, cwd=cwd).turn() for cwd in ("/work/app-notes", "/work/app/../notes", "app", "/work/app\0")]
    under_a_private_root = writer(home, outside[0], cwd="/work/app").turn()
    machine.connect(server, include=["/work/app"])
    assert machine.deliver() is None
    assert server.has_all_of(*inside)
    assert stayed(server, *outside, under_a_private_root)
    assert machine.json("status")["upload"]["out_of_scope"] == 5


def test_excluded_child_keeps_its_own_children_home_and_blocks_nothing(machine, home, server):
    root = CodexThread(home).ask()
    private = CodexThread(home, root, cwd="/diary").ask()
    grandchild = CodexThread(home, private, cwd=root.cwd).turn()
    machine.connect(server, exclude=["/diary"])
    assert machine.deliver() is None
    assert server.has_all_of(root)
    assert stayed(server, private, grandchild)


def test_stream_stops_once_it_records_an_excluded_folder(machine, home, server):
    root = ClaudeSession(home, age=0).ask()
    child = ClaudeSession(home, root).ask()
    machine.connect(server, exclude=["/diary"])
    machine.deliver()
    child.cwd = "/diary/2026"
    child.work("dear diary")
    child.cwd = root.cwd
    child.answer("dear diary, indeed")
    assert machine.deliver(close=True) is None
    assert not server.ever_saw("diary")
    assert server.has_all_of(root)


def test_narrowing_the_scope_stops_a_family_that_had_begun(machine, home, server):
    _, child, _ = lineage(CodexThread, home, age=0)
    machine.connect(server)
    machine.deliver()
    machine.connect(server, include=["/elsewhere"])
    child.turn()
    requests = len(server.seen)
    assert (machine.deliver(close=True), len(server.seen)) == (None, requests)


@pytest.mark.parametrize("marked", [False, True])
def test_fork_of_a_session_that_stays_home_stays_too(machine, home, server, marked):
    origin = ClaudeSession(home, cwd="/diary").turn()
    fork = origin.fork(marked).turn()
    fork.path.write_bytes(fork.path.read_bytes().replace(b"/diary", b"/work/app"))
    child = ClaudeSession(home, fork).turn()
    machine.connect(server, include=["/work"])
    assert machine.deliver() is None
    assert stayed(server, origin, fork, child)


@pytest.mark.parametrize(("scope", "leaves"), [({}, True), ({"exclude": ["/x"]}, False), ({"include": ["/"]}, False)])
def test_unknown_folder_leaves_only_with_no_limits(machine, home, server, scope, leaves):
    root = CodexThread(home, cwd="/work/app")
    root.path.write_bytes(root.path.read_bytes().replace(b'"cwd"', b'"other"'))
    machine.connect(server, **scope)
    machine.deliver()
    assert server.has_all_of(root) if leaves else stayed(server, root)


def test_child_with_no_folder_takes_its_parents(machine, home, server):
    child = CodexThread(home, CodexThread(home).ask()).turn()
    child.path.write_bytes(child.path.read_bytes().replace(b'"cwd"', b'"other"'))
    machine.connect(server, include=["/work"])
    machine.deliver()
    assert server.lines(child) == child.lines()


def test_symlinks_are_resolved_on_both_sides(machine, home, server):
    for folder in ("job/app", "diary"):
        (home / folder).mkdir(parents=True)
    (home / "job/shortcut").symlink_to(home / "diary")
    (home / "alias").symlink_to(home / "job")
    work, private = (CodexThread(home, cwd=str(home / cwd)).turn() for cwd in ("job/app", "job/shortcut"))
    machine.connect(server, include=[home / "alias"])
    machine.deliver()
    assert server.has_all_of(work)
    assert stayed(server, private)


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("limit", ["include", "exclude"])
def test_worktree_counts_as_its_repository_even_once_deleted(machine, home, server, limit, deleted):
    git = ["git", "-C", home / "repo", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    (home / "repo").mkdir()
    for words in (["init"], ["commit", "--allow-empty", "-m", "first"], ["worktree", "add", home / "tree"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    session = CodexThread(home, cwd=str(home / "tree")).turn()
    machine.capture()
    if deleted:
        shutil.rmtree(home / "tree")
    machine.connect(server, **{limit: [home / "repo"]})
    machine.deliver()
    assert server.has_all_of(session) if limit == "include" else stayed(server, session)


def test_since_keeps_older_sessions_home(machine, home, server):
    old, new = CodexThread(home, age=9 * 86_400).turn(), CodexThread(home).turn()
    machine.connect(server, since=clock.now() - 48 * clock.HOUR)
    machine.deliver()
    assert server.has_all_of(new)
    assert stayed(server, old)


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("event_msg", {"type": "item_completed", "item": {"type": "CommandExecution", "cwd": "file:///my%20diary"}}),
        ("event_msg", {"type": "thread_settings_applied", "thread_settings": {"cwd": "/my diary"}}),
        ("response_item", {"type": "function_call", "call_id": "c", "arguments": '{"workdir": "../../my diary"}'}),
        ("response_item", {"type": "custom_tool_call", "input": 'tools.exec_command({workdir: "/my diary/a"})'}),
    ],
)
def test_command_run_in_an_excluded_folder_stops_the_stream(machine, home, server, kind, payload):
    thread = CodexThread(home).ask().put(kind, payload).answer()
    machine.connect(server, exclude=["/my diary"])
    machine.deliver()
    assert stayed(server, thread)


def test_fork_of_a_child_under_a_private_root_stays_too(machine, home, server):
    child = CodexThread(home, CodexThread(home, cwd="/diary").ask(), cwd="/work/app").turn()
    fork = CodexThread(home, origin=child).turn()
    machine.connect(server, include=["/work"])
    machine.deliver()
    assert stayed(server, child, fork)


def test_nothing_leaves_of_a_file_whose_end_is_unread_and_may_be_excluded(machine, home, server):
    thread = CodexThread(home).ask().work("x" * 2_000_000).put("turn_context", {"cwd": "/diary"})
    machine.connect(server, exclude=["/diary"])
    with Archive() as archive, closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(Settings()))
        importer.work(1)
    assert list(machine.sessions()) == [thread.id]
    machine.run("push")
    assert stayed(server, thread)


def test_unmarked_fork_waits_while_its_origin_may_still_be_imported(machine, home, server):
    session = ClaudeSession(home).turn()
    machine.connect(server, exclude=["/diary"])
    with locks.catching_up():
        assert machine.deliver(timeout=0.3)
    assert stayed(server, session)
