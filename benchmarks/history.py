#!/usr/bin/env python3
"""Generate the benchmarks' history of Codex and Claude Code sessions, with a list of what an import should find.

Like a real one it has edits, long shell commands, colours and text beyond ASCII, unless it is --plain.
"""

import argparse
import json
from pathlib import Path

from rig import start
from rig.generator import Generator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="gets home/ and expected.json")
    add("--sessions", type=start.count, default=1000, help="at least this many, of about 300 kB each at 40 steps")
    add("--steps", type=start.count, default=40, help="mean tool calls in a session")
    add("--seed", type=int, default=1, help="the same seed gives the same history")
    add("--plain", action="store_true", help="no edits, and next to no text beyond ASCII")
    given = parser.parse_args()
    home = given.folder / "home"
    if home.exists():
        parser.error(f"{home} already exists")

    generator = Generator(home, given.steps, given.seed, given.plain)
    while len(generator.known) < given.sessions:
        generator.add_family()
    (given.folder / "expected.json").write_text(json.dumps({"origin": "constructed", "sessions": generator.known}))
    size = sum(path.stat().st_size for path in home.rglob("*.jsonl"))
    print(f"{len(generator.known)} sessions, {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
