"""File events. They are only hints: polling and sweeps find whatever they miss."""

import os
import threading
from collections.abc import Iterable

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from ..discovery.files import Root
from .log import log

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

Hint = tuple[Root, str]


class Events:
    def __init__(self, woken: threading.Event) -> None:
        self._woken = woken
        self._lock = threading.Lock()
        self._hints: dict[Hint, None] = {}
        self._lost = False
        self._watches: dict[Hint, tuple[tuple[int, int], ObservedWatch | None]] = {}
        self._observer = Observer()
        self._observer.start()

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
        for key, (identity, watch) in list(self._watches.items()):
            if present.get(key) != identity:
                del self._watches[key]
                if watch:
                    self._unschedule(watch)
        fresh = {key: identity for key, identity in present.items() if identity and key not in self._watches}
        for (root, name), identity in fresh.items():
            self._watches[root, name] = identity, self._schedule(root, name)
        return bool(fresh)

    def hint(self, root: Root, relative: str | None) -> None:
        with self._lock:
            if relative is None or len(self._hints) >= _MOST_HINTS:
                self._lost = True
            else:
                self._hints[root, relative] = None
        self._woken.set()

    def _schedule(self, root: Root, name: str) -> ObservedWatch | None:
        real = os.path.realpath(f"{root.path}/{name}")
        try:
            handler = _Handler(self, root, name, real)
            return self._observer.schedule(handler, real, recursive=name != _TOP, event_filter=_WANTED)
        except (OSError, RecursionError) as error:
            reason = error.strerror if isinstance(error, OSError) else "folders are nested too deeply"
            log.warning("no file events here; polling instead", folder=real, reason=reason)
            return None

    def _unschedule(self, watch: ObservedWatch) -> None:
        try:
            self._observer.unschedule(watch)
        except KeyError:  # Two roots led to the same folder, and shared the watch.
            return


class _Handler(events.FileSystemEventHandler):
    def __init__(self, owner: Events, root: Root, name: str, real: str) -> None:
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


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino
