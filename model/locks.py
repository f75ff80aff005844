"""Locks between kintail's processes. The kernel frees them when their holder dies."""

import fcntl
import os
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager

from . import places

DAEMON = "daemon"
UPLOAD = "upload"
PUSH = "push"
"""Held by a `push` that wants the upload lock, so that a daemon gives it up."""
_CATCH_UP = "catch-up"


def attempt(name: str) -> AbstractContextManager[bool]:
    """Try once to take the lock, and say whether it is held for the length of the block."""
    return _flock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_held(name: str) -> bool:
    with _flock(name, fcntl.LOCK_SH | fcntl.LOCK_NB) as taken:
        return not taken


def catching_up() -> AbstractContextManager[bool]:
    """While this is held, a session that is missing from the archive may yet be on its way."""
    return _flock(_CATCH_UP, fcntl.LOCK_SH)


def anyone_catching_up() -> bool:
    with attempt(_CATCH_UP) as taken:
        return not taken


@contextmanager
def _flock(name: str, operation: int) -> Generator[bool]:
    descriptor = places.open_private(places.data_folder() / f"{name}.lock", os.O_RDWR)
    try:
        try:
            fcntl.flock(descriptor, operation)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken
    finally:
        os.close(descriptor)
