"""Rid SQLite's files of deleted uploads, on a thread of its own. A pending scrub is stored, and outlasts a restart."""

import threading
import time
from collections.abc import Generator
from contextlib import contextmanager

from ..archive import Archive
from ..archive.database import let_others_write
from ..archive.engines.sqlite import SQLite
from ..model.errors import KintailError
from ..model.system.log import log

_LOOK_EVERY = 2.0  # Seconds.
_AFTER_FAILURE = 60.0
_REST = 10  # Times as long as a round took, so that a run of deletions shares a few rounds.


@contextmanager
def in_background() -> Generator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_run, args=[stopping], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_LOOK_EVERY)


def _run(stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            with Archive() as archive:
                if not isinstance(database := archive.database, SQLite):  # PostgreSQL vacuums by itself.
                    return
                took = 0.0
                while not stopping.wait(max(_LOOK_EVERY, _REST * took)):
                    began = time.monotonic()
                    _round(archive, database, stopping)
                    took = time.monotonic() - began
        except (KintailError, OSError) as error:
            log.error("deleted sessions cannot be scrubbed now", reason=str(error))
            stopping.wait(_AFTER_FAILURE)


def _round(archive: Archive, database: SQLite, stopping: threading.Event) -> None:
    if not (owed := archive.tombstones.unscrubbed_users()):
        return
    database.check_in_place()
    for _ in database.rewrite_index():
        if stopping.is_set():
            return
        let_others_write()
    while not database.empty_log_if_idle():
        if stopping.wait(_LOOK_EVERY):
            return
    for owner, erasures in owed:
        with archive.writing(owner):
            archive.tombstones.set_scrubbed(erasures)
