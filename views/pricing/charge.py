"""What some responses cost, and whatever that figure guesses or leaves out."""

from typing import Literal, NamedTuple

from ...archive.viewing.spending import Lot
from ...model import clock
from .tariff import SETTINGS, Tariff

RECORDED = "recorded"
"""Stands for a tariff's name where the vendor's own dollars are used."""


class Caveat(NamedTuple):
    """One reason why a cost is not exact."""

    model: str
    kind: Literal["left_out", "guessed"]
    reason: str

    def __str__(self) -> str:
        return f"{self.model}: {self.reason}"


class Charge(NamedTuple):
    dollars: float | None
    """None if there is no price at all."""
    priced_as: str | None
    caveats: tuple[Caveat, ...] = ()


def charge(lot: Lot, tariff: Tariff | None) -> Charge:
    """An exact price by the tariff is best. Next is what the vendor recorded, and last a price with caveats."""
    listed = _by_tariff(lot, tariff) if tariff else None
    if listed and not listed.caveats:
        return listed
    # The user's own rates give way only where the tokens are unknown.
    overruled = listed and listed.priced_as == SETTINGS and lot.has_input and lot.has_output
    if lot.dollars is not None and not overruled:
        return Charge(lot.dollars, RECORDED)
    return listed or Charge(None, None, (Caveat(lot.terms.label, "left_out", "it has no price"),))


def _by_tariff(lot: Lot, tariff: Tariff) -> Charge:
    period = tariff.period(clock.now() if lot.at is None else lot.at)
    rates = period.rates(0 if lot.summed else lot.longest_input)
    hour_rate = rates.cache_write if rates.cache_write_1h is None else rates.cache_write_1h
    per_million = (
        lot.uncached * rates.input
        + lot.cache_read * rates.cache_read
        + (lot.cache_write - lot.cache_write_1h) * rates.cache_write
        + lot.cache_write_1h * hour_rate
        + lot.output * rates.output
    )
    per_thousand = lot.web_searches * (rates.web_searches or 0) + lot.responses * rates.requests

    left_out: list[str] = []
    guessed = [period.guess] if period.guess else []
    if not lot.has_input and rates.input:
        left_out.append("its input is not recorded")
    if not lot.has_output and rates.output:
        left_out.append("its output is not recorded")
    if lot.web_searches and rates.web_searches is None:
        left_out.append("its web searches have no price")
    if lot.cache_write_1h and rates.cache_write_1h is None:
        guessed.append("its one-hour cache writes have no rate, so they are priced as other cache writes")
    if lot.summed and (rates.requests or rates != period.rates(lot.longest_input)):
        guessed.append("only totals are recorded, so they are priced as short requests")
    caveats = (
        *(Caveat(lot.terms.label, "left_out", reason) for reason in left_out),
        *(Caveat(lot.terms.label, "guessed", reason) for reason in guessed),
    )
    return Charge(per_million / 1e6 + per_thousand / 1e3, tariff.name, caveats)
