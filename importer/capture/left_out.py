"""Find the shell launches of a session that is not captured, so that the agents it starts are not uploaded."""

from dataclasses import dataclass, field

from ...archive import Archive
from ...discovery.files import Found
from ...model.facts import Launch, Traits
from ...model.session import Ref
from ...model.source import Source
from .peek import Content, blank_source, parse_in_steps

_FOLLOWED = 16  # Files whose place is remembered, so that a live one is not parsed from the top at each new line.


@dataclass(slots=True)
class _Reading:
    inode: int
    size: int
    source: Source
    sessions: dict[Ref, Traits] = field(default_factory=dict[Ref, Traits])
    launches: dict[tuple[str, int | None], Launch] = field(default_factory=dict[tuple[str, int | None], Launch])


class LeftOutReader:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._followed: dict[str, _Reading] = {}

    def note_launches(self, found: Found, name: str, content: Content, ref: Ref) -> None:
        """Store the launches in the transcript of the session `ref`. Nothing else of it is kept."""
        status = found.status
        reading = self._followed.pop(found.path, None)
        if reading is None or reading.inode != status.st_ino or reading.size >= status.st_size:
            reading = _Reading(status.st_ino, 0, blank_source(found, name))
        for step in parse_in_steps(reading.source, content, reading.sessions):
            reading.source, reading.size = step.source, status.st_size
            reading.launches.update(((launch.token, launch.at), launch) for _, _, launch in step.facts.launches)
        if found.claimed.form == "bytes":  # Only such a file grows at its end.
            self._followed[found.path] = reading
            if len(self._followed) > _FOLLOWED:
                del self._followed[next(iter(self._followed))]
        if reading.launches:  # All are stored each time, as the last transaction may have been undone.
            session = self._archive.sessions.find_or_create(ref.vendor or found.vendor, ref)
            tombstone = self._archive.tombstones.get(session)
            # What was forgotten leaves no hashes. Its children until then were noted when it was erased.
            erased_until = (tombstone.updated_at or 0) if tombstone and tombstone.reason == "forgotten" else 0
            later = (launch for launch in reading.launches.values() if (launch.at or 0) > erased_until)
            self._archive.left_out_launches.add(session, later)
