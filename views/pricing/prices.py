"""The price of tokens. The tariffs in use are kept in a file, since the price list takes longer to load than `tree`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from ...archive.spending import Lot
from ...model import clock, places
from ...model.saving import save_private
from ...model.settings import Rates
from .tariff import Period, Tariff

_FORM = 1  # Raise it whenever the same price list would give other tariffs.


class Prices:
    def __init__(self, overrides: Mapping[str, Rates]) -> None:
        self._overrides = {model: Tariff("settings", [Period([(0, rates)])]) for model, rates in overrides.items()}
        self._file = places.data_folder() / "prices.json"

    def tariffs(self, models: Collection[str]) -> dict[str, Tariff]:
        """Leaves out the models that have no price."""
        if missing := [model for model in models if model not in self._overrides and model not in self._listed]:
            from .price_list import look_up

            self._listed.update({model: look_up(model) for model in missing})
            with suppress(OSError):  # It only saves time.
                kept = {"version": self._version, "models": self._listed}
                save_private(self._file, orjson.dumps(kept, default=tuple))
        return {model: tariff for model in models if (tariff := self._overrides.get(model) or self._listed[model])}

    @cached_property
    def _listed(self) -> dict[str, Tariff | None]:
        with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            kept = orjson.loads(self._file.read_bytes())
            if kept["version"] == self._version:
                return {model: stored and _restored(*stored) for model, stored in kept["models"].items()}
        return {}

    @cached_property
    def _version(self) -> str:
        """From the name of the library's metadata folder if possible: `importlib.metadata` is slow to load too."""
        spec = find_spec("genai_prices")
        folders = list(Path(spec.origin).parents[1].glob("genai_prices-*.dist-info")) if spec and spec.origin else []
        if len(folders) == 1:
            return f"{_FORM} {folders[0].stem}"
        from importlib.metadata import version

        return f"{_FORM} genai_prices-{version('genai-prices')}"


def cost_of(lot: Lot, tariff: Tariff) -> float:
    rates = tariff.rates(clock.now() if lot.at is None else lot.at, lot.longest_input)
    cached = lot.cache_read * rates.cache_read + lot.cache_write * rates.cache_write
    return (lot.uncached * rates.input + cached + lot.output * rates.output) / 1e6


def _restored(name: str, periods: list[Any]) -> Tariff:
    return Tariff(
        name,
        [
            Period([(int(start), Rates(*map(float, rates))) for start, rates in tiers], since, daily and tuple(daily))
            for tiers, since, daily in periods
        ],
    )
