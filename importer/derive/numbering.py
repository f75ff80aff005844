"""Give each line its number in its stream. A number, once given, never changes."""

from ...archive import Archive
from ...model.delivery import Segment
from ...model.source import Source
from ..lines import Line

_SEGMENT_SIZE = 128 << 10  # An upload reads from the start of a segment, so this bounds the cost of one new line.


class Numbering:
    def __init__(self, archive: Archive, source: Source, session: int) -> None:
        self._archive = archive
        self._source = source
        self._session = session
        last = archive.streams.last_segment(session)
        self._segments = [last] if last else []

    def add(self, index: int, line: Line) -> None:
        """`index` is the line's physical number in its source."""
        source, end = self._source, line.start + line.length
        if end <= source.numbered:
            return
        source.numbered = end
        last = self._segments[-1] if self._segments else None
        number = last.last_number + 1 if last and last.last_number >= index else index
        if (
            last
            and last.source == source.id
            and (not source.itemized or line.start == last.stop + 1)  # No skipped line may lie within a segment.
            and number - last.first_number == index - last.first_line
            and last.stop - last.start < _SEGMENT_SIZE
        ):
            last.last_number, last.stop = number, end
        else:
            self._segments.append(Segment(self._session, number, number, source.id, index, line.start, end))

    def skip(self, line: Line) -> None:
        """The wire has no place for it."""
        self._source.numbered = max(self._source.numbered, line.start + line.length)

    def save(self) -> None:
        self._archive.streams.save_segments(self._segments)
