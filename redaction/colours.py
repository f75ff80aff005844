"""Terminal colours can stand in the middle of a secret, as when grep marks its prefix."""

import re
from bisect import bisect_right
from itertools import accumulate

COLOUR = r"(?:\x1b|\\u001b)\[[0-9;]*[mK]"  # The second is within JSON that a string holds.

_COLOUR = re.compile(COLOUR.encode())


class Reading:
    """A text with all its colours or none, and the way back to the whole."""

    def __init__(self, whole: bytes, left_out: list[tuple[int, int]]) -> None:
        self.text = _COLOUR.sub(b"", whole) if left_out else whole
        self._shifts = [0, *accumulate(end - start for start, end in left_out)]
        self._cuts = [start - shift for (start, _), shift in zip(left_out, self._shifts, strict=False)]

    def in_whole(self, start: int, end: int) -> tuple[int, int]:
        first, last = (self._shifts[bisect_right(self._cuts, offset)] for offset in (start, max(start, end - 1)))
        return start + first, end + last


def readings(text: bytes) -> list[Reading]:
    """As it is, since a colour can also mark where a secret begins, and without its colours if it has any."""
    colours = [colour.span() for colour in _COLOUR.finditer(text)] if b"\x1b" in text or b"u001b" in text else []
    return [Reading(text, []), Reading(text, colours)] if colours else [Reading(text, [])]
