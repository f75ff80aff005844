"""What the fault tests share: the launcher's other end, and the one oracle."""

import json
import os
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from harness import eventually
from kintail.archive import Archive
from kintail.importer.maintenance.verify import Verification, verify
from receiver import address
from transcripts import tokens

LAUNCHER = [sys.executable, str(Path(__file__).with_name("launcher.py"))]
SECRET = "gh" + "p_" + "a1B2c3" * 6
HOUR = 3600


def redacted(lines):
    return [json.loads(line.replace(SECRET, "[REDACTED]")) for line in lines]


def holds(server, *writers):
    """Something to wait for. `assert_whole` is the judge."""
    return all(len(server.lines(writer)) >= len(writer.lines()) for writer in writers)


def closed(server, *writers):
    return all(server.closed_at.get(address(writer)) == len(writer.lines()) for writer in writers)


def archived(machine, *writers):
    sessions = machine.sessions()
    return all(w.id in sessions and machine.raw(w.id) == w.path.read_bytes() for w in writers)


def assert_whole(machine, server, writers, *, repeated_starts=0, ended=True):
    """Source = archive, and server = redacted archive, in order, once. It imports and pushes nothing itself.

    A start whose acknowledgement was never recorded has to be repeated, so a fault at that moment allows for one.
    """
    sessions = machine.sessions()
    assert sessions.keys() == {writer.id for writer in writers}
    for writer in writers:
        raw, session = machine.raw(writer.id), sessions[writer.id]
        assert raw == writer.path.read_bytes()
        assert session["parent"] == (writer.parent and writer.parent.id)
        assert [count or 0 for count in tokens(session)] == writer.spent
        if server:
            held = server.held.get(address(writer), {})
            assert list(map(json.loads, held.values())) == redacted(raw.decode().splitlines())
            assert list(held) == list(range(len(held)))
            assert closed(server, writer) or not ended
    if server:
        assert [breach for breach in server.breaches if "repeated" not in breach] == []
        assert len(server.breaches) <= repeated_starts
        assert not server.ever_saw(SECRET)
    with Archive() as archive:
        list(verify(archive, result := Verification()))
    assert result.problems == []


class Clocks:
    """Those of the processes that are launched with `option`."""

    def __init__(self, machine):
        self.path = machine.folder / "clocks"
        self.option = f"--clocks={self.path}"
        self.wall = self.monotonic = 0.0
        self.path.touch()
        self.jump(0)

    def jump(self, seconds):
        """As after sleep, or when the clock is set."""
        self.wall += seconds
        with self.path.open("r+b", buffering=0) as file:
            file.write(struct.pack("dd", self.wall, self.monotonic))

    def advance(self, seconds):
        """Time passes."""
        self.monotonic += seconds
        self.jump(seconds)

    def hurry(self, condition, step=1):
        """Wait, with time passing fast."""
        return eventually(lambda: condition() or self.advance(step))


@contextmanager
def daemon(machine, *faults, within=()):
    """`within` is a command that runs the rest of its arguments."""
    machine.log.write_text("")
    with machine.log.open("ab") as log:
        command = [*within, *LAUNCHER, *faults, "--", "watch"]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        eventually(lambda: logged(machine, "caught up") or process.poll() is not None)
        yield process
    finally:
        process.kill()
        process.wait()
    assert not logged(machine, "Traceback"), machine.log.read_text()


def logged(machine, text):
    return machine.log.read_text().count(text)


def status(*faults, within=()):
    """The document, once `--check` is seen to agree with it."""
    command = [*within, *LAUNCHER, *faults, "--", "status", "--check", "--json"]
    done = subprocess.run(command, capture_output=True, timeout=100, check=False)
    assert done.stderr == b""
    document = json.loads(done.stdout)
    assert done.returncode == document["attention"] == document["verdict"].startswith("Needs attention")
    return document


def can_run(*command):
    try:
        return subprocess.run(command, capture_output=True, check=False, env={"PATH": os.defpath}).returncode == 0
    except FileNotFoundError:
        return False
