"""Split archived bytes into lines, without ever holding more than one."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..vendors.records import LONGEST_LINE


class Line(NamedTuple):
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
        *ended, rest = piece.split(b"\n")
        for content in ended:
            if size:
                line = _joined(start, size + len(content), [*held, content], terminated=True)
                held, size = [], 0
            else:
                stop = start + len(content) + 1
                content = content.rstrip()
                line = Line(start, len(content), stop, content, True)
            start = line.stop
            yield line
        size += len(rest)
        held.append(rest)
        if not 0 < size <= LONGEST_LINE + 1:
            held.clear()
    if size:
        yield _joined(start, size, held, terminated=False)


def _joined(start: int, size: int, pieces: list[bytes], *, terminated: bool) -> Line:
    content = b"".join(pieces).rstrip() if size <= LONGEST_LINE + 1 else None  # The 1 is for a carriage return.
    if content is None or len(content) > LONGEST_LINE:
        return Line(start, size, start + size + terminated, None, terminated)
    return Line(start, len(content), start + size + terminated, content, terminated)
