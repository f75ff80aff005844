"""How the costs of an import, and of one more line, grow from one size to ten times that."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import apsw

from . import progress, require
from .agents import new_mark
from .processes import cpu_seconds, wait_for
from .programs import Kintail
from .shapes import SHAPES, Grown
from .table import Row, relative

_TIME, _MEMORY = 10, 1.5
_SAME = 1.5  # "Costs the same", with room for noise.
_GAP = 0.2


def _append_costs(kintail: Kintail, grown: Grown, lines: int) -> tuple[float, float]:
    """Median milliseconds of the daemon's processor time for a line, and until the archive next commits."""
    costs, word = [], new_mark()
    archive = str(kintail.data / "kintail/archive.db")
    with kintail.daemon() as pid, closing(apsw.Connection(archive, flags=apsw.SQLITE_OPEN_READONLY)) as reader:
        reader.set_busy_timeout(10_000)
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


def _costs(folder: Path, shape: str, size: int, lines: int) -> tuple[float, ...]:
    grow, counted, _ = SHAPES[shape]
    progress(f"{size:,} {counted}")
    grown = grow(folder, size)
    kintail = Kintail(grown.history)
    os.sync()
    cold = kintail.capture()
    kintail.check()
    costs = cold.seconds, cold.peak_mb, *_append_costs(kintail, grown, lines)
    shutil.rmtree(folder)
    return costs


def tenfold(folder: Path, shape: str, fraction: float, lines: int) -> Iterator[Row]:
    _, counted, usual = SHAPES[shape]
    size = max(1, round(usual * fraction))
    small, large = (_costs(folder, shape, size * times, lines) for times in (1, 10))
    measures = (
        (f"Import of {size * 10:,} {counted}", "s", _TIME),
        ("  peak memory", "MB", _MEMORY),
        ("  one more line, daemon's CPU", "ms", _SAME),
        ("  one more line, until archived", "ms", None),
    )
    for (name, unit, most), value, other in zip(measures, large, small, strict=True):
        yield relative(name, unit, value, other, f"at {size:,}", most)
