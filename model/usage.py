"""What a response consumed, as its vendor recorded it."""

from typing import NamedTuple, Self

_STANDARD = frozenset(("standard", "default", "auto", "on_demand", "global", "not_available"))


class Usage(NamedTuple):
    """The tokens of one response by one model, and whatever else decides its price.

    Give what the vendor recorded and no more: prices, and the marks on what is unknown, are worked out from it.
    Repeats of a key count once, with the largest of each figure. So a running total can be said again under its key,
    and a figure that was None can be filled in later. A response that used two models is two of these, with two keys.
    """

    key: str
    """The same for every copy or later version of this response, and for no other."""
    model: str | None
    """As recorded, with any prefix or suffix, as in `maker/model-5` or `maker/model-5:free`."""
    input: int | None
    """Includes `cache_read` and `cache_write`. None if it is not recorded, which marks the cost as partial.

    If a total of the input comes later, give that as `summed`, and repeat the keys that it covers with an input of 0.
    """
    cache_read: int
    cache_write: int
    """Includes `cache_write_1h`."""
    output: int | None
    """Includes reasoning. None if it is not recorded, which marks the cost as partial."""
    provider: str | None = None
    """Who served the model, as recorded: `anthropic`, `openrouter`, `amazon-bedrock`, `ollama`, or the user's own name.

    Say `local` if the records show in some other way that the model ran on the user's machine. A program that always
    bills through its own service gives that service's name. With None, the model is priced at its maker's rates.
    """
    cache_write_1h: int = 0
    """The part of `cache_write` that was cached for an hour, and not for the standard five minutes."""
    web_searches: int = 0
    """The searches that the provider ran and charges for. A search tool that the program runs itself is not one."""
    speed: str | None = None
    """As recorded, such as `fast`. `standard` is as good as None."""
    service_tier: str | None = None
    """As recorded, such as `priority`, `flex` or `batch`. `standard`, `default` and `auto` are as good as None."""
    region: str | None = None
    """Where inference was pinned, as recorded, such as `us`. `global` and `not_available` are as good as None."""
    dollars: float | None = None
    """The cost in US dollars that the vendor recorded for this work alone, without any child's. Never credits.

    It is used where the price list has no rate. Programs write 0 when they know no price, so 0 is as good as None.
    """
    summed: bool = False
    """The figures add up several responses, such as a turn's or a session's, so `input` is no one request's length."""


class Terms(NamedTuple):
    """What chooses the rates of a response, apart from its time and length. A mode is None if it is the standard."""

    model: str | None
    provider: str | None = None
    speed: str | None = None
    service_tier: str | None = None
    region: str | None = None

    @classmethod
    def recorded(cls, model: str | None, provider: str | None, *modes: str | None) -> Self:
        """The terms for these fields of a `Usage`."""
        unusual = (None if not mode or mode.lower() in _STANDARD else mode.lower() for mode in modes)
        return cls(model or None, provider or None, *unusual)

    @property
    def modes(self) -> list[str]:
        return [mode for mode in (self.speed, self.service_tier, self.region) if mode]

    @property
    def label(self) -> str:
        return self.model or "(not recorded)"
