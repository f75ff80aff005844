import random
import shutil
import signal
import time
from contextlib import closing

import apsw
import pytest

from harness import eventually
from kintail.model import places
from transcripts import BOTH, ClaudeSession, CodexThread, lineage, tokens


@pytest.mark.parametrize("writer", BOTH)
def test_live_family_reaches_a_server_connected_after_the_start(machine, home, server, writer):
    with machine.daemon():
        root = writer(home, age=0).ask()
        child = writer(home, root).ask()
        machine.run("connect", server.url, "--all")
        grandchild = writer(home, child).ask()
        eventually(lambda: server.lines(grandchild) == grandchild.lines())
        found = machine.sessions()[grandchild.id]
        assert (found["parent"], found["state"], server.closed_at) == (child.id, "running", {})
        grandchild.answer()
        eventually(lambda: server.has_all_of(grandchild))
        machine.run("push", "--close")
        assert server.has_all_of(root, child, grandchild)
        root.answer()
        eventually(lambda: server.lines(root) == root.lines())


def test_second_daemon_is_refused_and_sigterm_stops_the_first_cleanly(machine):
    with machine.daemon() as daemon:
        assert "already running" in machine.error("watch")
        assert machine.json("status")["daemon_running"]
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(60) == 0
    assert not machine.json("status")["daemon_running"]


def test_kills_while_tailing_and_uploading_lose_and_repeat_nothing(machine, home, server):
    members = [member for writer in BOTH for member in lineage(writer, home, age=0)]
    machine.connect(server)
    chance = random.Random(7)
    for _ in range(5):
        with machine.daemon():
            for _ in range(chance.randrange(100, 200)):
                chance.choice(members).work()
                time.sleep(0.002)
    assert machine.deliver(close=True) is None
    # A kill between an acknowledgement and its commit repeats a start: the one repeat that cannot be ruled out.
    server.breaches = [breach for breach in server.breaches if "repeated" not in breach]
    assert server.has_all_of(*members)
    sessions = machine.sessions()
    assert [tokens(sessions[member.id]) for member in members] == [member.spent for member in members]
    machine.run("verify")


def test_file_that_raises_no_events_is_polled(machine, home):
    session = ClaudeSession(home, age=0).ask()
    link, session.path = session.path, session.path.rename(machine.folder / "elsewhere.jsonl")
    link.symlink_to(session.path)
    with machine.daemon():
        session.answer("polled")
        eventually(lambda: "polled" in machine.said(session.id))


def test_root_that_is_replaced_or_added_to_the_settings_is_found(machine, home):
    CodexThread(home).turn()
    with machine.daemon():
        shutil.rmtree(home / ".codex")
        again, extra = CodexThread(home).turn(), CodexThread(machine.folder / "extra").turn()
        machine.configure(f'[roots]\ncodex = ["{machine.folder}/extra/.codex"]')
        eventually(lambda: {again.id, extra.id} <= machine.sessions().keys())


def test_broken_settings_hold_uploads_and_a_new_pattern_applies_at_once(machine, home, server):
    machine.connect(server)
    with machine.daemon():
        machine.configure("[upload]\nredact = ['project-(x']")
        session = ClaudeSession(home, age=0).ask("about project-x")
        eventually(lambda: session.id in machine.sessions() and "uploads are held" in machine.log.read_text())
        machine.configure("[upload]\nredact = ['project-x']")
        eventually(lambda: server.lines(session))
    assert not server.ever_saw("project-x")


def test_log_holds_no_transcript_text_and_no_token(machine, home, server, monkeypatch):
    monkeypatch.setenv("KINTAIL_TOKEN", "hush" + "-token")
    machine.run("connect", server.url, "--all")
    server.fault = lambda seen: 500 if seen.route == "transcript" else None
    ClaudeSession(home, age=0).ask("hush words").append(b'{"hush \xff\n')
    with machine.daemon():
        eventually(lambda: "HTTP 500" in machine.log.read_text())
    assert "hush" not in machine.log.read_text()


def test_daemon_exits_when_a_newer_release_upgrades_the_archive(machine, home):
    with machine.daemon() as daemon:
        with closing(apsw.Connection(str(places.archive_file()))) as connection:
            connection.set_busy_timeout(60_000)
            connection.execute("PRAGMA user_version = 999")
        CodexThread(home, age=0).ask()
        assert daemon.wait(60) == 1
    assert "upgrade kintail" in machine.log.read_text()


def test_tree_and_show_follow_a_live_session(machine, home):
    root = CodexThread(home, age=0).ask()
    tree, show = machine.folder / "tree", machine.folder / "show"
    with (
        machine.daemon(),
        machine.running("tree", "--follow", output=tree),
        machine.running("show", root.id, "--follow", output=show),
    ):
        eventually(lambda: "Tidy" in show.read_text() and "Tidy" in tree.read_text())
        CodexThread(home, root).ask("a new child")
        root.answer("a new answer")
        eventually(lambda: "a new child" in tree.read_text() and "a new answer" in show.read_text())
    assert show.read_text().count("a new answer") == 1
