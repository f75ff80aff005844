"""Find the files that a plugin claims under a root."""

import errno
import os
import stat
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ..model import places
from ..vendors.plugin import Claimed, Plugin

_DEEPEST = 8  # No vendor nests deeper. It bounds the search when a symlink leads somewhere large.


class Root(NamedTuple):
    plugin: Plugin
    path: str
    only: str | None = None
    """Limits the search to this file or folder, relative to the root."""

    @property
    def entries(self) -> list[str]:
        """Where searching starts, relative to the root."""
        return [self.only] if self.only else [*self.plugin.folders, *self.plugin.files]


class Found(NamedTuple):
    root: Root
    path: str
    relative: str
    """Valid Unicode, unlike `path`."""
    claimed: Claimed
    status: os.stat_result


class Unreadable(NamedTuple):
    """A folder that could not be listed, or a claimed name that leads to no regular file."""

    path: str
    reason: str


def look_at(root: Root, relative: str) -> Found | Unreadable | None:
    """None if the path is gone, or is of no interest."""
    name = relative if relative.isascii() else places.printable(relative)
    if not (claimed := root.plugin.claim(name)):
        return None
    path = f"{root.path}/{relative}"
    try:
        status = os.stat(path)
    except OSError as error:
        return _trouble(path, error)
    if stat.S_ISREG(status.st_mode):
        return Found(root, path, name, claimed, status)
    return None if stat.S_ISDIR(status.st_mode) else Unreadable(path, "not a regular file")


def walk(root: Root) -> Iterator[Found | Unreadable]:
    """Follows symlinks, but enters each folder once, by its real name if it has one under the root."""
    pending = deque(root.entries)
    entered: set[tuple[int, int]] = set()
    while pending:
        relative = pending.popleft()
        path = f"{root.path}/{relative}"
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in entered:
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
            below = f"{relative}/{entry.name}"
            if entry.is_symlink() or entry.is_dir(follow_symlinks=False):
                if below.count("/") <= _DEEPEST:
                    (pending.append if entry.is_symlink() else pending.appendleft)(below)
            elif found := look_at(root, below):
                yield found


def _trouble(path: str, error: OSError) -> Unreadable | None:
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return Unreadable(path, "a symlink that leads nowhere") if os.path.islink(path) else None
    return Unreadable(path, error.strerror or type(error).__name__)
