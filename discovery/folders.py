"""What a working folder stands for, once symlinks, git worktrees and other spellings of its name are seen through.

Reading a project's folder can be refused, or hang, as it does on a dead network disk or behind an unanswered privacy
prompt. So every read runs on a thread of its own, and a folder that gives no answer in time is unknown.
"""

import errno
import os
import stat
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..model import places

T = TypeVar("T")

UNKNOWN = "(unreadable)"
"""Stands for a folder that could not be read, and so may be a worktree of any repository."""

_TIMEOUT = 1.0  # Seconds.
_MOST_HUNG = 32  # Threads. Beyond that, nothing more is read until one returns.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)

_hung: dict[threading.Thread, str] = {}
"""The reads that have not returned, each with the folder at which it stopped."""


class Resolved(NamedTuple):
    real: str
    """The folder with its symlinks resolved, as far as they could be read."""
    home: str
    """`real`, or the matching folder in the repository if it lies in a worktree, or `UNKNOWN`."""
    worktree: str | None = None
    exists: bool = False


def resolve(folder: str) -> Resolved:
    """What the folder stands for now. It need not exist."""
    if not os.path.isabs(folder) or "\0" in folder:
        return Resolved(folder, folder)
    return _in_time(folder, lambda: _resolve(folder)) or Resolved(os.path.normpath(folder), UNKNOWN)


def names(folder: str) -> set[str]:
    """The names under which a session's folder can be excluded. They include `UNKNOWN` if it cannot be read."""
    return {os.path.normpath(folder), *resolve(folder)[:2]}


def spellings(excluded: Iterable[str]) -> set[str]:
    """The excluded folders as they were given, and with their symlinks resolved."""
    return {name for folder in excluded for name in (folder, resolve(folder).real)}


def lies_in(folder_names: Iterable[str], excluded: set[str]) -> bool:
    """Whether any of the names is, or may be, in an excluded folder. `excluded` comes from `spellings`."""
    return any(_may_contain(top, name) for name in folder_names for top in excluded)


def contains(folder: str, path: str) -> bool | None:
    """Whether the path is the folder or lies below it. None if the file system would have to say, and does not."""
    if places.is_within(path, folder):
        return True
    if not places.is_within(_folded(path), _folded(folder)):
        return False
    top = Path(*Path(path).parts[: len(Path(folder).parts)])
    return _in_time(folder, lambda: _is_same(Path(folder), top))


def _may_contain(folder: str, path: str) -> bool:
    if sys.platform == "darwin":  # Its disks nearly always take any spelling, so there is no need to ask.
        return places.is_within(_folded(path), _folded(folder))
    return contains(folder, path) is not False


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path.casefold())


def _in_time(folder: str, read: Callable[[], T]) -> T | None:
    """The result of `read`, or None if it fails or is slow. Nothing is read below a folder where a read still hangs."""
    for thread, stopped_at in list(_hung.items()):
        if not thread.is_alive():
            _hung.pop(thread, None)
        elif places.is_within(folder, stopped_at):
            return None
    if len(_hung) >= _MOST_HUNG:
        return None
    reached, result = Path(folder), list[T]()

    def run() -> None:
        nonlocal reached
        with suppress(OSError, ValueError):
            # From the top down, so that one hang stands for all the folders below it.
            for reached in (*reversed(Path(folder).parents), Path(folder)):
                with suppress(OSError):
                    os.lstat(reached / ".git")
            result.append(read())

    thread = threading.Thread(target=run, name="folder", daemon=True)
    thread.start()
    thread.join(_TIMEOUT)
    if thread.is_alive():
        _hung[thread] = str(reached)
    return result[0] if result else None


def _resolve(folder: str) -> Resolved:
    real = Path(os.path.realpath(folder))
    try:
        exists = _status(real) is not None
        for top in (real, *real.parents):
            if repository := _repository_of(top):
                return Resolved(str(real), str(repository / real.relative_to(top)), str(top), exists)
    except (OSError, ValueError):
        return Resolved(str(real), UNKNOWN)
    return Resolved(str(real), str(real), None, exists)


def _repository_of(worktree: Path) -> Path | None:
    """A worktree's `.git` is a file that reads `gitdir: <repository>/.git/worktrees/<name>`."""
    status = _status(worktree / ".git")
    if status is None or stat.S_ISDIR(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("a pipe or a device might never answer")
    with (worktree / ".git").open("rb") as file:
        pointer = os.fsdecode(file.readline(8192)).removeprefix("gitdir:").strip()
    private = Path(os.path.realpath(worktree / pointer))
    if private.parent.name != "worktrees":
        return None  # A submodule.
    shared = private.parent.parent
    return shared.parent if shared.name.startswith(".") else shared


def _is_same(one: Path, other: Path) -> bool:
    """Whether two paths that differ only in case or Unicode form name one folder, or would if it existed."""
    if one == other:
        return True
    first, second = _status(one), _status(other)
    if first or second:
        return bool(first and second and os.path.samestat(first, second))
    return _is_same(one.parent, other.parent) and _reads_alike(one.parent, one.name, other.name)


def _reads_alike(folder: Path, one: str, other: str) -> bool:
    """Whether the folder's file system takes two absent names for one, going by how it treats a name that exists."""
    if one == other or (sys.platform == "darwin" and len({unicodedata.normalize("NFD", n) for n in (one, other)}) == 1):
        return True
    for top in (folder, *folder.parents):
        if top.name != top.name.swapcase() and (status := _status(top)):
            swapped = _status(top.with_name(top.name.swapcase()))
            return bool(swapped and os.path.samestat(status, swapped))
    return False


def _status(path: Path) -> os.stat_result | None:
    """The file's status, or None if there is no such file. Any other failure is raised."""
    try:
        return os.stat(path)
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise
