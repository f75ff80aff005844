"""Tokens and their cost, added up by session, family, day, model, vendor or project. Call it inside `reading()`."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Literal, NamedTuple

from ..archive import Archive
from ..archive.spending import Lot
from ..model import clock
from ..model.filter import Filter
from ..model.session import Session
from . import figures
from .documents import Document
from .pricing.prices import Prices, cost_of
from .pricing.tariff import Tariff

Grouping = Literal["session", "tree", "day", "model", "vendor", "project"]

_EVERY_SESSION = Filter()
_QUARTER = 15 * clock.MINUTE  # Every time zone's day begins on a quarter of an hour.


@dataclass(slots=True)
class Spend:
    responses: int = 0
    input_tokens: int = 0
    """Includes those read from a cache and written to one."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    unpriced_tokens: int = 0
    dollars: float = 0.0

    def add(self, other: "Spend") -> None:
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """Of the work that has a price. None if there is no such work."""
        return round(self.dollars, 6) if self.tokens > self.unpriced_tokens else None

    @property
    def price(self) -> str:
        """The cost in words. It ends in a plus if it leaves out unpriced work."""
        if self.cost is None:
            return "unpriced" if self.unpriced_tokens else ""
        return f"${self.dollars:,.2f}+" if self.unpriced_tokens else figures.dollars(self.dollars)

    def document(self) -> Document:
        return {name: getattr(self, name) for name in _SUMS if name != "dollars"} | {"cost_usd": self.cost}


_SUMS = [field.name for field in fields(Spend)]


def adds_to_cost(own: Spend, subtree: Spend) -> bool:
    """Whether the subtree's figure says anything that the agent's own does not."""
    return subtree.tokens > own.tokens and (subtree.cost is not None or not own.tokens)


class Costs(NamedTuple):
    """By session. One that spent nothing gets an empty `Spend`."""

    own: defaultdict[int, Spend]
    subtree: defaultdict[int, Spend]


class Group:
    def __init__(self, key: str | None, session: Session | None = None) -> None:
        self.key = key
        self.session = session
        """The session or the family's root, if that is what the group stands for."""
        self.all, self.subagents = Spend(), Spend()
        self.sessions: set[int] = set()

    @property
    def subagent_share(self) -> float:
        """Of the tokens, which unlike the cost are always known."""
        return self.subagents.tokens / self.all.tokens if self.all.tokens else 0.0

    def add(self, lot: Lot, spend: Spend) -> None:
        self.sessions.add(lot.session)
        self.all.add(spend)
        if lot.subagent:
            self.subagents.add(spend)

    def document(self) -> Document:
        return {
            "sessions": len(self.sessions),
            **self.all.document(),
            "subagent_tokens": self.subagents.tokens,
            "subagent_cost_usd": self.subagents.cost if self.subagents.tokens else 0.0,
            "subagent_share": round(self.subagent_share, 4),
        }


class Report(NamedTuple):
    groups: list[Group]
    """Days from the newest; anything else from the dearest."""
    total: Group
    priced_as: dict[str | None, str | None]
    """For each model, its entry in the price list, or None if it has no price."""

    @property
    def unpriced_models(self) -> list[str]:
        return sorted(model or "(not recorded)" for model, entry in self.priced_as.items() if entry is None)


def report(archive: Archive, prices: Prices, among: Filter, by: Grouping) -> Report:
    session, projects = cache(archive.listing.get), cache(archive.projects.by_session)
    keys: dict[Grouping, Callable[[Lot], str | int | None]] = {
        "session": lambda lot: lot.session,
        "tree": lambda lot: lot.root,
        "day": lambda lot: figures.local_time(lot.at, "%Y-%m-%d") or None,
        "model": lambda lot: lot.model,
        "vendor": lambda lot: session(lot.session).vendor,
        "project": lambda lot: projects().get(lot.session),
    }
    groups: dict[str | int | None, Group] = {}
    total, priced_as = Group(None), dict[str | None, str | None]()
    for lot, tariff, spend in _priced(archive, prices, among, None):
        if (key := keys[by](lot)) not in groups:
            groups[key] = Group(session(key).label, session(key)) if isinstance(key, int) else Group(key)
        groups[key].add(lot, spend)
        total.add(lot, spend)
        priced_as[lot.model] = tariff.name if tariff else None
    ordered = sorted(groups.values(), key=lambda group: group.key or "", reverse=by == "day")
    if by != "day":
        ordered.sort(key=lambda group: (-group.all.dollars, -group.all.tokens))
    return Report(ordered, total, priced_as)


def family_costs(archive: Archive, prices: Prices, roots: Sequence[int], among: Filter = _EVERY_SESSION) -> Costs:
    costs = Costs(defaultdict(Spend), defaultdict(Spend))
    for lot, _, spend in _priced(archive, prices, among, roots):
        costs.own[lot.session].add(spend)
    for root in roots:
        for member in sorted(archive.listing.members(root), key=lambda member: -member.depth):
            costs.subtree[member.id].add(costs.own[member.id])
            if member.parent:
                costs.subtree[member.parent].add(costs.subtree[member.id])
    return costs


def _priced(
    archive: Archive, prices: Prices, among: Filter, roots: Sequence[int] | None
) -> Iterator[tuple[Lot, Tariff | None, Spend]]:
    """Rates belong to a response, so the archive adds up only responses that no tier, period or midnight parts."""
    tariffs = prices.tariffs(archive.spending.models(among, roots))
    periods = [period for tariff in tariffs.values() for period in tariff.periods]
    grain = math.gcd(_QUARTER, *(edge for period in periods for edge in period.daily or (period.since or 0,)))
    tiers = sorted({start for period in periods for start, _ in period.tiers if start})
    for lot in archive.spending.lots(among, roots, grain, tiers):
        spend = Spend(lot.responses, lot.input, lot.cache_read, lot.cache_write, lot.output)
        if tariff := tariffs.get(lot.model or ""):
            spend.dollars = cost_of(lot, tariff)
        else:
            spend.unpriced_tokens = spend.tokens
        yield lot, tariff, spend
