"""A sum of tokens and dollars, which knows how far it can be trusted."""

from dataclasses import dataclass, field
from typing import Self

from ...archive.viewing.spending import Lot
from .. import figures
from ..documents import Document
from .charge import RECORDED, Caveat, Charge

_COUNTS = (
    *("responses", "input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
    *("output_tokens", "web_searches", "partial_responses", "unpriced_tokens", "guessed_tokens"),
)
_SUMS = (*_COUNTS, "priced_responses", "dollars", "recorded_dollars")


@dataclass(slots=True)
class Spend:
    responses: int = 0
    input_tokens: int = 0
    """Includes those read from a cache and written to one."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    output_tokens: int = 0
    web_searches: int = 0
    partial_responses: int = 0
    """Those whose input or output is not recorded."""
    unpriced_tokens: int = 0
    """The tokens of the responses that have no exact price, because some of it is left out or guessed."""
    guessed_tokens: int = 0
    """The part of `unpriced_tokens` for which `dollars` holds a guess."""
    priced_responses: int = 0
    dollars: float = 0.0
    recorded_dollars: float = 0.0
    """The part of `dollars` that is the vendors' own figure."""
    caveats: set[Caveat] = field(default_factory=set[Caveat])

    @classmethod
    def of(cls, lot: Lot, charge: Charge) -> Self:
        tokens, dollars = lot.input + lot.output, charge.dollars or 0.0
        return cls(
            responses=lot.responses,
            input_tokens=lot.input,
            cache_read_tokens=lot.cache_read,
            cache_write_tokens=lot.cache_write,
            cache_write_1h_tokens=lot.cache_write_1h,
            output_tokens=lot.output,
            web_searches=lot.web_searches,
            partial_responses=0 if lot.has_input and lot.has_output else lot.responses,
            unpriced_tokens=tokens if charge.caveats else 0,
            guessed_tokens=tokens if any(caveat.kind == "guessed" for caveat in charge.caveats) else 0,
            priced_responses=0 if charge.dollars is None else lot.responses,
            dollars=dollars,
            recorded_dollars=dollars if charge.priced_as == RECORDED else 0.0,
            caveats=set(charge.caveats),
        )

    def add(self, other: "Spend") -> None:
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.caveats |= other.caveats

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """The dollars of the work that has a price. None if there is no such work."""
        return round(self.dollars, 6) if self.priced_responses else None

    @property
    def price(self) -> str:
        """The cost as text. It starts with a tilde if it holds a guess, and ends in a plus if it leaves work out."""
        if self.cost is None:
            return "unpriced" if self.responses else ""
        kinds = {caveat.kind for caveat in self.caveats}
        amount = f"${self.dollars:,.2f}+" if "left_out" in kinds else figures.dollars(self.dollars)
        return f"~{amount}" if "guessed" in kinds else amount

    @property
    def notes(self) -> list[str]:
        """Why the cost is not exact, a sentence for each reason."""
        return sorted(map(str, self.caveats))

    def cost_document(self) -> Document:
        """The cost with its marks. No JSON gives the one without the others."""
        return {
            "cost_usd": self.cost,
            "recorded_usd": round(self.recorded_dollars, 6),
            "unpriced_tokens": self.unpriced_tokens,
            "guessed_tokens": self.guessed_tokens,
            "caveats": self.notes,
        }

    def document(self) -> Document:
        return {name: getattr(self, name) for name in _COUNTS} | self.cost_document()
