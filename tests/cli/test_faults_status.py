"""The verdict of `status`."""

import signal

import pytest

from faults import HOUR, Clocks, daemon, status
from harness import eventually
from kintail.daemon import health
from transcripts import ClaudeSession, CodexThread


def test_verdict_follows_a_line_from_the_disk_to_the_server(machine, home, server):
    assert status()["verdict"] == "There is nothing to capture yet."
    thread = CodexThread(home).turn()
    behind = status()
    assert "1 file to capture, and no daemon; run `kintail import`" in behind["verdict"]
    assert [entry["path"] for entry in behind["uncaptured"]] == [str(thread.path)]
    assert [root["vendor"] for root in behind["roots"] if root["uncaptured"]] == ["codex"]
    machine.capture()
    assert status()["verdict"] == "Everything is captured. No server is connected."
    machine.connect(server)
    shown = machine.out("status")
    assert shown.startswith(f"Needs attention: {len(thread.lines())} lines to deliver, and no daemon")
    assert "the oldest last written 1d00h ago" in shown
    machine.run("pause")
    assert status()["verdict"].startswith("Everything is captured. Uploads are paused")
    machine.run("resume")
    machine.deliver()
    assert status()["verdict"] == "Everything is captured and delivered."
    thread.turn()
    assert status()["uncaptured"][0]["reason"].startswith("changed")


def test_half_written_line_needs_no_attention_but_a_strange_header_does(machine, home):
    thread = CodexThread(home, age=0).ask().append(b'{"half')
    machine.capture()
    assert not status()["attention"]
    thread.path.with_name("rollout-strange.jsonl").write_text('{"type": "strange"}\n')
    machine.capture()
    assert "1 file archived but not understood" in status()["verdict"]


def test_daemon_that_is_suspended_is_not_taken_for_a_working_one(machine, home):
    session, clocks = ClaudeSession(home).turn(), Clocks(machine)
    with daemon(machine, clocks.option) as process:
        clocks.advance(HOUR)
        eventually(lambda: not status(clocks.option)["attention"])
        process.send_signal(signal.SIGSTOP)
        session.turn()
        clocks.advance(HOUR)
        assert f"(pid {process.pid}) is stuck" in status(clocks.option)["verdict"]
        process.send_signal(signal.SIGCONT)
        eventually(lambda: not status(clocks.option)["attention"])


def test_root_that_the_daemon_does_not_know_of_becomes_overdue(machine, home, monkeypatch):
    clocks = Clocks(machine)
    with daemon(machine):
        CodexThread(home / "other").turn()
        monkeypatch.setenv("CODEX_HOME", str(home / "other/.codex"))
        assert status()["verdict"] == "Catching up: 1 file to capture."
        clocks.jump(HOUR)
        assert "in case it lacks a root" in status(clocks.option)["verdict"]


@pytest.mark.parametrize("content", ["", '{"pid": [', "[1]", '{"errors": {"exit": 3}}'])
def test_spoilt_report_is_no_report(machine, content):
    health.file().parent.mkdir(parents=True)
    health.file().write_text(content)
    assert health.read() == health.Report()
