"""The tariffs in use: the user's own, and the list's. Those are cached, as the list is slower to load than `tree`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from ...model import places
from ...model.settings import Rates
from ...model.system.saving import save_private
from ...model.usage import Terms
from .tariff import SETTINGS, Period, Tariff

_FORM = 2  # Raise it whenever the same price list would give other tariffs.


class Prices:
    """Finds each model's tariff: in the settings, then in the cache, and last in the price list."""

    def __init__(self, settings: Mapping[str, Rates]) -> None:
        self._settings = settings
        self._file = places.data_folder() / "prices.json"

    def tariffs(self, wanted: Collection[Terms]) -> dict[Terms, Tariff | None]:
        """The tariff for each of the terms, or None if there is none."""
        own = {terms: self._from_settings(terms) for terms in wanted}
        if missing := [terms for terms in wanted if not own[terms] and terms not in self._listed]:
            from .price_list import look_up

            self._listed.update({terms: look_up(terms) for terms in missing})
            with suppress(OSError):  # It only saves time.
                kept = {"version": self._version, "tariffs": list(self._listed.items())}
                save_private(self._file, orjson.dumps(kept, default=tuple))
        return {terms: own[terms] or self._listed[terms] for terms in wanted}

    def _from_settings(self, terms: Terms) -> Tariff | None:
        """The most specific of `PROVIDER/MODEL`, `MODEL` and `PROVIDER/*`, each with `:MODE` after it or without."""
        names = [terms.model] if terms.model else []
        if terms.provider:
            names = [*(f"{terms.provider}/{name}" for name in names), *names, f"{terms.provider}/*"]
        for name in names:
            if rates := self._settings.get(":".join([name, *terms.modes])):
                return Tariff.flat(SETTINGS, rates)
            if rates := self._settings.get(name):
                guess = f"the settings have no rates for {':'.join([name, *terms.modes])}, so it is priced as {name}"
                return Tariff.flat(SETTINGS, rates, guess if any(rates) else None)
        return None

    @cached_property
    def _listed(self) -> dict[Terms, Tariff | None]:
        with suppress(OSError, ValueError, TypeError, LookupError):
            kept = orjson.loads(self._file.read_bytes())
            if kept["version"] == self._version:
                return {Terms(*terms): stored and _restored(*stored) for terms, stored in kept["tariffs"]}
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


def _restored(name: str, periods: list[Any]) -> Tariff:
    return Tariff(
        name,
        [
            Period(int(since), int(time_of_day), [(int(start), Rates(*rates)) for start, rates in tiers], guess)
            for since, time_of_day, tiers, guess in periods
        ],
    )
