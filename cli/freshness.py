"""With no daemon, keep a command from answering out of an archive that is behind the files."""

import os
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from ..archive import Archive
from ..discovery import roots
from ..discovery.files import Found, Root, walk
from ..discovery.processes.sign_files import may_have_sign
from ..importer.derive.rebuild import is_settled, outdated
from ..model import clock, places
from ..model.errors import ArchiveError
from ..model.session import Session
from ..model.settings import Settings
from ..model.system import locks
from ..vendors import PLUGINS
from ..views.figures import counted

# About a second or two of importing.
_MOST_FILES = 500
_MOST_BYTES = 32 << 20
_DATABASE_CHANGE = 1 << 20  # Only the changed sessions of a known database are read, so its size says little.


class Uncaptured(NamedTuple):
    found: Found
    last_signature: str | None
    """None if the file has never been read."""


def freshen(archive: Archive, settings: Settings) -> str | None:
    """Capture what is due, if that is little and this machine has been captured before. Otherwise, return why not."""
    try:
        if locks.is_held(locks.DAEMON):
            return None
        reason = _freshen(archive, settings)
        if reason is None:
            look_at_processes(archive, settings)
        return reason
    except (ArchiveError, OSError) as error:
        return places.printable(str(error))


def catch_up(archive: Archive, settings: Settings, *, only_recent: bool = False) -> None:
    """Capture whatever is due under this machine's roots, and what the agents' processes show."""
    _capture(archive, settings, only_recent=only_recent)
    look_at_processes(archive, settings)


def look_at_processes(archive: Archive, settings: Settings) -> None:
    """Record which agents are gone or waiting, and who launched them. Call it once the files are captured."""
    numbers = archive.observations.worth_a_look(archive.sessions.revision(), looks_back=True)
    sessions = [archive.sessions.get(number) for number in numbers]
    theirs = roots.configured(settings, {session.vendor for session in sessions if session.vendor in PLUGINS})
    if not any(_may_show_news(archive, session, theirs) for session in sessions):
        return
    from ..importer.observe.watcher import ProcessWatcher  # It loads psutil.

    processes, configured = ProcessWatcher(archive), roots.configured(settings)
    processes.look(configured, caught_up=False)
    if processes.suspects:
        _capture(archive, settings, only_recent=True)
        processes.look(configured, caught_up=True)


def _may_show_news(archive: Archive, session: Session, configured: list[Root]) -> bool:
    """After an hour of silence, only a vendor's own sign can show that a session is still in mid-turn."""
    if (session.active_at or 0) > clock.now() - clock.HOUR or archive.observations.get(session.id).process:
        return True
    return may_have_sign(session, configured)


def _capture(archive: Archive, settings: Settings, *, only_recent: bool = False) -> None:
    from ..importer.importer import Importer

    with locks.catching_up(), closing(Importer(archive)) as importer:
        importer.sweep(roots.configured(settings), only_recent=only_recent)
        importer.finish()


def uncaptured_files(archive: Archive, under: Iterable[Root]) -> list[Uncaptured]:
    """The files that are not as they were when they were last read, except those known to be unreadable."""
    on_disk = [found for root in under for found in walk(root) if isinstance(found, Found)]
    with archive.reading():
        known, noted = archive.files.signatures(), archive.files.noted()
    unreadable = {file.path for file in noted if file.note == "unreadable"}
    paths = ((found, os.fsencode(found.path)) for found in on_disk)
    return [
        Uncaptured(f, known.get(path))
        for f, path in paths
        if not (f.has_signature(known.get(path)) or path in unreadable)
    ]


def _freshen(archive: Archive, settings: Settings) -> str | None:
    vendors = roots.vendors_in_use(settings, archive.sources.vendors())
    configured = roots.configured(settings, vendors)
    files = uncaptured_files(archive, configured)
    partly_read = [
        max(os.path.getsize(file.path) - file.matched, 0)
        for file in archive.files.noted()
        if file.note == "reading" and os.path.exists(file.path)
    ]
    if not (files or partly_read or archive.sources.bytes_to_derive((), PLUGINS)) and is_settled(archive, vendors):
        return None
    to_derive = archive.sources.bytes_to_derive(outdated(archive), PLUGINS)
    if not (files or partly_read or to_derive):
        return None
    if locks.is_held(locks.CATCH_UP):
        return "an import is still running"
    count, size = len(files) + len(partly_read), sum(map(_bytes_due, files)) + sum(partly_read) + to_derive
    captured = archive.sources.transcripts_by_root()
    if count <= _MOST_FILES and size <= _MOST_BYTES and any(places.printable(r.path) in captured for r in configured):
        _capture(archive, settings)
        return None
    behind = f"{counted(count, 'file')} to capture" if count else "sessions to derive again"
    return f"{behind}, and no daemon; run `kintail import` or `kintail service install`"


def _bytes_due(file: Uncaptured) -> int:
    status, form = file.found.status, file.found.claimed.form
    if file.last_signature and form == "database":
        return min(status.st_size, _DATABASE_CHANGE)
    inode, size, _ = f"{file.last_signature or ''}::".split(":", 2)
    only_grew = form == "bytes" and inode == str(status.st_ino) and int(size) < status.st_size
    return status.st_size - int(size) if only_grew else status.st_size
