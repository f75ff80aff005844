"""A scratch home to measure on, and what is known to be in it."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import REPOSITORY, require
from .sink import Sink, wire_id
from .writers import Codex, asked

RARE_WORD, COMMON_WORD = "quokkaneedle", "return"
_PLANTED = "/home/dev/planted"
_READ_BY_ALL = (".codex/sessions", ".claude/projects")


@dataclass
class History:
    home: Path
    known: list[dict[str, Any]]
    complete: bool = True
    """Whether `known` is every session."""

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.home.rglob("*.jsonl"))

    def plant(self) -> list[str]:
        """Add a root, child and grandchild, so that queries have a known answer in any history."""
        line = [asked(Codex(self.home, cwd=_PLANTED))]
        for _ in range(2):
            line.append(asked(Codex(self.home, line[-1], cwd=_PLANTED)))
        for writer in reversed(line):
            writer.finish(f"They {COMMON_WORD} a {RARE_WORD}." if writer is line[-1] else "Done.")
            writer.file.close()
            self.known.append(writer.truth(self.home))
        return [writer.id for writer in line]

    def check_listed(self, program: str, listed: dict[str, dict[str, Any]], keys: tuple[str, ...]) -> None:
        for wanted in self.known:
            got = listed.get(wanted["id"])
            require(got, f"{program} lacks session {wanted['id']}")
            for key in wanted.keys() & keys:
                require(
                    got[key] == wanted[key], f"{program} has {key} {got[key]}, not {wanted[key]}, in {wanted['id']}"
                )
        require(not self.complete or len(listed) == len(self.known), f"{program} lists sessions that do not exist")

    def check_arrived(self, program: str, sink: Sink) -> None:
        held = {child or root: numbers for (root, child), numbers in sink.lines.items()}
        for wanted in self.known:
            lines, got = (self.home / wanted["source"]).read_bytes().count(b"\n"), held.get(wire_id(wanted["id"]), ())
            require(got == set(range(lines)), f"{program} sent {len(got)} of {lines} lines of {wanted['id']}")
        require(not self.complete or sum(sink.sizes) >= self.size(), f"{program} sent fewer bytes than the files hold")


def generated(folder: Path, sessions: int, steps: int, plain: bool = False) -> History:
    """Generate a history in a process of its own, so that the measuring one stays small."""
    command = [sys.executable, "-B", REPOSITORY / "benchmarks/history.py", folder]
    options = [f"--sessions={sessions}", f"--steps={steps}", *(["--plain"] if plain else [])]
    subprocess.run([*command, *options], stdout=sys.stderr, check=True)
    return History(folder / "home", json.loads((folder / "expected.json").read_text())["sessions"])


def copied(folder: Path, original: Path) -> History:
    """Only transcripts and their sidecars. Links become plain files, so nothing leads back to the original."""
    home = folder / "home"
    home.mkdir(parents=True)
    for root in _READ_BY_ALL:
        for path in (original / root).rglob("*"):
            if path.name.endswith((".jsonl", ".meta.json")) and path.is_file():
                copy = home / path.relative_to(original)
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    shutil.copy2(path, copy)
                except (PermissionError, FileNotFoundError) as error:
                    print(f"Left out: {error}", file=sys.stderr)
    return History(home, [], complete=False)
