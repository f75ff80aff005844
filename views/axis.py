"""A time axis from which long idle stretches are cut. Places on it are percentages."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..model import clock
from . import figures

Span = tuple[int, int]

_SHORTEST_CUT = 3 * clock.MINUTE
_LONGEST_PAUSE = 0.25  # Of the time that is drawn to scale.
_CUT_WIDTH, _ALL_CUTS = 4.0, 24.0
_LABEL_WIDTH = 15.0
_STEPS = [
    *(n * unit for unit in (clock.SECOND, clock.MINUTE) for n in (1, 2, 5, 10, 15, 30)),
    *(n * clock.HOUR for n in (1, 2, 6, 12, 24, 7 * 24, 30 * 24, 365 * 24)),
]


class Mark(NamedTuple):
    place: float
    label: str
    width: float = 0.0


def joined(spans: Iterable[Span], gap: float) -> list[Span]:
    """The spans in order, joined where they lie no further apart than `gap`."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


class Axis:
    """Draws the busy spans and short pauses to scale, and each long pause as a cut of fixed width."""

    def __init__(self, busy: Iterable[Span]) -> None:
        spans = joined(busy, _SHORTEST_CUT)
        drawn, longest = sum(end - start for start, end in spans), 0
        for pause in sorted(after[0] - before[1] for before, after in pairwise(spans)):
            if pause > drawn * _LONGEST_PAUSE:
                break
            drawn, longest = drawn + pause, pause
        # A lone moment still needs room.
        least = max(drawn // 50 if len(spans) > 1 else 0, 1)
        self._stretches = [(start, max(end, start + least)) for start, end in joined(spans, longest)]
        self._stretches = joined(self._stretches, 0)
        cuts = max(len(self._stretches) - 1, 0)
        self._cut = min(_CUT_WIDTH, _ALL_CUTS / (cuts or 1))
        self.drawn = sum(end - start for start, end in self._stretches)
        """How much time is drawn to scale."""
        self._scale = (100 - cuts * self._cut) / (self.drawn or 1)
        self._places = [0.0]
        for start, end in self._stretches:
            self._places.append(self._places[-1] + (end - start) * self._scale + self._cut)

    def place(self, at: int) -> float:
        if (index := bisect_right(self._stretches, at, key=lambda span: span[0]) - 1) < 0:
            return 0.0
        start, end = self._stretches[index]
        return round(self._places[index] + (min(at, end) - start) * self._scale, 2)

    @property
    def cuts(self) -> list[Mark]:
        return [
            Mark(self.place(before[1]), figures.duration(after[0] - before[1]), round(self._cut, 2))
            for before, after in pairwise(self._stretches)
        ]

    @property
    def ticks(self) -> list[Mark]:
        """Round times, far enough apart to be read. The first on a later day has its date."""
        step = next((step for step in _STEPS if step * self._scale >= _LABEL_WIDTH), _STEPS[-1])
        ticks, day = list[Mark](), None
        for at in self._round_times(step):
            place, today = self.place(at), figures.local_time(at, "%b %d")
            if place <= 100 - _LABEL_WIDTH / 2 and (not ticks or place - ticks[-1].place >= _LABEL_WIDTH - 0.1):
                time = figures.local_time(at, "%H:%M:%S" if step < clock.MINUTE else "%H:%M")
                ticks.append(Mark(place, time if day in (None, today) else f"{today} {time}"))
                day = today
        return ticks

    def _round_times(self, step: int) -> Iterator[int]:
        for start, end in self._stretches:
            yield start
            yield from range(start - start % step + step, end, step)
