"""Give each line its number in its stream. A number, once given, never changes."""

from collections.abc import Iterable

from ...archive import Archive
from ...model.delivery import Segment
from ...model.source import Source
from .parse import LineRead

_SEGMENT_SIZE = 128 << 10  # An upload reads from the start of a segment, so this bounds the cost of one new line.


def number_lines(archive: Archive, source: Source, session: int, lines: Iterable[LineRead]) -> None:
    """Number the new lines. Each gets its physical number, or the stream's highest plus one if that is greater."""
    last = archive.streams.last_segment(session)
    segments = [last] if last else []
    for index, start, length, uploaded in lines:
        end = start + length
        if end <= source.numbered:
            continue
        source.numbered = end
        if not uploaded:
            continue
        number = last.last_number + 1 if last and last.last_number >= index else index
        if (
            last
            and last.source == source.id
            and (not source.itemized or start == last.stop + 1)  # No skipped line may lie within a segment.
            and number - last.first_number == index - last.first_line
            and last.stop - last.start < _SEGMENT_SIZE
        ):
            last.last_number, last.stop = number, end
        else:
            segments.append(last := Segment(session, number, number, source.id, index, start, end))
    archive.streams.save_segments(segments)
