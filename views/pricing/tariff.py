"""What one model costs, by the time of a response and the length of its input."""

from typing import NamedTuple, Self

from ...model.clock import DAY
from ...model.settings import Rates

SETTINGS = "settings"
"""The name of any tariff that the user gave."""


class Period(NamedTuple):
    """The rates from a date on, and from a time of day on, until another period takes over."""

    since: int
    time_of_day: int
    """In milliseconds after midnight UTC."""
    tiers: list[tuple[int, Rates]]
    """Rising. A response whose input is longer than a tier's start pays that tier's rates for all its tokens."""
    guess: str | None = None
    """Why these rates may be wrong, if they may."""

    def rates(self, input_tokens: int) -> Rates:
        return next((rates for start, rates in reversed(self.tiers) if input_tokens > start), self.tiers[0][1])


class Tariff(NamedTuple):
    name: str
    """The entry in the price list, or `settings`, `local` or `free`."""
    periods: list[Period]
    """In order of date, and then of time of day."""

    @classmethod
    def flat(cls, name: str, rates: Rates, guess: str | None = None) -> Self:
        return cls(name, [Period(0, 0, [(0, rates)], guess)])

    def period(self, at: int) -> Period:
        begun = (period for period in reversed(self.periods) if period.since <= at and period.time_of_day <= at % DAY)
        return next(begun, self.periods[0])
