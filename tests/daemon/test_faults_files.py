"""File events that are lost or never come, roots that come and go, and clocks that jump."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from faults import HOUR, Clocks, archived, assert_whole, can_run, closed, daemon, holds, logged, status
from harness import eventually
from kintail.daemon import health
from transcripts import DAY, ClaudeSession, CodexThread, lineage

inotify = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
WITHOUT_PRIVILEGE = () if os.geteuid() else ("setpriv", "--bounding-set=-dac_override,-dac_read_search")


@pytest.fixture
def clocks(machine):
    return Clocks(machine)


@inotify
def test_changes_lost_in_a_queue_overflow_are_found(machine, home, clocks):
    old = ClaudeSession(home).turn()
    litter = [old.path.with_name(name) for name in "ab"]
    with daemon(machine, clocks.option, "--frozen") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
            litter[number % 2].touch()
        members = [old.turn(), *lineage(ClaudeSession, home)]
        process.send_signal(signal.SIGCONT)
        eventually(lambda: archived(machine, *members))
        assert logged(machine, "file events were lost")
        members[-1].turn()  # Its folder was made during the overflow.
        eventually(lambda: archived(machine, *members))
    assert_whole(machine, None, members)


@inotify
def test_at_the_watch_limit_the_daemon_polls_and_says_so(machine, home, clocks):
    old = CodexThread(home, age=30 * DAY).turn()
    with daemon(machine, clocks.option, "--frozen", "--watches=1"):
        assert "raise fs.inotify.max_user_watches" in machine.out("status")
        assert not status()["attention"]
        members = [old.turn(), *lineage(CodexThread, home)]
        clocks.advance(2)
        eventually(lambda: archived(machine, *members))
    assert_whole(machine, None, members)


@inotify
def test_watch_limit_that_is_reached_later_is_noticed(machine, home, clocks):
    members = [ClaudeSession(home).turn()]
    with daemon(machine, clocks.option, "--frozen", "--watches=2"):
        assert health.read().polling is None

        def noticed():
            members.append(ClaudeSession(home, members[0]).turn())
            clocks.advance(1)
            eventually(lambda: archived(machine, *members))
            return health.read().polling

        assert "watch limit" in eventually(noticed)
    assert_whole(machine, None, members)


def test_with_no_events_and_5000_files_lines_arrive_within_seconds(machine, home, clocks):
    """The daemon's clock moves only as far as it is told, so this holds however busy the machine is."""
    old = []
    for number in range(10):
        old.append(ClaudeSession(home, age=21 * DAY).turn())
        spilled = old[-1].path.with_suffix("") / "tool-results"
        spilled.mkdir(parents=True)
        for name in range(499):
            (spilled / f"{number}-{name}.txt").touch()
    live = ClaudeSession(home, age=0).ask()
    with daemon(machine, clocks.option, "--frozen", "--no-events"), live.path.open("ab", buffering=0) as held:
        held.write(live.saying("live"))
        clocks.advance(1)
        eventually(lambda: archived(machine, live))
        for session in old:
            session.age = 0
            session.answer("resumed")
        members = [live, *old, ClaudeSession(home, live).turn()]
        clocks.advance(3)
        eventually(lambda: archived(machine, *members))
        assert health.read().polling is None
    assert_whole(machine, None, members)


def test_roots_that_are_deleted_made_again_and_renamed_lose_nothing(machine, home, server):
    machine.connect(server)
    first, root = CodexThread(home).turn(), home / ".codex"
    with daemon(machine):
        eventually(lambda: closed(server, first))
        first.path = Path(shutil.copy(first.path, home))
        shutil.rmtree(root)
        second = CodexThread(home).turn()
        eventually(lambda: closed(server, second))
        root.rename(home / "aside")
        assert not status()["attention"]
        third = CodexThread(home).turn()
        eventually(lambda: closed(server, third))
        third.path = Path(shutil.copy(third.path, home))
        shutil.rmtree(root)
        (home / "aside").rename(root)
        second.turn()
        eventually(lambda: closed(server, second))
    assert_whole(machine, server, [first, second, third])


@pytest.mark.skipif(not can_run(*WITHOUT_PRIVILEGE, "true"), reason="root can read anything")
def test_unreadable_root_is_named_and_caught_up_with_afterwards(machine, home, clocks):
    thread, other, root = CodexThread(home).turn(), ClaudeSession(home).turn(), home / ".codex"
    with daemon(machine, clocks.option, "--frozen", within=WITHOUT_PRIVILEGE), thread.path.open("ab") as held:
        root.chmod(0)
        try:
            held.write(b'{"type": "event_msg", "payload": {}}\n')
            held.flush()
            other.turn()
            clocks.advance(2)
            eventually(lambda: archived(machine, other))
            named = eventually(lambda: status(within=WITHOUT_PRIVILEGE)["unreadable"])
            assert (str(root / "sessions"), "Permission denied") in [(e["path"], e["reason"]) for e in named]
        finally:
            root.chmod(0o700)
        clocks.advance(2)
        eventually(lambda: archived(machine, thread) and not status()["attention"])
    assert_whole(machine, None, [thread, other])


def test_after_sleep_idle_streams_end_at_once_and_a_resumed_one_goes_on(machine, home, server, clocks):
    machine.connect(server)
    root = ClaudeSession(home, age=0).ask()
    child = ClaudeSession(home, root).ask()
    with daemon(machine, clocks.option):
        eventually(lambda: holds(server, root, child))
        assert server.closed_at == {}
        clocks.jump(9 * HOUR)
        eventually(lambda: closed(server, root, child))
        root.age = child.age = -9 * HOUR
        child.answer()
        root.answer()
        eventually(lambda: holds(server, root, child))
        assert not status(clocks.option)["attention"]
        clocks.jump(2 * HOUR)
        eventually(lambda: closed(server, root, child))
    assert_whole(machine, server, [root, child])


def test_line_that_was_half_written_when_the_machine_slept_arrives_whole(machine, home, server, clocks):
    machine.connect(server)
    session = ClaudeSession(home, age=0).ask()
    line = session.saying("interrupted by sleep")
    session.append(line[:50])
    other = ClaudeSession(home).turn()
    with daemon(machine, clocks.option, "--frozen"):
        eventually(lambda: server.lines(session) and closed(server, other))
        clocks.jump(9 * HOUR)
        clocks.advance(20)  # A sweep is due.
        for _ in range(2):
            other.turn()
            eventually(lambda: archived(machine, other))
        session.age = -9 * HOUR
        session.append(line[50:])
        clocks.hurry(lambda: holds(server, session, other), step=0.1)
    assert_whole(machine, server, [session, other], ended=False)


def test_clock_that_is_set_back_holds_up_neither_lines_nor_ends(machine, home, server, clocks):
    machine.connect(server)
    clocks.jump(400 * DAY)
    before = ClaudeSession(home, age=-400 * DAY).ask()
    with daemon(machine, clocks.option):
        eventually(lambda: holds(server, before))
        clocks.jump(-400 * DAY)
        eventually(lambda: closed(server, before))
        before.age = 0
        child = ClaudeSession(home, before).turn()
        before.answer()
        eventually(lambda: holds(server, before, child))
        clocks.jump(2 * HOUR)
        eventually(lambda: closed(server, before, child))
    assert_whole(machine, server, [before, child])
