"""What a working folder stands for, once symlinks and git worktrees are seen through."""

import os
from pathlib import Path
from typing import NamedTuple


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
