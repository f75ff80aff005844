"""How the costs of an import, and of one more line, grow from one size to ten times that."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean, median

import apsw

from . import progress, require
from .agents import new_mark
from .processes import Ran, cpu_seconds, wait_for, wait_until_resting
from .programs import Kintail
from .shapes import SHAPES, Grown, Query
from .table import Row, relative

_BESIDE = 3
_MEMORY = 1.5
_SAME = 1.5  # "Costs the same", with room for noise.
_GAP = 0.2


def _append_costs(kintail: Kintail, grown: Grown, lines: int) -> tuple[float, float]:
    """Median milliseconds of the daemon's processor time for a line, and until the archive next commits."""
    costs, word = [], new_mark()
    archive = str(kintail.data / "kintail/archive.db")
    with kintail.daemon() as pid, closing(apsw.Connection(archive, flags=apsw.SQLITE_OPEN_READONLY)) as reader:
        reader.set_busy_timeout(10_000)
        wait_until_resting(pid)
        for index in range(lines):
            version, used, began = reader.pragma("data_version"), cpu_seconds(pid), time.monotonic()
            grown.append(f"{word} number {index}")
            wait_for(lambda v=version: reader.pragma("data_version") != v, "a line to be archived", 120, pause=0.001)
            seconds = time.monotonic() - began
            time.sleep(_GAP)
            costs.append((1000 * (cpu_seconds(pid) - used), 1000 * seconds))
        found = len(kintail.json("search", word))
        require(found == lines, f"{found} of {lines} appended lines are in the archive")
    cpu, delay = map(median, zip(*costs, strict=True))
    return cpu, delay


def _query_costs(kintail: Kintail, query: Query) -> tuple[float, float]:
    runs = [kintail.run(*query.words, "--json") for _ in range(_BESIDE)]
    require(query.is_right(json.loads(runs[0].output)), f"{query.words[0]} gave a wrong answer")
    return median(ran.seconds for ran in runs), median(ran.peak_mb for ran in runs)


def _import(grown: Grown) -> Ran:
    kintail = Kintail(grown.history)
    kintail.forget()
    os.sync()
    for path in _files(grown):  # Or only the larger history, which was written longer ago, might be read from disk.
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
    return kintail.capture()


def _files(grown: Grown) -> Iterator[Path]:
    return (path for path in grown.history.home.rglob("*") if path.is_file())


def _size(grown: Grown) -> int:
    return sum(path.stat().st_size for path in _files(grown))


def tenfold(folder: Path, shape: str, fraction: float, lines: int) -> Iterator[Row]:
    grow, counted, usual = SHAPES[shape]
    count = max(1, round(usual * fraction))
    progress(f"{count:,} and {10 * count:,} {counted}")
    small, large = grow(folder / "small", count), grow(folder / "large", 10 * count)
    growth = round(_size(large) / _size(small), 1)
    # The machine's speed drifts, so the short runs stand on both sides of the long one.
    runs = [_import(grown) for grown in (*[small] * _BESIDE, large, *[small] * _BESIDE)]
    long = runs.pop(_BESIDE)
    costs = [[mean(ran.seconds for ran in runs), mean(ran.peak_mb for ran in runs)], [long.seconds, long.peak_mb]]
    for grown, figures in zip((small, large), costs, strict=True):
        kintail = Kintail(grown.history)
        kintail.check()
        figures += _append_costs(kintail, grown, lines)
        for query in grown.queries:
            figures += _query_costs(kintail, query)
    shutil.rmtree(folder)
    measures = [
        (f"Import of {count * 10:,} {counted}", "s", growth),
        ("  peak memory", "MB", _MEMORY),
        ("  one more line, daemon's CPU", "ms", _SAME),
        ("  one more line, until archived", "ms", None),
    ]
    for query in small.queries:
        measures += [(f"  {query.words[0]}", "s", growth), ("    peak memory", "MB", growth)]
    for (name, unit, most), other, value in zip(measures, *costs, strict=True):
        yield relative(name, unit, value, other, f"at {count:,}", most)
