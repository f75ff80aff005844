"""File events. They are only hints: polling, the scanner and sweeps find whatever they miss."""

import errno
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from ..discovery.files import Root
from ..model import places

# An allow-list: our own reads raise "opened" and "closed" events.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]
_MOST_HINTS = 10_000  # Beyond this a sweep is cheaper.
_TOP = "."  # The root alone, for its single files.
_RETRY = 300.0  # Seconds until a folder that could not be watched is tried again.

Hint = tuple[Root, str]


class _Watch(NamedTuple):
    identity: tuple[int, int, int]
    handle: ObservedWatch | None
    failure: str | None = None
    retry_at: float = 0.0


class FileEvents:
    """Watches the roots, and collects the paths that have changed until the capture loop takes them."""

    def __init__(self, woken: threading.Event) -> None:
        self._woken = woken
        self._lock = threading.Lock()
        self._hints: dict[Hint, None] = {}
        self._lost = False
        self._watches: dict[Hint, _Watch] = {}
        self._observer = Observer()
        self._observer.start()

    @property
    def reports_open_files(self) -> bool:
        """Whether a write to a file that stays open brings an event. On macOS it does not."""
        return type(self._observer).__name__ == "InotifyObserver"

    @property
    def failure(self) -> str | None:
        return next((watch.failure for watch in self._watches.values() if watch.failure), None)

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def take(self) -> tuple[list[Hint], bool]:
        """The paths that may have changed, and whether some were missed."""
        with self._lock:
            taken = list(self._hints), self._lost
            self._hints, self._lost = {}, False
        return taken

    def watch(self, roots: Iterable[Root]) -> bool:
        """Watch the roots' folders as they are now. True if one is new or was replaced, which calls for a sweep."""
        present = {(root, name): _identity(f"{root.path}/{name}") for root in roots for name in _watched(root)}
        # A folder that is deleted and made again can get its old inode back, but its emitter has ended.
        ended = {emitter.watch for emitter in self._observer.emitters if not emitter.is_alive()}
        for key, watch in list(self._watches.items()):
            over = watch.handle in ended if watch.handle else time.monotonic() >= watch.retry_at
            if over or present.get(key) != watch.identity:
                del self._watches[key]
                if watch.handle:
                    with suppress(KeyError):  # Two roots led to the same folder, and shared the watch.
                        self._observer.unschedule(watch.handle)
        fresh = {key: identity for key, identity in present.items() if identity and key not in self._watches}
        for (root, name), identity in fresh.items():
            self._watches[root, name] = self._schedule(root, name, identity)
        return bool(fresh)

    def hint(self, root: Root, relative: str | None) -> None:
        with self._lock:
            if relative is None or len(self._hints) >= _MOST_HINTS:
                self._lost = True
            else:
                self._hints[root, relative] = None
        self._woken.set()

    def _schedule(self, root: Root, name: str, identity: tuple[int, int, int]) -> _Watch:
        real = os.path.realpath(f"{root.path}/{name}")
        try:
            handler = _Handler(self, root, name, real)
            handle = self._observer.schedule(handler, real, recursive=name != _TOP, event_filter=_WANTED)
        except (OSError, RecursionError) as error:
            failure = f"{places.printable(real)} cannot be watched: {_explain(error)}"
            return _Watch(identity, None, failure, time.monotonic() + _RETRY)
        return _Watch(identity, handle)


class _Handler(events.FileSystemEventHandler):
    def __init__(self, owner: FileEvents, root: Root, name: str, real: str) -> None:
        self._owner = owner
        self._root = root
        self._name = name
        self._real = real

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._owner.hint(self._root, None)
        elif not event.is_directory:  # A folder that arrives brings an event for each file in it.
            within = os.fsdecode(event.dest_path or event.src_path).removeprefix(f"{self._real}/")
            if self._name != _TOP:
                self._owner.hint(self._root, os.path.join(self._name, within))
            elif self._root.is_single_file(name := within.removesuffix("-wal")):
                self._owner.hint(self._root, name)


def _watched(root: Root) -> list[str]:
    return [_TOP] if root.only else [*root.plugin.folders, *[_TOP] * bool(root.plugin.files)]


def _explain(error: OSError | RecursionError) -> str:
    if not isinstance(error, OSError):
        return "its folders are nested too deeply"
    limit = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}.get(error.errno or 0)
    return f"{error.strerror}; raise fs.inotify.{limit}" if limit and "inotify" in str(error) else str(error.strerror)


def _identity(folder: str) -> tuple[int, int, int] | None:
    """A folder's device, inode and mode. The mode counts because an unreadable folder cannot be watched."""
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mode
