"""Turn an entry of the price list into a tariff. Slow to import."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from ...model import clock
from ...model.clock import DAY
from ...model.settings import Rates
from ...model.usage import Terms
from . import names
from .entries import Entry, find_entry, find_provider
from .tariff import Period, Tariff

_NO_CHARGE = Rates(0, 0, 0, 0, 0, 0)


def look_up(terms: Terms) -> Tariff | None:
    """The tariff for responses on these terms. None if the list has nothing that could stand for the model."""
    model = names.model_name(terms)
    if names.runs_locally(terms):
        return Tariff.flat("local", _NO_CHARGE)
    if names.is_free(model):
        return Tariff.flat("free", _NO_CHARGE._replace(web_searches=None))
    # Some providers list a model's fast or batch mode as a model of its own.
    for spelling in (f"{model}{separator}{mode}" for mode in terms.modes[:1] for separator in "-:"):
        if (entry := find_entry(spelling, terms.provider)) and not entry.guess and len(terms.modes) == 1:
            return _tariff(entry, Terms(spelling, terms.provider))
    entry = find_entry(model, terms.provider)
    if names.is_local_build(model) and not (entry and not entry.guess and find_provider(terms.provider)):
        return Tariff.flat("local", _NO_CHARGE, "its name is that of a local model, so it is taken to be free")
    return entry and _tariff(entry, terms)


def _tariff(entry: Entry, terms: Terms) -> Tariff | None:
    """None if the model is not priced by the token."""
    dates, times = _changes(entry.model)
    context = _context(terms)
    # The list's own calculator, too, applies no variants to a model that one provider takes over from another.
    own = any(model is entry.model for model in entry.provider.models)
    periods: list[Period] = []
    for since in dates:
        for time_of_day in times:
            at, guess = _variant_date(entry.model, context, since) if own else (since, None)
            prices = entry.model.get_prices(clock.to_datetime(at + time_of_day), context if own else None)
            if prices.input_mtok is None and any(vars(prices).values()):
                return None
            if unlisted := _unlisted_modes(entry.model if own else None, terms):
                guess = f"the list has no rates for {unlisted}, so the standard ones are used"
            elif prices.output_reasoning_mtok not in (None, prices.output_mtok):
                guess = "its reasoning has a rate of its own, but is priced as other output"
            periods.append(Period(since, time_of_day, _tiers(prices), entry.guess or guess))
    return Tariff(entry.name, periods)


def _changes(model: ModelInfo) -> tuple[list[int], list[int]]:
    """The dates, and the times of day, at which any of the model's rates change."""
    listed = [] if isinstance(model.prices, ModelPrice) else model.prices
    dates, times = {0}, {0}
    for constraint in (prices.constraint for prices in (*listed, *(model.price_variants or ()))):
        if isinstance(constraint, StartDateConstraint):
            dates.add(_moment(constraint.start_date, time()))
        elif isinstance(constraint, TimeOfDateConstraint):
            times.update(_moment(date(2000, 1, 1), edge) % DAY for edge in (constraint.start_time, constraint.end_time))
    return sorted(dates), sorted(times)


def _context(terms: Terms) -> dict[str, str]:
    """The terms in the words by which the list chooses among a model's variants."""
    tier = "processing" if terms.service_tier == "batch" else "service_tier"
    given = {"speed": terms.speed, tier: terms.service_tier, "inference_geo": terms.region}
    return {key: value for key, value in given.items() if value}


def _unlisted_modes(model: ModelInfo | None, terms: Terms) -> str:
    context = _context(terms).items()
    variants = (model and model.price_variants) or ()
    listed = {pair for variant in variants if variant.when.items() <= context for pair in variant.when.items()}
    return " and ".join(f"{key.replace('_', ' ')} {value}" for key, value in context if (key, value) not in listed)


def _variant_date(model: ModelInfo, context: dict[str, str], since: int) -> tuple[int, str | None]:
    """The date whose rates to use. A variant's first rates are a better guess for earlier days than the standard."""
    constraints = [v.constraint for v in model.price_variants or () if v.when.items() <= context.items()]
    starts = [_moment(c.start_date, time()) if isinstance(c, StartDateConstraint) else 0 for c in constraints]
    if since >= (first := min(starts, default=0)):
        return since, None
    modes, day = " ".join(context.values()), clock.to_datetime(first).date()
    return first, f"the list's {modes} rates begin on {day}, and are used for earlier work too"


def _tiers(prices: ModelPrice) -> list[tuple[int, Rates]]:
    tiered = (price for price in vars(prices).values() if isinstance(price, TieredPrices))
    starts = {0, *(tier.start for price in tiered for tier in price.tiers)}
    return [(start, _rates(prices, start)) for start in sorted(starts)]


def _rates(prices: ModelPrice, start: int) -> Rates:
    def rate(price: Decimal | TieredPrices | None) -> float | None:
        if isinstance(price, TieredPrices):
            price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)
        return None if price is None else float(price)

    fresh = rate(prices.input_mtok) or 0.0
    read, written = (rate(price) for price in (prices.cache_read_mtok, prices.cache_write_mtok))
    return Rates(
        input=fresh,
        cache_read=fresh if read is None else read,
        cache_write=fresh if written is None else written,
        output=rate(prices.output_mtok) or 0.0,
        cache_write_1h=rate(prices.cache_write_1h_mtok) if fresh or written else 0.0,
        web_searches=rate(prices.web_searches_kcount),
        requests=rate(prices.requests_kcount) or 0.0,
    )


def _moment(day: date, of_day: time) -> int:
    return clock.from_datetime(datetime.combine(day, of_day, of_day.tzinfo or UTC))
