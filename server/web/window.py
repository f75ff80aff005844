"""The stretch of a long conversation that one page shows."""

from typing import NamedTuple

_PER_PAGE = 200  # Rows.
_MOST_LIVE = 1000  # Rows that a page may grow to while it is open.
_LEAD_IN = 10  # Rows before the one that is asked for.
_MOST_STOPS = 40


class Window(NamedTuple):
    """The rows from `start` up to `stop`, counting from 0."""

    start: int
    stop: int
    total: int

    @classmethod
    def starting_at(cls, start: int, total: int) -> "Window":
        return cls(start, min(start + _PER_PAGE, total), total) if start < total else cls.latest(total)

    @classmethod
    def latest(cls, total: int) -> "Window":
        return cls(total - _PER_PAGE // 2 if total > _PER_PAGE else 0, total, total)

    @classmethod
    def around(cls, row: int, total: int) -> "Window":
        return cls.starting_at(row - _LEAD_IN if row >= _PER_PAGE else 0, total)

    @classmethod
    def growing(cls, start: int, total: int, *, follows: bool) -> "Window":
        """A page that was opened at the end. Once it is full, it drops its oldest rows if the reader follows it."""
        if start >= total:
            return cls.latest(total)
        start = max(start, total - _MOST_LIVE) if follows else start
        return cls(start, min(start + _MOST_LIVE, total), total)

    @property
    def is_last(self) -> bool:
        return self.stop == self.total

    @property
    def earlier(self) -> int:
        """The start of the page before."""
        return max(self.start - _PER_PAGE, 0)

    @property
    def stops(self) -> range:
        """Evenly spaced rows to jump to."""
        return range(0, self.total, max(_PER_PAGE // 2, -(-self.total // _MOST_STOPS)))

    @property
    def is_overlong(self) -> bool:
        return self.stop - self.start > _PER_PAGE
