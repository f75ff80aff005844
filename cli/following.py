"""`--follow`: wait for the archive to change."""

import time
from collections.abc import Iterator

from ..archive import Archive
from ..model import locks
from .terminal import note

_POLL = 0.1


def changes(archive: Archive, at_least_every: float) -> Iterator[None]:
    """Yields at once, and then whenever a session has changed or the seconds have passed."""
    if not locks.is_held(locks.DAEMON):
        note("no daemon is running, so nothing new will appear until you start `kintail watch`")
    while True:
        revision, deadline = archive.sessions.total_revision(), time.monotonic() + at_least_every
        yield
        time.sleep(_POLL)
        while archive.sessions.total_revision() == revision and time.monotonic() < deadline:
            time.sleep(_POLL)
