"""Real processes that stand in for agents: they bear a program's name, hold its locks, and run commands."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from harness import eventually
from kintail.archive import Archive
from kintail.cli.freshness import catch_up
from kintail.discovery.lineage import seen_launches
from kintail.discovery.processes import table
from kintail.model import settings
from kintail.vendors import PLUGINS

# It says who it is, and then takes orders from a pipe until that is closed.
_PROGRAM = """
import fcntl, json, os, subprocess, sys
pipe, kept = sys.argv[1], []
orders = open(pipe)
def done(number):
    with open(f"{pipe}.draft", "w") as draft:
        json.dump([os.getpid(), os.getppid()], draft)
    os.rename(f"{pipe}.draft", f"{pipe}.{number}")
done(0)
for number, line in enumerate(orders, 1):
    verb, what, variables = json.loads(line)
    if verb == "lock":
        kept.append(open(what, "w"))
        fcntl.flock(kept[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
    else:
        kept.append(subprocess.Popen(["sh", "-c", what], env=os.environ | variables))
    done(number)
"""


def look(machine):
    """Do what a command does with no daemon, and return the sessions by id."""
    with Archive(durable=False) as archive:
        catch_up(archive, settings.load(PLUGINS.names))
    return machine.sessions()


def see_everything(monkeypatch, sees=True):
    """Whether kintail takes itself to be outside any container, wherever the tests run."""
    monkeypatch.setattr(table, "_FIRST_NAMESPACE", os.readlink("/proc/self/ns/pid") if sees else "pid:[0]")


class StandIns:
    """Starts them, and lets kintail in this process see no other process."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder / "stand-ins"
        self.folder.mkdir()
        self.pids, self.all, self.serial = set(), [], count()
        get = table.ProcessTable.get
        monkeypatch.setattr(psutil, "pids", lambda: sorted(self.pids))
        monkeypatch.setattr(table.ProcessTable, "get", lambda t, pid, *a: get(t, pid, *a) if pid in self.pids else None)
        monkeypatch.setattr(seen_launches, "_CAPTURE_LAG", -1000)  # The tests write each call before it runs.
        see_everything(monkeypatch)

    def new(self, program, *arguments):
        """One that is not yet started. Its `command` starts it."""
        path = self.folder / program
        if not path.exists():
            path.write_text(f"#!{sys.executable} -IS\n{_PROGRAM}")
            path.chmod(0o755)
        self.all.append(StandIn(self, path, arguments))
        return self.all[-1]

    def start(self, program, *arguments, cwd=None, **variables):
        """As a person would."""
        made = self.new(program, *arguments)
        made.child = subprocess.Popen(shlex.split(made.command), cwd=cwd or self.folder, env=os.environ | variables)
        return made.started()

    def close(self):
        for stand_in in self.all:
            os.close(stand_in.orders)
        for stand_in in self.all:
            if stand_in.child:
                stand_in.child.wait()


class StandIn:
    def __init__(self, crowd, path, arguments):
        self._crowd, self._orders_given = crowd, 0
        self._pipe = crowd.folder / f"pipe{next(crowd.serial)}"
        os.mkfifo(self._pipe)
        self.orders = os.open(self._pipe, os.O_RDWR)
        self.command = shlex.join([str(path), str(self._pipe), *arguments])
        self.child = None

    def started(self, *, under_a_shell=False):
        self.pid, parent = self._wait()
        self._crowd.pids |= {self.pid, parent} if under_a_shell else {self.pid}
        return self

    def lock(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return self._order("lock", str(path), {})

    def run(self, script, **variables):
        time.sleep(0.05)  # A process's start is known only to a hundredth of a second.
        return self._order("run", script, variables)

    def launch(self, other, script=None, **variables):
        """Start the other from a shell, which stays between the two."""
        self.run(f"{script or other.command}; true", **variables)
        return other.started(under_a_shell=True)

    def kill(self):
        """It stays a zombie, as under a parent that has not yet asked."""
        process = psutil.Process(self.pid)
        process.send_signal(signal.SIGKILL)
        with suppress(psutil.NoSuchProcess):
            eventually(lambda: process.status() == psutil.STATUS_ZOMBIE)

    def hold(self, writer, **fields):
        """Leave the sign that the writer's program does, and return its path."""
        if ".codex" in writer.path.parts:
            self.lock(path := writer.home / f".codex/thread-writer-locks/{writer.id}.lock")
        elif ".copilot" in writer.path.parts:
            self.lock(path := writer.path.with_name(f"inuse.{self.pid}.hold"))
        else:
            machine = Path("/etc/machine-id") if Path("/etc/machine-id").exists() else None
            name = (machine and machine.read_text().strip()) or os.uname().nodename
            said = {"pid": self.pid, "sessionId": writer.id, "status": "busy", "updatedAt": int(time.time() * 1000)}
            said["procStart"] = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[19]
            said["pidDomain"] = f"linux:{name}:{os.readlink('/proc/self/ns/pid')}"
            path = writer.home / f".claude/sessions/{self.pid}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(said | fields))
        return path

    def _order(self, *order):
        self._orders_given += 1
        os.write(self.orders, json.dumps(order).encode() + b"\n")
        self._wait()
        return self

    def _wait(self):
        report = Path(f"{self._pipe}.{self._orders_given}")
        eventually(report.exists)
        return json.loads(report.read_text())
