"""Find a model's entry in the tables that genai-prices ships. Slow to import. Nothing is fetched."""

import re
from decimal import Decimal
from typing import NamedTuple

from genai_prices import types
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

from . import names

_BEDROCK_ID = re.compile(r"arn:aws.*|(?:[a-z-]+\.){1,2}[a-z].*")


class Entry(NamedTuple):
    provider: types.Provider
    model: types.ModelInfo
    guess: str | None = None
    """Why it may be the wrong entry, if it may."""

    @property
    def name(self) -> str:
        return f"{self.provider.id}/{self.model.id}"


def find_provider(recorded: str | None) -> types.Provider | None:
    listed = recorded and names.listed_provider(recorded)
    return find_provider_by_id(get_snapshot().providers, listed) if listed else None


def find_entry(model: str, recorded_provider: str | None) -> Entry | None:
    """The provider's entry for the model. Failing that it is the entry that the model's name points to."""
    if provider := find_provider(recorded_provider):
        prefix, rest = names.split_provider(model)
        spellings = (model, rest) if find_provider(prefix) is provider else (model,)
        if found := _surest([_entry(provider, spelling) for spelling in spellings]):
            return found
    found = _by_name(model)
    if found and recorded_provider and not found.guess:
        return found._replace(guess=f"the list lacks its rates at {recorded_provider}, so it is priced as {found.name}")
    return found


def _by_name(model: str) -> Entry | None:
    """The entry for a model whose provider is not known. `maker/model` may mean the maker's API, or OpenRouter."""
    prefix, rest = names.split_provider(model)
    router = find_provider("openrouter") if "/" in model else None
    direct, routed = _entry(find_provider(prefix), rest), _entry(router, model)
    if direct and routed and not routed.guess and _headline(direct) != _headline(routed) and not direct.guess:
        return routed._replace(guess=f"no provider is recorded, so it is priced as {routed.name}")
    if found := _surest([direct, routed, _at_maker(model)]):
        return found
    found = _surest([_entry(router, model.partition(":")[0]), _at_maker(rest), _at_maker(names.bare(model))])
    return found and found._replace(guess=_unlisted(found))


def _at_maker(model: str) -> Entry | None:
    if _BEDROCK_ID.fullmatch(model) and (found := _entry(find_provider("aws"), model)):
        return found
    makers = (each for each in get_snapshot().providers if each.model_match and each.model_match.is_match(model))
    return _entry(next(makers, None), model)


def _surest(entries: list[Entry | None]) -> Entry | None:
    return min(filter(None, entries), key=lambda entry: bool(entry.guess), default=None)


def _entry(provider: types.Provider | None, model: str) -> Entry | None:
    if not provider or not (listed := provider.find_model(model, all_providers=get_snapshot().providers)):
        return None
    entry = Entry(provider, listed)
    by_prefix = model != listed.id.lower() and listed.is_match(model) and not _fits(listed.match, model)
    return entry._replace(guess=_unlisted(entry)) if by_prefix else entry


def _fits(clause: types.MatchLogic, model: str) -> bool:
    """Whether the clause matches the model with nothing left over that could make it another model."""
    if not clause.is_match(model):
        return False
    match clause:
        case types.ClauseOr(parts) | types.ClauseAnd(parts):
            return any(_fits(part, model) for part in parts)
        case types.ClauseStartsWith(text) | types.ClauseContains(text):
            return names.leaves_same_model(model.partition(text.lower())[2])
        case types.ClauseRegex(pattern):
            return names.leaves_same_model(re.split(pattern, model, maxsplit=1)[-1])
        case _:
            return True


def _headline(entry: Entry) -> list[Decimal | None]:
    """The latest rates for the input and output of a short request."""
    listed = entry.model.prices
    prices = listed if isinstance(listed, types.ModelPrice) else listed[-1].prices
    rates = (prices.input_mtok, prices.output_mtok)
    return [rate.base if isinstance(rate, types.TieredPrices) else rate for rate in rates]


def _unlisted(entry: Entry) -> str:
    return f"it is not in the price list, so it is priced as {entry.name}"
