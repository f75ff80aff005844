"""Split archived bytes into lines, without ever holding more than one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO

from ..archive import Archive
from ..model.source import Source
from ..vendors.records import LONGEST_LINE

STEP = 1 << 20
"""How many bytes of one file are read before the others get their turn."""

COST = 256
"""A line costs about as much as this many more bytes. It keeps a step short if lines are tiny."""

_LONGEST_HELD = LONGEST_LINE + len(b"\r\n")


@dataclass(slots=True)
class Line:
    start: int
    length: int
    """Of its content, without trailing white space. 0 for a blank line."""
    stop: int
    """Where the next line starts."""
    content: bytes | None
    """None if it is longer than `LONGEST_LINE`."""
    terminated: bool


def split(pieces: Iterable[bytes], start: int) -> Iterator[Line]:
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        for part in BytesIO(piece):
            ends = part.endswith(b"\n")
            if ends and not size:  # Nearly every line lies within one piece.
                content = part.rstrip()
                yield Line(start, len(content), start := start + len(part), content, True)
                continue
            size += len(part)
            if size <= _LONGEST_HELD:
                held.append(part)
            if ends:
                yield _take(held, start, size, True)
                start, size = start + size, 0
    if size:
        yield _take(held, start, size, False)


def archived(archive: Archive, source: Source) -> Iterator[Line]:
    """All the lines of a source. Bytes that the archive has lost read as zeros."""
    return split(archive.chunks.read_what_is_left(source.id, 0, source.size), 0)


def one_step(lines: Iterable[Line]) -> Iterator[Line]:
    """As many lines as are parsed at once."""
    work = 0
    for line in lines:
        yield line
        work += line.stop - line.start + COST
        if work > 2 * STEP:
            return


def whole(content: bytes | None, size: int) -> Line:
    """A sidecar, which is parsed as if it were one line."""
    return Line(0, size, size, content, False)


def _take(held: list[bytes], start: int, size: int, terminated: bool) -> Line:
    content = b"".join(held) if size <= _LONGEST_HELD else None
    held.clear()
    if content is None or len(content := content.rstrip()) > LONGEST_LINE:
        return Line(start, size - terminated, start + size, None, terminated)
    return Line(start, len(content), start + size, content, terminated)
