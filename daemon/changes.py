"""Scan all known files and folders in turn with a bare `stat`, to find the changes that no event announces."""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

from ..discovery.files import Found, Root, Unreadable, look_at, walk

# A `stat` takes a few microseconds. In paths a second:
_SLOW_RATE = 50
_FAST_RATE = 2000
_LONGEST_FAST_ROUND = 10.0  # Seconds.
_RACY = 2 * 10**9  # Nanoseconds in which a folder can change again without its times showing it.
_UNSURE = -1


class ChangeScanner:
    """Remembers the files and folders of the last sweep, and checks a few of them at each call."""

    def __init__(self) -> None:
        self.wants_sweep = False
        """Something became readable or unreadable, or a folder went. Only a sweep records that."""
        self._files: dict[Root, dict[str, int | str]] = {}
        """By path: a stamp, or the signature of a file that one `stat` does not tell all about."""
        self._folders: dict[Root, dict[str, tuple[int, int]]] = {}
        """By path: a stamp and the mode."""
        self._round: Iterator[tuple[Root, str]] = iter(())
        self._looked_at = time.monotonic()

    def reset(self) -> None:
        """Forget every path, before a sweep walks all the roots."""
        self._files, self._folders, self._round, self.wants_sweep = {}, {}, iter(()), False

    def walk(self, root: Root) -> Iterator[Found | Unreadable]:
        """Walk a root for a sweep, and remember its files and folders."""
        for found in walk(root, enters=partial(_has_changed, self._folders.setdefault(root, {}))):
            if isinstance(found, Found):
                self.saw(found)
            yield found

    def saw(self, found: Found) -> bool:
        """Remember a file, and return whether it is new or changed."""
        known = self._files.setdefault(found.root, {})
        stamp = _stamp(found.status) if found.claimed.form == "bytes" else found.signature
        changed, known[found.path] = known.get(found.path) != stamp, stamp
        return changed

    def changes(self, fast: bool) -> list[Found]:
        """The changed files among the next paths. How many are scanned depends on the time since the last call."""
        now, total = time.monotonic(), sum(map(len, (*self._files.values(), *self._folders.values())))
        pace = max(_FAST_RATE, total / _LONGEST_FAST_ROUND) if fast else _SLOW_RATE
        count, self._looked_at = min(total, int((now - self._looked_at) * pace)), now
        places = list(islice(self._round, count))
        if len(places) < count:
            self._round = self._everything()
            places += islice(self._round, count - len(places))
        changed: list[Found] = []
        current, files = None, {}
        for root, path in places:
            if root is not current:
                current, files = root, self._files.get(root, {})
            try:
                status = os.stat(path)
            except OSError:
                files.pop(path, None)
                self.wants_sweep |= self._folders.get(root, {}).pop(path, None) is not None
                continue
            if files.get(path) != _stamp(status):
                changed += (found for found in self._examine(root, path, status) if self.saw(found))
        return changed

    def _everything(self) -> Iterator[tuple[Root, str]]:
        for known in (self._folders, self._files):
            for root in list(known):
                yield from ((root, path) for path in list(known[root]))

    def _examine(self, root: Root, path: str, status: os.stat_result) -> list[Found]:
        folder = self._folders.get(root, {}).get(path)
        if folder and folder[0] == _stamp(status):
            return []
        self.wants_sweep |= folder is not None and folder[1] != status.st_mode
        _, relative = root.place_of(path)
        met = walk(root, [relative], partial(self._enters_again, root)) if folder else [look_at(root, relative)]
        return [found for found in met if isinstance(found, Found)]

    def _enters_again(self, root: Root, path: str, status: os.stat_result) -> bool:
        """Whether to list a folder again. A new symlink waits for a sweep, which knows if it leads to a known one."""
        known = self._folders[root]
        return (path in known or not os.path.islink(path)) and _has_changed(known, path, status)


def _has_changed(known: dict[str, tuple[int, int]], folder: str, status: os.stat_result) -> bool:
    if known.get(folder) == (_stamp(status), status.st_mode):
        return False
    racy = abs(time.time_ns() - status.st_mtime_ns) < _RACY
    known[folder] = _UNSURE if racy else _stamp(status), status.st_mode
    return True


def _stamp(status: os.stat_result) -> int:
    return status.st_size + status.st_mtime_ns + status.st_ctime_ns
