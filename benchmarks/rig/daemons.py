"""Measures of the two daemons: latency, and the cost of doing nothing."""

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import progress
from .agents import LINES_A_SECOND, Agents
from .delays import AtApi, AtSink
from .processes import cpu_seconds, resident_mb
from .programs import Agentsview, Kintail
from .sink import Sink
from .table import Limit, Row, relative

_LONGEST_OWN_GAP = 1.1  # kintail does not throttle, so longer gaps would only lengthen the run.


def p99(values: list[float]) -> float:
    return sorted(values)[int(len(values) * 0.99)]


def _latencies(home: Path, reader: AtSink | AtApi, given: Namespace, gap: float) -> tuple[float, float, float]:
    """The median for a line and for a child, each on its own, and the p99 when busy."""
    lines, children = [], []
    with Agents(home) as agents:
        first = [agents.begin() for _ in range(given.agents)]
        reader.delays(first)
        writers = [line.writer for line in first]
        for index in range(2 * given.runs):
            for delays, write in ((lines, agents.say), (children, agents.begin)):
                time.sleep(gap)
                delays += reader.delays([write(writers[index % len(writers)])])
        time.sleep(gap)
        busy = reader.delays(agents.chatter(writers, lambda seconds: seconds >= given.busy_seconds))
    progress(f"  lines {[round(ms) for ms in lines]}, children {[round(ms) for ms in children]}, {len(busy)} when busy")
    return median(lines), median(children), p99(busy)


def live(kintail: Kintail, peer: Agentsview, given: Namespace) -> Iterator[Row]:
    home, api = kintail.history.home, AtApi(peer)
    with peer.daemon(), api.polling():
        theirs = _latencies(home, api, given, given.gap)
    with Sink() as sink:
        kintail.push(sink)
        with kintail.daemon():
            ours = _latencies(home, AtSink(sink), given, min(given.gap, _LONGEST_OWN_GAP))
    names = "Appended line, median", "New child, median", f"Line, p99, {given.agents} agents x {LINES_A_SECOND}/s"
    for name, value, other in zip(names, ours, theirs, strict=True):
        yield relative(name, "ms", value, other, f"{peer.name}'s API", 1 / 10, 1 / 25)


def idle(kintail: Kintail, peer: Agentsview, seconds: float) -> Iterator[Row]:
    """Both at once, since neither's memory or processor time depends on the other's."""
    for program in (peer, kintail):
        program.capture()
        program.check()
    with Sink() as sink:
        kintail.push(sink)
        with kintail.daemon() as ours, peer.daemon() as theirs:
            time.sleep(seconds / 6)
            pids, memory = (ours, theirs), []
            before, began = [cpu_seconds(pid) for pid in pids], time.monotonic()
            for _ in range(20):
                time.sleep(seconds / 20)
                memory.append([resident_mb(pid) for pid in pids])
            elapsed = time.monotonic() - began
            shares = [100 * (cpu_seconds(pid) - used) / elapsed for pid, used in zip(pids, before, strict=True)]
            with Agents(kintail.history.home) as agents, (api := AtApi(peer)).polling():
                awake = [agents.begin()]  # A daemon that has stopped watching would be cheapest of all.
                for reader in (AtSink(sink), api):
                    reader.delays(awake)
    name = f"Idle daemon, {len(kintail.history.known):,} files"
    yield relative(name, "MB", *map(median, zip(*memory, strict=True)), peer.name, 0.4, 0.3)
    yield Row(f"  of a core, over {seconds:g} s", "%", *shares, peer.name, Limit("0.2%", 0.2))
