"""While SQLite indexes and commits one batch of a large import, the next one's new transcripts are rehearsed."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from ..discovery.files import Found, Root, look_at
from ..model import places
from ..model.source import Source
from ..vendors import PLUGINS
from ..vendors.registry import is_ours
from .capture.vendor_file import opened
from .queue import Job
from .rehearsal import Rehearsal, rehearse

_SMALLEST = 16 << 10
_AHEAD = 16 << 20  # Bytes of work: more than one batch, so that the time of a commit is used too.


class Foresight:
    def __init__(self, jobs: Iterable[Job] = (), step: int = 0) -> None:
        """The jobs come in the order in which they will be done, `step` bytes at a time."""
        self._step = step
        self._coming = deque(job for job in jobs if job.new and job.size >= _SMALLEST)
        self._ready: dict[str, tuple[Job, Rehearsal]] = {}

    def look_ahead(self) -> bool:
        """Rehearse one more file. False if there is no use in that now. It does not touch the archive."""
        self._ready = {place: ready for place, ready in self._ready.items() if ready[0].new}
        if not self._coming or sum(rehearsal.cost for _, rehearsal in self._ready.values()) >= _AHEAD:
            return False
        job = self._coming.popleft()
        found = look_at(*job.subject.place_of(job.key)) if job.new and isinstance(job.subject, Root) else None
        if isinstance(found, Found) and _suits(found):
            with suppress(Exception), opened(found.path, compressed=False) as file:
                data = file.read(self._step)
                rehearsal = rehearse(PLUGINS[found.vendor], found.relative, data[: data.rfind(b"\n") + 1])
                self._ready[places.printable(found.path)] = job, rehearsal
        return True

    def take(self, source: Source) -> Rehearsal | None:
        """The caller must check that it was of the same bytes."""
        ready = self._ready.pop(source.location, None)
        return ready and ready[1]


def _suits(found: Found) -> bool:
    """A plugin from outside might fail in ways that only the usual reading contains."""
    plain = found.claimed.kind == "transcript" and found.claimed.form == "bytes" and not found.claimed.compressed
    return plain and is_ours(type(PLUGINS[found.vendor]).__module__)
