#!/usr/bin/env python3
"""Run kintail and its peers in turn on the same history, and print medians, ratios and the limits that hold.

A wrong result ends the run with status 1. A missed limit does not.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from rig import batch, daemons, histories, peers, progress, start, table
from rig.programs import Agentsview, Kcap, Kintail

MEASURES = ("import", "push", "query", "live", "idle")


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--home", help="measure on a copy of this home's Codex and Claude Code transcripts, not on generated ones")
    add("--agentsview", help=f"its executable; without it, {peers.AGENTSVIEW} is installed")
    add("--kcap", help=f"its executable; without it, {peers.KCAP} is installed")
    add("--runs", type=start.count, default=3, help="of import and push; twice as many single live lines and children")
    add("--sessions", type=start.count, default=1000, help="in the generated history")
    add("--steps", type=start.count, default=40, help="mean tool calls in a session")
    add("--plain", action="store_true", help="generate it with no edits, and next to no text beyond ASCII")
    add("--agents", type=start.count, default=50, help="that write at once")
    add("--busy-seconds", type=start.positive, default=20, help="for which they write")
    add("--gap", type=start.positive, default=5, help="seconds before a single line, to outlast agentsview's throttle")
    add("--idle-files", type=start.count, default=5000, help="always generated")
    add("--idle-seconds", type=start.positive, default=60, help="over which the idle daemons are measured")
    given = start.parse(parser, MEASURES)
    if given.home:
        given.home = Path(given.home).expanduser().absolute()
        if not given.home.is_dir():
            parser.error(f"{given.home} is not a folder")
    return given


def history_for(given: argparse.Namespace, folder: Path) -> histories.History:
    if not given.home:
        return histories.generated(folder, given.sessions, given.steps, given.plain)
    progress(
        f"Reading the Codex and Claude Code transcripts in {given.home}, which all three programs understand. "
        f"Nothing is written there: they run without a network on a copy in {folder}, which is removed at the end."
    )
    history = histories.copied(folder, given.home)
    if not history.size():
        progress("It holds none, so the history is only the three sessions that the queries look for.")
    return history


def on_history(given: argparse.Namespace, history: histories.History) -> Iterator[table.Row]:
    planted = history.plant()
    kintail, agentsview = Kintail(history), Agentsview(given.agentsview, history)
    progress("import")
    if "import" in given.measures:
        yield from batch.imports(kintail, agentsview, given.runs)
    else:
        for program in (kintail, agentsview) if {"query", "live"} & set(given.measures) else (kintail,):
            program.capture()
            program.check()
    later = {  # Live comes last, since it adds to the archives.
        "push": batch.pushes(kintail, Kcap(given.kcap, history), given.runs),
        "query": batch.queries(kintail, agentsview, planted, given.runs),
        "live": daemons.live(kintail, agentsview, given),
    }
    for name, rows in later.items():
        if name in given.measures:
            progress(name)
            yield from rows


def main() -> None:
    given = options()
    if not given.isolated:
        found = [f"--home={given.home}"] if given.home else []
        if "push" in given.measures:
            found.append(f"--kcap={peers.kcap(given.kcap)}")
        if given.measures != ["push"]:
            found.append(f"--agentsview={peers.agentsview(given.agentsview)}")
        start.isolate(given, *found)
    rows, setting = [], f"Runs: {given.runs}"
    with start.scratch_folder(given) as scratch:
        try:
            if given.measures != ["idle"]:
                history = history_for(given, scratch / "main")
                setting += f"; {history.size() / 1e6:,.1f} MB, {given.home or ('plain' if given.plain else 'mixed')}"
                rows.extend(on_history(given, history))
            if "idle" in given.measures:
                progress("idle")
                small = histories.generated(scratch / "idle", given.idle_files, steps=2)
                rows.extend(daemons.idle(Kintail(small), Agentsview(given.agentsview, small), given.idle_seconds))
        finally:  # What was measured before a failure is still worth having.
            table.show(rows, setting, given.json)


if __name__ == "__main__":
    main()
