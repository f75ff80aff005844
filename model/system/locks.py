"""Locks between kintail's processes. The kernel frees them when their holder dies."""

import fcntl
import os
from collections.abc import Generator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from .. import places

DAEMON = "daemon"
UPLOAD = "upload"
PUSH = "push"
"""Held by a `push` that wants the upload lock, so that a daemon gives it up."""
CATCH_UP = "catch-up"
"""Shared. While it is held, a session that is missing from the archive may yet be on its way."""
_BEHIND = "behind"


class Probe:
    """Tells whether anyone holds a lock. It keeps the file open, for those who ask before every request."""

    def __init__(self, name: str) -> None:
        self._descriptor = _open(name)
        self._operation = (fcntl.LOCK_EX if name == CATCH_UP else fcntl.LOCK_SH) | fcntl.LOCK_NB

    def is_held(self) -> bool:
        if taken := _take(self._descriptor, self._operation):
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        return not taken

    def close(self) -> None:
        os.close(self._descriptor)


def attempt(name: str) -> AbstractContextManager[bool]:
    """Try once to take the lock, and say whether it is held for the length of the block."""
    return _flock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_held(name: str) -> bool:
    with closing(Probe(name)) as probe:
        return probe.is_held()


def catching_up() -> AbstractContextManager[bool]:
    return _flock(CATCH_UP, fcntl.LOCK_SH)


def set_behind(behind: bool) -> None:
    """Note that a catch-up has begun or has ended. Unlike the lock, the note outlasts a process that is cut short."""
    with suppress(OSError):  # On a disk that takes no file, the catch-up archives nothing either.
        if behind:
            os.close(_open(_BEHIND))
        else:
            _path(_BEHIND).unlink(missing_ok=True)


def was_left_behind() -> bool:
    """Whether a catch-up was cut short, and no process is carrying it on."""
    return _path(_BEHIND).exists() and not is_held(CATCH_UP) and not is_held(DAEMON)


@contextmanager
def _flock(name: str, operation: int) -> Generator[bool]:
    descriptor = _open(name)
    try:
        yield _take(descriptor, operation)
    finally:
        os.close(descriptor)


def _open(name: str) -> int:
    return places.open_private(_path(name), os.O_RDWR)


def _path(name: str) -> Path:
    return places.data_folder() / f"{name}.lock"


def _take(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation)
    except BlockingIOError:
        return False
    return True
