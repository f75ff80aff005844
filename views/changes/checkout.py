"""A file in the user's checkout: its lines, its path within its repository, and what git knows of their past."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...model import clock, places
from ...model.errors import KintailError
from .diff import lines_of

_LARGEST = 16 << 20  # Bytes.
_GIT_TIMEOUT = 3  # Seconds. Git's word only sharpens the result, which does without it on a very long history.
_ENTRY = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)\n((?:.*\n)*?)filename (.*)$", re.MULTILINE)
_COMMITTED = re.compile(rb"^committer-time (\d+)$", re.MULTILINE)


class CheckedOutFile(NamedTuple):
    path: str
    lines: list[str]
    top: str | None
    """The top folder of its repository or worktree, if it is in one."""
    names: set[str]
    """Its path below `top`, and those that git knows it to have had. Without a repository, its absolute paths."""
    committed_at: dict[int, int]
    """For each committed line, by its index, a time by which it was in the repository."""


def read_file(given: str) -> CheckedOutFile:
    if not os.path.isfile(given):
        raise KintailError(f"{places.printable(given)} is not a file; blame reads it as it is now")
    path = Path(os.path.realpath(given))
    if path.stat().st_size > _LARGEST or b"\0" in (content := path.read_bytes()):
        raise KintailError(f"{places.printable(given)} is binary, or larger than 16 MiB; blame reads only text")
    lines = lines_of(content.decode("utf-8-sig", "replace"))
    top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    if top is None:
        names = {places.printable(path), places.printable(os.path.abspath(given))}
        return CheckedOutFile(places.printable(path), lines, None, names, {})
    file = CheckedOutFile(places.printable(path), lines, places.printable(top), set(), {})
    file.names.add(places.printable(path.relative_to(top)))
    _add_history(file, path)
    return file


def _add_history(file: CheckedOutFile, path: Path) -> None:
    times: dict[bytes, int] = {}
    for commit, first, count, details, name in _ENTRY.findall(_git_blame(path)):
        if commit.strip(b"0"):  # Zeros stand for what is not committed yet.
            if committed := _COMMITTED.search(details):
                times[commit] = (int(committed[1]) + 1) * clock.SECOND  # Git drops the fraction.
            file.names.add(places.printable(name))
            file.committed_at.update(dict.fromkeys(range(int(first) - 1, int(first) - 1 + int(count)), times[commit]))


def _git_blame(path: Path) -> bytes:
    """The output of `git blame`. Empty if git is missing, slow, or does not know the file."""
    options = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
    command = ["git", *options, "blame", "--incremental", "--no-textconv", "-w", "--", path.name]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command, cwd=path.parent, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_GIT_TIMEOUT
        )
    return b""
