"""A project folder in which a person starts real agents, and what kintail makes of them."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from scripted_model import Model, Shell, headless, mark, prepare, prompt

NOTICE = 15  # Seconds that kintail has to notice anything.
SETTLE = 5  # Seconds for which what must not happen is watched.
SET_UP = 300  # Seconds that the agents have for any one step, on however busy a machine.
_PR_SET_CHILD_SUBREAPER = 36


def silent(name):
    """A call that prints nothing, and lasts until `Stage.release`."""
    return Shell(f"touch {name}.began; until [ -e {name}.over ]; do sleep 1; done")


def kill(processes):
    """All are stopped before any dies, so that none writes a last record."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class Stage:
    """Agents go by the name of their job."""

    def __init__(self, machine, model):
        self.machine, self.model, self.project = machine, model, machine.home / "shop"
        self.env = prepare(machine.home, self.project, model.url)
        self.started, self.ids = {}, {}
        self.run("git", "init", "-q")
        self.run("git", "config", "user.name", "Dev")
        self.run("git", "config", "user.email", "dev@example.com")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "Open the shop")
        self.write({"cart.py": "def total(items):\n    return sum(items)\n"})

    def run(self, *words):
        options = {"env": self.env, "cwd": self.project, "stdin": subprocess.DEVNULL, "timeout": SET_UP}
        return subprocess.check_output(words, text=True, **options)

    def write(self, files):
        for name, text in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)

    def log(self, job):
        return self.machine.folder / f"{job}.log"

    def start(self, vendor, job, *options, **variables):
        with self.log(job).open("wb") as log:
            self.started[job] = subprocess.Popen(
                [*headless(vendor, prompt(job), self.env), *options],
                env=self.env | variables,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self, job):
        """`kill -9` of the agent's own processes. As in life, the command that it was running is left behind."""
        started = self.started.pop(job)
        top, spared = psutil.Process(started.pid), set()
        for process in top.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if ".began" in " ".join(process.cmdline()):
                    spared |= {process, *process.children(recursive=True)}
        kill([top, *(process for process in top.children(recursive=True) if process not in spared)])
        started.wait()

    def press_ctrl_c(self, job):
        started = self.started.pop(job)
        os.killpg(started.pid, signal.SIGINT)
        started.wait(SET_UP)

    def until(self, condition):
        """Wait for the agents, as opposed to kintail."""
        deadline = time.monotonic() + SET_UP
        while not condition():
            assert not [self.log(job).read_text() for job, process in self.started.items() if process.poll()]
            assert time.monotonic() < deadline, "the agents did not get as far as the point of this test"
            time.sleep(0.2)

    def until_silent(self, *names):
        self.until(lambda: all((self.project / f"{name}.began").exists() for name in names))

    def release(self, name):
        (self.project / f"{name}.over").touch()

    def until_finished(self, *jobs):
        """Those that the person started have exited, and the others have answered."""
        self.until(lambda: all(self.started[job].poll() == 0 for job in jobs if job in self.started))
        self.until(lambda: self.model.finished >= set(jobs))

    def identify(self, *jobs):
        """An agent's session is the one that itself says the job's mark."""

        def known():
            for session in self.machine.sessions().keys() - self.ids.values():
                own = (message for message in self.machine.messages(session) if not message["inherited"])
                said = [m["text"] for m in own if (m["role"], m["kind"]) == ("assistant", "text")]
                if job := next((job for text in said for job in self.model.jobs if mark(job) in text), None):
                    self.ids.setdefault(job, session)
            return self.ids.keys() >= set(jobs)

        self.until(known)

    def read(self, key, jobs):
        """One key of each agent's session. A parent is given by its job's name."""
        listed, names = self.machine.sessions(), {session: job for job, session in self.ids.items()}
        values = {job: listed[self.ids[job]][key] for job in jobs}
        return {job: names.get(value, value) for job, value in values.items()} if key == "parent" else values

    def comes_to(self, key, wanted):
        deadline = time.monotonic() + NOTICE
        while self.read(key, wanted) != wanted and time.monotonic() < deadline:
            time.sleep(0.5)
        assert (got := self.read(key, wanted)) == wanted, got

    def stays(self, key, wanted, seconds=SETTLE):
        for _ in range(seconds):
            assert (got := self.read(key, wanted)) == wanted, got
            time.sleep(1)


@contextmanager
def staged(machine, jobs, *, watched=True):
    """A stage under `kintail watch`. Orphans fall to this process, so that daemons and tmux servers are ended too."""
    has_network = Path("/proc/self/net/route").read_text().splitlines()[1:]
    assert not has_network, "this starts real agents: run it with `make test-live`"
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    with Model(jobs) as model, machine.daemon() if watched else nullcontext() as daemon:
        stage = Stage(machine, model)
        try:
            yield stage
            assert daemon is None or daemon.poll() is None
        finally:
            kill(psutil.Process().children(recursive=True))
            for process in stage.started.values():
                process.wait()
