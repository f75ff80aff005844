#!/usr/bin/env python3
"""Measure kintail on six shapes of history at one size and at ten times that, and its live lines under an import.

The larger is imported once, between six imports of the smaller.
A wrong result ends the run with status 1. A missed limit does not.
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

from rig import growth, histories, interference, progress, start, table
from rig.shapes import SHAPES

MEASURES = (*SHAPES, "during", "disk")


def measure(given: argparse.Namespace, name: str, folder: Path) -> Iterator[table.Row]:
    if name in SHAPES:
        yield from growth.tenfold(folder, name, given.size, given.lines)
        return
    progress(name)
    if name == "during":
        history = histories.generated(folder, max(1, round(1000 * given.size)), steps=40)
        yield from interference.during_catch_up(history)
        yield from interference.during_import(folder / "beside", history)
    else:
        yield from interference.disk_writes(folder, given.agents, given.seconds)
    shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--size", type=start.positive, default=1, help="multiplies every history; at 1 the largest is 3.6 GB")
    add("--lines", type=start.count, default=15, help="appended to each history")
    add("--agents", type=start.count, default=50, help="that write at once, for `disk`")
    add("--seconds", type=start.positive, default=10, help="for which they write")
    given = start.parse(parser, MEASURES)
    if not given.isolated:
        start.isolate(given)
    rows = []
    with start.scratch_folder(given) as scratch:
        try:
            for name in given.measures:
                rows.extend(measure(given, name, scratch / name))
        finally:  # What was measured before a failure is still worth having.
            table.show(rows, f"Size: {given.size:g}", given.json)


if __name__ == "__main__":
    main()
