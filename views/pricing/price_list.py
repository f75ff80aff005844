"""Tariffs from the tables that genai-prices ships. Slow to import. Nothing is fetched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ConditionalPrice, ModelPrice, StartDateConstraint, TieredPrices

from ...model import clock
from ...model.settings import Rates
from .tariff import DAY, Period, Tariff

_BEDROCK = re.compile(r"(?:[a-z-]+\.){1,2}[a-z].*")


def look_up(model: str) -> Tariff | None:
    for provider_id, name in _readings(model):
        with suppress(LookupError):
            provider, found = get_snapshot().find_provider_model(name, None, provider_id, None)
            listed = [ConditionalPrice(prices=found.prices)] if isinstance(found.prices, ModelPrice) else found.prices
            periods = [period for entry in listed if (period := _period(entry))]
            return Tariff(f"{provider.id}/{found.id}", periods) if periods and len(periods) == len(listed) else None
    return None


def _readings(model: str) -> Iterator[tuple[str | None, str]]:
    """The provider and the name that the model's spelling may stand for."""
    provider, _, name = model.partition("/")
    if provider and name:
        yield provider, name
    if _BEDROCK.fullmatch(model):
        yield "aws", model
    yield None, model


def _period(entry: ConditionalPrice) -> Period | None:
    """None if it is not priced by the token."""
    prices, constraint = entry.prices, entry.constraint
    taken, given = prices.input_mtok, prices.output_mtok
    if taken is None or given is None:
        return None
    read, written = (taken if rate is None else rate for rate in (prices.cache_read_mtok, prices.cache_write_mtok))
    kinds = (taken, read, written, given)
    starts = {0, *(tier.start for kind in kinds if isinstance(kind, TieredPrices) for tier in kind.tiers)}
    tiers = [(start, Rates(*(_above(start, kind) for kind in kinds))) for start in sorted(starts)]
    if constraint is None:
        return Period(tiers)
    if isinstance(constraint, StartDateConstraint):
        return Period(tiers, since=_moment(constraint.start_date, time()))
    start, end = (_moment(date(2000, 1, 1), edge) % DAY for edge in (constraint.start_time, constraint.end_time))
    return Period(tiers, daily=(start, end))


def _above(start: int, price: Decimal | TieredPrices) -> float:
    if isinstance(price, TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)
    return float(price)


def _moment(day: date, of_day: time) -> int:
    return clock.from_datetime(datetime.combine(day, of_day, of_day.tzinfo or UTC))
