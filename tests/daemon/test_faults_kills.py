"""SIGKILL before each commit and each request in turn, from a fresh start, until a run completes."""

import json
import os
import select
import signal
import subprocess
from collections import Counter

import pytest

from faults import LAUNCHER, SECRET, archived, assert_whole, closed, logged
from harness import eventually
from transcripts import ClaudeSession, CodexThread


class Runs:
    def __init__(self, machine, forking):
        self.machine, self.forking, self.child = machine, forking, None

    def start(self, word, *faults):
        self.machine.log.write_text("")
        job = [str(self.machine.home), str(self.machine.log), *faults, "--", word]
        self.forking.stdin.write(json.dumps(job).encode() + b"\n")
        self.child = int(self.forking.stdout.readline())

    def ended(self):
        return bool(select.select([self.forking.stdout], [], [], 0)[0])

    def wait(self):
        eventually(self.ended)
        self.child = None
        return int(self.forking.stdout.readline())

    def watch(self, done, *faults):
        self.start("watch", *faults)
        eventually(lambda: self.ended() or (logged(self.machine, "caught up") and done()))
        if not self.ended():
            os.kill(self.child, signal.SIGTERM)
        return self.wait()

    def sweep(self, prepare, run, judge):
        """Returns how many kills there were of each kind."""
        kills = Counter()
        while True:
            self.machine.renew()
            writers = prepare()
            ending = run(writers, f"--kill-at={kills.total() + 1}")
            kind = "commit" if logged(self.machine, "killed before commit") else "request"
            if ending:
                assert ending == -signal.SIGKILL, self.machine.log.read_text()
                assert run(writers) == 0, self.machine.log.read_text()
            judge(writers, bool(ending) and kind == "commit")
            if not ending:
                return kills
            kills[kind] += 1


@pytest.fixture
def runs(machine):
    with subprocess.Popen([*LAUNCHER, "--forking"], 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as forking:
        runs = Runs(machine, forking)
        yield runs
        if runs.child and not runs.ended():
            os.kill(runs.child, signal.SIGKILL)


def family(machine, server, writer):
    server.wipe()
    machine.connect(server)
    root = writer(machine.home).ask(f"Use {SECRET} here.")
    child = writer(machine.home, root).turn()
    return [root.answer(), child]


def assert_sent_once(machine, server, writers, before_a_commit):
    assert_whole(machine, server, writers, repeated_starts=int(before_a_commit))
    sent = sum(len(seen.body["lines"]) for seen in server.seen if seen.route == "transcript")
    assert sent == sum(len(writer.lines()) for writer in writers)


def test_import_and_its_push_killed_at_every_point(machine, server, runs):
    def run(writers, *faults):
        runs.start("import", *faults)
        return runs.wait()

    kills = runs.sweep(
        lambda: family(machine, server, ClaudeSession), run, lambda *seen: assert_sent_once(machine, server, *seen)
    )
    assert min(kills["commit"], kills["request"]) >= 9


def test_daemon_killed_at_every_point_of_catching_up_and_of_a_live_turn(machine, server, runs):
    def run(writers, *faults):
        def done():
            if closed(server, *writers) and "Again" not in writers[0].path.read_text():
                writers[0].ask("Again.").answer()
            return closed(server, *writers)

        return runs.watch(done, *faults)

    kills = runs.sweep(
        lambda: family(machine, server, CodexThread), run, lambda *seen: assert_sent_once(machine, server, *seen)
    )
    assert min(kills["commit"], kills["request"]) >= 11


def test_daemon_killed_while_it_makes_the_archive_and_between_the_parts_of_a_long_line(machine, runs):
    kills = runs.sweep(
        lambda: [ClaudeSession(machine.home).ask().work("-" * 4_000_000).answer()],
        lambda writers, *faults: runs.watch(lambda: archived(machine, *writers), *faults),
        lambda writers, _: assert_whole(machine, None, writers),
    )
    assert kills["commit"] >= 5
