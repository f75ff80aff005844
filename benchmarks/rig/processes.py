"""Run a program, and read what it and its descendants cost from /proc."""

import os
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import require

SAMPLE_EVERY = 0.1  # Seconds. More often would take a noticeable share of a core from the program.


class Ran(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):  # It may end at any moment.
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                yield from family(int(child))


def _each(pid: int, file: str, field: str) -> Iterator[int]:
    for member in family(pid):
        with suppress(OSError):
            yield from map(int, re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{member}/{file}").read_text(), re.M))


def resident_mb(pid: int) -> float:
    return sum(_each(pid, "status", "VmRSS")) * 1024 / 1e6


def peak_mb(pid: int) -> float:
    """Not `ru_maxrss`, which sees one process and starts at the size of the one that launched it."""
    return max(resident_mb(pid), max(_each(pid, "status", "VmHWM"), default=0) * 1024 / 1e6)


def written_bytes(pid: int) -> int:
    return sum(_each(pid, "io", "write_bytes"))


def cpu_seconds(pid: int) -> float:
    total = 0.0
    for member in family(pid):
        with suppress(OSError):
            ended_children = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[13:15]
            total += sum(map(int, ended_children)) / os.sysconf("SC_CLK_TCK")
            total += time.clock_gettime(~member << 3 | 2)  # As clock_getcpuclockid(3); ticks are too coarse.
    return total


def wait_for(condition: Callable[[], Any], what: str, limit: float = 600, pause: float = 0.05) -> None:
    deadline = time.monotonic() + limit
    while not condition():
        require(time.monotonic() < deadline, f"waited {limit:.0f} s for {what}")
        time.sleep(pause)


def wait_until_resting(pid: int) -> None:
    def is_resting() -> bool:
        used = cpu_seconds(pid)
        time.sleep(0.2)
        return cpu_seconds(pid) - used < 0.01

    wait_for(is_resting, "the daemon to merge what the import left of the search index")


@contextmanager
def _started(command: list[Any], environment: dict[str, Any], out: Any, errors: Any) -> Iterator[subprocess.Popen]:
    whole = os.environ | {name: str(value) for name, value in environment.items()}
    process = subprocess.Popen(command, env=whole, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def run(command: list[Any], environment: dict[str, Any]) -> Ran:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as errors:
        began, peak = time.monotonic(), 0.0
        with _started(command, environment, out, errors) as process, open(os.pidfd_open(process.pid)) as ended:
            while not select.select([ended], [], [], SAMPLE_EVERY)[0]:
                peak = max(peak, peak_mb(process.pid))
            seconds, status = time.monotonic() - began, process.wait()
        out.seek(0)
        errors.seek(0)
        require(status == 0, f"{' '.join(map(str, command))} ended with {status}: {errors.read()[-1000:]}")
        return Ran(seconds, peak, out.read())


class Background(NamedTuple):
    process: subprocess.Popen
    log: Path

    def has_said(self, text: str) -> bool:
        said = self.log.read_text(errors="replace")
        require(self.process.poll() is None, f"{self.process.args} ended: {said[-1000:]}")
        return text in said


@contextmanager
def background(command: list[Any], environment: dict[str, Any]) -> Iterator[Background]:
    with tempfile.NamedTemporaryFile() as log, _started(command, environment, log, log) as process:
        yield Background(process, Path(log.name))
