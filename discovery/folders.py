"""What a working folder stands for, once symlinks and git worktrees are seen through."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..model import places


class Resolved(NamedTuple):
    real: str
    home: str
    """`real`, or the matching folder in the repository if it lies in a worktree."""
    worktree: str | None = None


def resolve(folder: str) -> Resolved:
    """The folder need not exist."""
    if not os.path.isabs(folder) or "\0" in folder:
        return Resolved(folder, folder)
    real = Path(os.path.realpath(folder))
    for top in (real, *real.parents):
        if repository := _repository_of(top):
            return Resolved(str(real), str(repository / real.relative_to(top)), str(top))
    return Resolved(str(real), str(real))


def names(folder: str) -> set[str]:
    """All under which a session's folder can be excluded."""
    return {os.path.normpath(folder), *resolve(folder)[:2]}


def spellings(excluded: Iterable[str]) -> set[str]:
    return {_folded(name) for folder in excluded for name in (folder, os.path.realpath(folder))}


def lies_in(folder_names: Iterable[str], excluded: set[str]) -> bool:
    """`excluded` comes from `spellings`."""
    return any(places.is_within(_folded(name), top) for name in folder_names for top in excluded)


def _folded(path: str) -> str:
    """On macOS one folder usually answers to any spelling of its name."""
    return path.casefold() if sys.platform == "darwin" else path


def _repository_of(worktree: Path) -> Path | None:
    """A worktree's `.git` is a file that reads `gitdir: <repository>/.git/worktrees/<name>`."""
    try:
        if not (worktree / ".git").is_file():
            return None
        with (worktree / ".git").open("rb") as file:
            pointer = os.fsdecode(file.readline(8192)).removeprefix("gitdir:").strip()
        private = Path(os.path.realpath(worktree / pointer))
    except (OSError, ValueError):
        return None
    if private.parent.name != "worktrees":
        return None  # A submodule.
    shared = private.parent.parent
    return shared.parent if shared.name.startswith(".") else shared
