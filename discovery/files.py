"""Find the files that a plugin claims under a root."""

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import glob
from typing import NamedTuple

from ..model import clock, places
from ..model.source import signature
from ..vendors import PLUGINS
from ..vendors.plugin import Claimed, Plugin

_DEEPEST = 8  # No vendor nests deeper. It bounds the search when a symlink leads somewhere large.
_RACY = 100  # Milliseconds in which a file can change again without its times showing it.
_FRESH = ":racy"


class Root(NamedTuple):
    plugin: Plugin
    path: str
    only: str | None = None
    """Limits the search to this file or folder, relative to the root."""
    matched: bool = False
    """Whether a pattern found the root, in which case it may be one of hundreds."""

    def __reduce__(self) -> tuple[Callable[..., "Root"], tuple[str, str, str | None, bool]]:
        """A root goes to another process with its plugin's name, since a plugin need not be picklable."""
        return _root_of, (self.plugin.name, self.path, self.only, self.matched)

    @property
    def entries(self) -> list[str]:
        """Where searching starts, relative to the root."""
        return [self.only] if self.only else [*self.plugin.folders, *self.single_files]

    @property
    def single_files(self) -> list[str]:
        if self.only:
            return [self.only]
        return [name for pattern in self.plugin.files for name in glob(pattern, root_dir=self.path)]

    def is_single_file(self, relative: str) -> bool:
        if self.only or "/" in relative:
            return relative == self.only
        return any(fnmatchcase(relative, pattern) for pattern in self.plugin.files)

    def place_of(self, path: str) -> tuple["Root", str]:
        """The root and the relative path, as `look_at` takes them."""
        return self, path.removeprefix(f"{self.path}/")

    def covers(self, path: str) -> bool:
        folders = [self.only] if self.only else self.plugin.folders
        within = any(places.is_within(path, f"{self.path}/{folder}") for folder in folders)
        return within or self.is_single_file(path.removeprefix(f"{self.path}/"))


def _root_of(vendor: str, path: str, only: str | None, matched: bool) -> Root:
    return Root(PLUGINS[vendor], path, only, matched)


class Found(NamedTuple):
    root: Root
    path: str
    relative: str
    """Valid Unicode, unlike `path`."""
    claimed: Claimed
    status: os.stat_result
    """For a database or a document, that of its log or a companion if that is newer."""
    signature: str

    @property
    def vendor(self) -> str:
        return self.claimed.vendor or self.root.plugin.name

    def has_signature(self, signature: str | None) -> bool:
        """Whether the file still has this signature. Unlike the importer, this ignores the mark of a recent change."""
        return signature is not None and signature.removesuffix(_FRESH) == self.signature.removesuffix(_FRESH)

    @property
    def place(self) -> tuple[Root, str]:
        return self.root.place_of(self.path)


class Unreadable(NamedTuple):
    """A folder that could not be listed, or a claimed name that leads to no regular file."""

    path: str
    reason: str


def look_at(root: Root, relative: str) -> Found | Unreadable | None:
    """The file at the path, as its plugin claims it. None if the path is gone, or is not claimed."""
    name = relative if relative.isascii() else places.printable(relative)
    path = f"{root.path}/{relative}"
    try:
        claimed = root.plugin.claim(name)
        if not claimed or (claimed.vendor and claimed.vendor not in PLUGINS):
            return None
    except Exception as error:
        return _plugin_failed(root, path, error)
    try:
        status = os.stat(path)
    except OSError as error:
        return _trouble(path, error)
    if stat.S_ISREG(status.st_mode):
        stamp = (status, signature(status)) if claimed.form == "bytes" else _rewritten(path, status, claimed)
        return Found(root, path, name, claimed, *stamp)
    return None if stat.S_ISDIR(status.st_mode) else Unreadable(path, "not a regular file")


def walk(
    root: Root, starts: Sequence[str] | None = None, enters: Callable[[str, os.stat_result], bool] | None = None
) -> Iterator[Found | Unreadable]:
    """The claimed files under a root. It follows symlinks, but enters each folder once, by its real name if it can."""
    pending = deque(starts or root.entries)
    entered: set[tuple[int, int]] = set()
    while pending:
        relative = pending.popleft()
        path = f"{root.path}/{relative}"
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in entered:
                continue
            if enters and stat.S_ISDIR(status.st_mode) and not enters(path, status):
                continue
            with os.scandir(path) as listing:
                entries = list(listing)
        except NotADirectoryError:
            if found := look_at(root, relative):
                yield found
            continue
        except OSError as error:
            if trouble := _trouble(path, error):
                yield trouble
            continue
        entered.add((status.st_dev, status.st_ino))
        for entry in entries:
            below = f"{relative}/{entry.name}" if relative else entry.name
            if entry.is_symlink() or entry.is_dir(follow_symlinks=False):
                try:
                    wanted = below.count("/") <= _DEEPEST and _is_wanted(root.plugin, entry, below)
                except Exception as error:
                    yield _plugin_failed(root, entry.path, error)
                    continue
                if wanted:
                    (pending.append if entry.is_symlink() else pending.appendleft)(below)
            elif found := look_at(root, below):
                yield found


def _is_wanted(plugin: Plugin, entry: os.DirEntry[str], relative: str) -> bool:
    """Whether to visit a folder or a symlink. A broken symlink may have led to either a folder or a file."""
    return plugin.enters(relative) or (not os.path.isdir(entry) and bool(plugin.claim(places.printable(relative))))


def _rewritten(path: str, status: os.stat_result, claimed: Claimed) -> tuple[os.stat_result, str]:
    """The status and signature of a file that changes without growing. A database's commit may touch only its log."""
    stamp = signature(status)
    folder = os.path.dirname(path)
    companions = (f"{folder}/{name}" for pattern in claimed.companions for name in glob(pattern, root_dir=folder))
    real = os.path.realpath(path) if os.path.islink(path) else path
    for other in (f"{real}-wal", *sorted(companions)):
        with suppress(OSError):
            # An empty log, its change time and the `-shm` file are left out, since a reader can cause those.
            if (beside := os.stat(other)).st_size:
                stamp += f":{beside.st_size}:{beside.st_mtime_ns}"
                status = max(status, beside, key=lambda status: status.st_mtime_ns)
    return status, stamp + _FRESH * (0 <= clock.now() - clock.modified_at(status) < _RACY)


def _plugin_failed(root: Root, path: str, error: Exception) -> Unreadable:
    return Unreadable(path, f"the {root.plugin.name} plugin failed on it ({type(error).__name__})")


def _trouble(path: str, error: OSError) -> Unreadable | None:
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return Unreadable(path, "a symlink that leads nowhere") if os.path.islink(path) else None
    return Unreadable(path, error.strerror or type(error).__name__)
