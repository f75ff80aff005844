"""What one model costs, by the time of a response and the length of its input."""

from typing import NamedTuple

from ...model import clock
from ...model.settings import Rates

DAY = 24 * clock.HOUR


class Period(NamedTuple):
    tiers: list[tuple[int, Rates]]
    """Rising. A response whose input is longer than a tier's start pays that tier's rates for all its tokens."""
    since: int | None = None
    daily: tuple[int, int] | None = None
    """From and until, in milliseconds after midnight UTC."""

    def covers(self, at: int) -> bool:
        if self.daily:
            start, end = self.daily
            return (at - start) % DAY < (end - start) % DAY
        return self.since is None or at >= self.since


class Tariff(NamedTuple):
    name: str
    """The entry in the price list, which may stand for several spellings."""
    periods: list[Period]
    """The last that covers a moment applies, and failing that the first."""

    def rates(self, at: int, input_tokens: int) -> Rates:
        tiers = next((period for period in reversed(self.periods) if period.covers(at)), self.periods[0]).tiers
        return next((rates for start, rates in reversed(tiers) if input_tokens > start), tiers[0][1])
