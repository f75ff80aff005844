#!/usr/bin/env python3
"""Run this kintail and an older release on the same history, to see that nothing has become slower.

A wrong result ends the run with status 1. A missed limit does not.
"""

import argparse
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from rig import histories, interference, progress, require, start, table
from rig.agents import LINES_A_SECOND, Agents
from rig.delays import AtSink
from rig.histories import COMMON_WORD, RARE_WORD
from rig.processes import cpu_seconds, resident_mb, wait_until_resting
from rig.programs import Kintail
from rig.sink import Sink
from rig.table import Row, relative

MEASURES = ("import", "query", "push", "daemon", "upgrade")
_QUERY_REPEATS = 7  # For each run, since they are short and so noisy.
_LINES, _GAP = 40, 0.25

Pair = tuple[Kintail, Kintail]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--older", required=True, help="the older release's executable")
    add("--runs", type=start.count, default=3, help="of import, push and live lines")
    add("--sessions", type=start.count, default=1000, help="in the generated history")
    add("--plain", action="store_true", help="generate it with no edits, and next to no text beyond ASCII")
    add("--idle-seconds", type=start.positive, default=30, help="over which the idle daemons are measured")
    return start.parse(parser, MEASURES)


def against_older(measure: str, unit: str, ours: float, older: float) -> Row:
    return relative(measure, unit, ours, older, "the older release", 1, 1 / 2)


def in_turn(measure: str, unit: str, pair: Pair, runs: int, take: Callable[[Kintail], float]) -> Row:
    progress(measure)
    taken = [[take(kintail) for kintail in pair] for _ in range(runs)]
    return against_older(measure, unit, *map(median, zip(*taken, strict=True)))


def cold_import(kintail: Kintail) -> float:
    kintail.forget()
    os.sync()
    seconds = kintail.capture().seconds
    kintail.check()
    return seconds


def push(kintail: Kintail) -> float:
    with kintail.undone_afterwards(), Sink() as sink:
        os.sync()
        return kintail.push(sink).seconds


def queries(pair: Pair, root: str, runs: int) -> Iterator[Row]:
    """Release 0.3.0 has no `ps`, so that is set against `tree`."""

    def timed(name: str, ours: list[str], theirs: list[str] | None = None) -> Row:
        words = dict(zip(pair, (ours, theirs or ours), strict=True))
        return in_turn(name, "ms", pair, runs, lambda kintail: 1000 * kintail.run(*words[kintail]).seconds)

    def reading(setting: str) -> Iterator[Row]:
        yield timed(f"tree ID, {setting}", ["tree", root])
        yield timed(f"ps, {setting}", ["ps"], ["tree", root])
        yield timed(f"search, rare word, {setting}", ["search", RARE_WORD])
        yield timed(f"search, common word, {setting}", ["search", "--limit", "20", COMMON_WORD])

    yield timed("Import, nothing changed", ["import"])
    yield from reading("no daemon")
    with pair[0].daemon() as ours, pair[1].daemon() as theirs:
        for pid in (ours, theirs):
            wait_until_resting(pid)
        yield from reading("with a daemon")


def idle(pair: Pair, seconds: float) -> Iterator[Row]:
    """Both at once, since neither's memory or processor time depends on the other's."""
    with pair[0].daemon() as ours, pair[1].daemon() as theirs:
        pids = ours, theirs
        for pid in pids:
            wait_until_resting(pid)
        before = list(map(cpu_seconds, pids))
        time.sleep(seconds)
        shares = (100 * (cpu_seconds(pid) - used) / seconds for pid, used in zip(pids, before, strict=True))
        yield against_older("Idle daemon, share of a core", "%", *shares)
        yield against_older("  its memory", "MB", *map(resident_mb, pids))


def live_lines(kintail: Kintail, reader: AtSink) -> tuple[float, float]:
    """A line's share of the daemon's processor time, and its median delay, in milliseconds."""
    with Agents(kintail.history.home) as agents, kintail.daemon() as pid:
        first, lines = [agents.begin(), agents.begin()], []
        reader.delays(first)
        wait_until_resting(pid)
        before = cpu_seconds(pid)
        for index in range(_LINES):
            lines.append(agents.say(first[index % 2].writer))
            time.sleep(_GAP)
        return 1000 * (cpu_seconds(pid) - before) / _LINES, median(reader.delays(lines))


def daemons(pair: Pair, runs: int, idle_seconds: float) -> Iterator[Row]:
    with ExitStack() as stack:
        readers = {}
        for kintail in pair:
            stack.enter_context(kintail.undone_afterwards())
            kintail.push(sink := stack.enter_context(Sink()))
            readers[kintail] = AtSink(sink)
        yield from idle(pair, idle_seconds)
        taken = [[live_lines(kintail, readers[kintail]) for kintail in pair] for _ in range(runs)]
        for index, name in enumerate(("A live line, processor time", "  to the server, median")):
            yield against_older(name, "ms", *(median(run[index] for run in own) for own in zip(*taken, strict=True)))


def upgrade(ours: Kintail, older: Kintail) -> Iterator[Row]:
    """An agent is at work while the older daemon gives way to this one, which derives the whole archive again."""
    with Sink() as sink, Agents(ours.history.home) as agents:
        writer = agents.begin().writer
        older.connect(sink)
        older.capture()
        ours.forget()
        shutil.copytree(older.data, ours.data)
        os.sync()
        with ours.start("watch") as daemon:
            delays = AtSink(sink).delays(agents.chatter([writer], lambda _: daemon.has_said("caught up")))
        require(len(ours.json("search", RARE_WORD)) == 1, "the search index is not complete after the upgrade")
    yield Row("A line written as the upgraded daemon starts", "ms", delays[0])
    yield from interference.delay_rows("the rest of its rebuild", delays[int(delays[0] / 1000 * LINES_A_SECOND) + 1 :])


def measured(given: argparse.Namespace, history: histories.History) -> Iterator[Row]:
    root = history.plant()[0]
    pair = Kintail(history), Kintail(history, given.older, "older")
    cold = in_turn("Cold import", "s", pair, given.runs if "import" in given.measures else 1, cold_import)
    if "import" in given.measures:
        yield cold
    if "query" in given.measures:
        yield from queries(pair, root, given.runs * _QUERY_REPEATS)
    if "push" in given.measures:
        yield in_turn("Push of everything", "s", pair, given.runs, push)
    if "daemon" in given.measures:
        yield from daemons(pair, given.runs, given.idle_seconds)
    if "upgrade" in given.measures:
        yield from upgrade(*pair)


def main() -> None:
    given = options()
    if not given.isolated:
        start.isolate(given, f"--older={Path(shutil.which(given.older) or given.older).absolute()}")
    rows: list[Row] = []
    with start.scratch_folder(given) as scratch:
        try:
            rows.extend(measured(given, histories.generated(scratch / "main", given.sessions, 40, given.plain)))
        finally:  # What was measured before a failure is still worth having.
            table.show(rows, f"Runs: {given.runs}; {'plain' if given.plain else 'mixed'}", given.json)


if __name__ == "__main__":
    main()
