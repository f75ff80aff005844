"""Turn a conversation's running totals into what each new reading adds."""

from collections.abc import Iterator

from ...model.usage import Usage
from ..fields import count, remember, table, word
from ..records import Record

_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_TOTAL = ""


def additions(totals: Record, counted: Record, default_model: str | None) -> Iterator[Usage]:
    """`counted` keeps the highest readings. The total is the truth; `by_model` only shares it out."""
    left = _growth(totals, counted, _TOTAL)
    reading = sum(counted[_TOTAL])
    models = table(totals.get("by_model"))
    shares = [(model, _growth(table(spent), counted, model)) for model, spent in models.items() if word(model)]
    for model, grown in (*shares, (None, left)):
        fresh, read, written, output = share = list(map(min, left, grown))
        left = [had - taken for had, taken in zip(left, share, strict=True)]
        if any(share):
            tokens = fresh + read + written, read, written, output
            yield Usage(f"{reading} {model}", model or default_model, *tokens, summed=True)


def _growth(totals: Record, counted: Record, key: str) -> list[int]:
    before: list[int] = counted.pop(key, [0] * len(_FIELDS))
    now = [max(count(totals.get(field)), had) for field, had in zip(_FIELDS, before, strict=True)]
    remember(counted, key, now)
    return [has - had for has, had in zip(now, before, strict=True)]
