"""Compare the files under the roots with what the archive knows of them."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..archive import Archive
from ..discovery.files import Found, Root, Unreadable, look_at
from ..model import clock
from ..model.source import FileState
from .capture.file import is_idle
from .queue import Job

Walk = Callable[[Root], Iterable[Found | Unreadable]]


class Sweep(NamedTuple):
    due: list[Job]
    """In the order in which to capture them."""
    unreadable: list[Unreadable]
    gone: list[bytes]


def sweep(archive: Archive, roots: list[Root], walk: Walk, *, only_recent: bool, filtered: bool) -> Sweep:
    known, abandoned = archive.files.signatures(), archive.items.due(clock.now())
    noted = {state.path: state for state in archive.files.noted()}
    due: list[tuple[int, str, Job]] = []
    unreadable: list[Unreadable] = []
    for found in (found for root in roots for found in walk(root)):
        path = os.fsencode(found.path)
        seen, state = known.pop(path, None), noted.get(path)
        if isinstance(found, Unreadable):
            unreadable.append(found)
        elif only_recent and is_idle(found.status):
            continue
        elif seen != found.signature or path in abandoned or (state and _worth_retrying(state, found)):
            due.append((_turn(found, filtered), found.path, Job.of(found)))
    due.sort(key=lambda entry: entry[:2])
    return Sweep([job for *_, job in due], unreadable, [path for path in known if _is_gone(path, path in noted, roots)])


def released(paths: Iterable[bytes], roots: list[Root]) -> list[Job]:
    """The jobs for files that the filter no longer leaves out."""
    looked = (look_at(*root.place_of(path)) for path in map(os.fsdecode, paths) for root in roots if root.covers(path))
    files = (found for found in looked if isinstance(found, Found))
    return [Job.of(found) for found in sorted(files, key=lambda found: (_turn(found, filtered=True), found.path))]


def _turn(found: Found, filtered: bool) -> int:
    """A file's place in the queue: live sessions first, then by age. One number takes less room than a tuple."""
    kind = found.claimed.kind
    last = filtered and kind == "attachment"  # Whose it is shows only in the transcripts.
    first = filtered and (kind, found.claimed.form) == ("journal", "document")  # It may name the sessions' folders.
    # Sidecars before transcripts, so that a child is uploaded with its role and parent.
    return ((4 * (last - first) + 2 * is_idle(found.status) + (kind != "sidecar")) << 96) + found.status.st_mtime_ns


def _worth_retrying(state: FileState, found: Found) -> bool:
    return state.note in ("reading", "unreadable") or (state.note == "unfinished" and is_idle(found.status))


def _is_gone(path: bytes, noted: bool, roots: list[Root]) -> bool:
    """Whether a known path that the sweep did not meet is gone, and not just outside these roots."""
    return any(root.covers(os.fsdecode(path)) for root in roots) or (noted and not os.path.lexists(path))
