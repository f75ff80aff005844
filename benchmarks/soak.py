#!/usr/bin/env python3
"""Run the daemon under many writers, random kills and a flaky loopback server, then check every line. Linux only.

The kills come in the first part of the run. One daemon lives through the rest, so that a leak would show.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from faults import SECRET, archived, assert_whole, holds
from harness import Machine
from receiver import DROP, MUTE, Receiver, Seen
from transcripts import BOTH

KILLING_SHARE = 0.4
SPANS = 6
FAILURES = (500, 503, (429, {"Retry-After": "1"}), DROP, MUTE)
FAILURE_RATE = 0.05
OUTAGE_EVERY, OUTAGE = 60, 5  # Seconds.
MOST_GROWTH_MB, MOST_GROWTH_DESCRIPTORS = 4, 8  # Over the second half of the stretch with no kill.


class Sample(NamedTuple):
    at: float
    megabytes: float
    descriptors: int
    sockets: int
    threads: int
    cpu: float


class Flakiness:
    def __init__(self, chance: random.Random) -> None:
        self.failures: Counter[str] = Counter()
        self._chance, self._began = chance, time.monotonic()

    def __call__(self, seen: Seen) -> object:
        if (time.monotonic() - self._began) % OUTAGE_EVERY > OUTAGE_EVERY - OUTAGE:
            failure = 503
        else:
            failure = self._chance.choice(FAILURES) if self._chance.random() < FAILURE_RATE else None
        if failure:
            self.failures[seen.route] += 1
        return failure


class Writers(threading.Thread):
    """A fixed number of live sessions. Now and then one ends, and a new root or child takes its place."""

    def __init__(self, home: Path, count: int, chance: random.Random) -> None:
        super().__init__()
        self.all: list[Any] = []
        self.stopped = threading.Event()
        self._home, self._chance = home, chance
        self._live: list[Any] = []
        for _ in range(count):
            self._begin()

    def run(self) -> None:
        chance = self._chance
        while not self.stopped.wait(chance.expovariate(len(self._live))):
            writer, draw = chance.choice(self._live), chance.random()
            if draw < 0.01:
                self._live.remove(writer.answer())
                self._begin()
            elif draw < 0.05:
                writer.answer().ask(f"Now use {SECRET} for it.")
            else:
                words = chance.randrange(20_000 if draw > 0.995 else 300)
                writer.work(" ".join(f"word{chance.randrange(5000)}" for _ in range(words)))

    def _begin(self) -> None:
        parent = self._chance.choice(self._live) if self._live and self._chance.random() < 0.6 else None
        kind = type(parent) if parent else self._chance.choice(BOTH)
        self._live.append(kind(self._home, parent, age=0).ask())
        self.all.append(self._live[-1])


def sample(pid: int, at: float) -> Sample:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    links = []
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):  # Closed meanwhile.
            links.append(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    sockets, cpu = sum("socket:" in link for link in links), int(fields[11]) + int(fields[12])
    megabytes = int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6
    return Sample(at, megabytes, len(links) - sockets, sockets, int(fields[17]), cpu / os.sysconf("SC_CLK_TCK"))


def is_flat(samples: list[Sample]) -> bool:
    print("\nWith no kill (medians):\n  until    MB  files  sockets  threads  CPU")
    rows = []
    for index in range(SPANS):
        span = samples[index * len(samples) // SPANS : (index + 1) * len(samples) // SPANS]
        row = Sample(*map(statistics.median, zip(*span, strict=True)))
        share = (span[-1].cpu - span[0].cpu) / (span[-1].at - span[0].at)
        counts = f"{row.descriptors:6.0f} {row.sockets:8.0f} {row.threads:8.0f}"
        print(f"{span[-1].at:5.0f} s {row.megabytes:5.1f} {counts} {share:4.0%}")
        rows.append(row)
    middle, last = rows[SPANS // 2 - 1], rows[-1]
    descriptors = last.descriptors + last.sockets - middle.descriptors - middle.sockets
    return last.megabytes - middle.megabytes <= MOST_GROWTH_MB and descriptors <= MOST_GROWTH_DESCRIPTORS


def soak(machine: Machine, server: Receiver, seconds: float, count: int, seed: int) -> bool:
    chance, kills, samples = random.Random(seed), 0, []
    server.fault = flakiness = Flakiness(random.Random(seed + 1))
    machine.connect(server)
    writers, began = Writers(machine.home, count, random.Random(seed + 2)), time.monotonic()
    writers.start()
    try:
        while time.monotonic() - began < seconds * KILLING_SHARE:
            with machine.running("watch") as daemon:
                time.sleep(chance.uniform(0.2, 8))
                assert daemon.poll() is None, machine.log.read_text()[-2000:]
            kills += 1
        with machine.running("watch") as daemon:
            while (at := time.monotonic() - began) < seconds:
                assert daemon.poll() is None, machine.log.read_text()[-2000:]
                samples.append(sample(daemon.pid, at))
                time.sleep(0.25)
            writers.stopped.set()
            writers.join()
            server.fault, quiet = lambda seen: None, time.monotonic()
            while not (holds(server, *writers.all) and archived(machine, *writers.all)):
                assert time.monotonic() - quiet < 300, "the daemon did not catch up by itself"
                time.sleep(0.5)
            drained = time.monotonic() - quiet
            machine.run("push", "--close")
    finally:
        writers.stopped.set()
    repeats = len(server.breaches)
    assert_whole(machine, server, writers.all, repeated_starts=kills)
    lines, size = sum(len(w.lines()) for w in writers.all), sum(w.path.stat().st_size for w in writers.all)
    print(f"{lines:,} lines ({size / 1e6:.0f} MB) in {len(writers.all)} sessions: none lost, doubled or out of order")
    print(f"{kills} kills; {len(server.seen):,} requests, of which {flakiness.failures.total():,} failed")
    print(f"{repeats} starts repeated after a kill; all delivered {drained:.0f} s after the last write")
    print(machine.out("status").splitlines()[0])
    return is_flat(samples)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--writers", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.minutes < 0.5 or given.writers < 1:
        parser.error("it needs half a minute and one writer at least")
    with tempfile.TemporaryDirectory() as scratch, Receiver() as server, pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - {"PATH"}:  # Nothing may lead outside the scratch home.
            patch.delenv(name)
        flat = soak(Machine(Path(scratch).resolve(), patch), server, given.minutes * 60, given.writers, given.seed)
    print("Memory and descriptors are flat." if flat else "Memory or descriptors grew.")
    return int(not flat)


if __name__ == "__main__":
    sys.exit(main())
