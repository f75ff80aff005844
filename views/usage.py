"""Tokens and cost, by any grouping or up a family tree. The command line, the pages and MCP all add them up here."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from ..archive import Archive
from ..archive.viewing.spending import Lot
from ..model import clock
from ..model.filter import Filter
from ..model.session import Session
from . import figures
from .documents import Document
from .pricing.charge import Charge, charge
from .pricing.prices import Prices
from .pricing.spend import Spend

Grouping = Literal["day", "session", "tree", "model", "provider", "vendor", "project", "agent", "branch", "user"]

_EVERY_SESSION = Filter()
# These columns come last, so that a spreadsheet finds the main figures in fixed places.
_DETAILS = ("cache_write_1h_tokens", "web_searches", "partial_responses", "guessed_tokens", "recorded_usd", "caveats")
_QUARTER = 15 * clock.MINUTE  # Every time zone's day begins on a quarter of an hour.


class Group:
    """One row of a report."""

    def __init__(self, keys: dict[Grouping, str | None], standing_for: dict[Grouping, Session]) -> None:
        self.keys = keys
        """The row's value in each grouping. None if it is not recorded."""
        self.standing_for = standing_for
        """The session behind a key, in the groupings by session and by tree."""
        self.all, self.subagents = Spend(), Spend()
        self.sessions: set[int] = set()
        self.priced_as: set[str] = set()

    @property
    def key(self) -> str | None:
        """The row's value in the first grouping."""
        return next(iter(self.keys.values()), None)

    @property
    def session(self) -> Session | None:
        """The session whose title is the row's, if any."""
        return self.standing_for.get("session") or self.standing_for.get("tree")

    @property
    def subagent_share(self) -> float:
        """The subagents' share of the tokens, which are known more often than the cost."""
        return self.subagents.tokens / self.all.tokens if self.all.tokens else 0.0

    def add(self, lot: Lot, priced_as: str | None, spend: Spend) -> None:
        self.sessions.add(lot.session)
        self.all.add(spend)
        if lot.subagent:
            self.subagents.add(spend)
        if priced_as:
            self.priced_as.add(priced_as)

    def document(self) -> Document:
        about: Document = {str(grouping): key for grouping, key in self.keys.items()}
        if self.keys.keys() & {"session", "tree"}:
            about["title"] = self.session and self.session.heading
        if "model" in self.keys:
            about["priced_as"] = ", ".join(sorted(self.priced_as)) or None
        return about | {
            "sessions": len(self.sessions),
            **self.all.document(),
            "subagent_tokens": self.subagents.tokens,
            "subagent_cost_usd": self.subagents.cost if self.subagents.responses else 0.0,
            "subagent_share": round(self.subagent_share, 4),
        }


class Report(NamedTuple):
    by: Sequence[Grouping]
    groups: list[Group]
    """The dearest first, within days from the newest if it is by day."""
    total: Group
    unpriced_models: list[str]
    """The models of the responses that have no price at all."""
    unmetered_sessions: int
    """How many sessions are missing from it because their programs recorded no usage."""

    @property
    def columns(self) -> list[str]:
        """The keys of each row's document, in the order for a spreadsheet."""
        return sorted(Group(dict.fromkeys(self.by), {}).document(), key=lambda key: key in _DETAILS)

    @property
    def notes(self) -> list[str]:
        """All that the total guesses or leaves out."""
        unmetered = f"no usage is recorded for {figures.counted(self.unmetered_sessions, 'session')}"
        return self.total.all.notes + [unmetered] * bool(self.unmetered_sessions)

    def summary(self) -> Document:
        """The report's JSON, but for its rows."""
        return {
            "by": self.by[0] if len(self.by) == 1 else list(self.by),
            "total": self.total.document(),
            "unpriced_models": self.unpriced_models,
            "unmetered_sessions": self.unmetered_sessions,
        }


def report(archive: Archive, prices: Prices, among: Filter, *by: Grouping) -> Report:
    """Add up the responses, with a row for each combination of the groupings' values."""
    by = tuple(dict.fromkeys(by))
    session, projects = cache(archive.listing.get), cache(archive.projects.by_session)
    key_of: dict[Grouping, Callable[[Lot], str | int | None]] = {
        "day": lambda lot: figures.local_time(lot.at, "%Y-%m-%d"),
        "session": lambda lot: lot.session,
        "tree": lambda lot: lot.root,
        "model": lambda lot: lot.terms.model,
        "provider": lambda lot: lot.terms.provider,
        "vendor": lambda lot: session(lot.session).vendor,
        "project": lambda lot: projects().get(lot.session),
        "agent": lambda lot: session(lot.session).agent,
        "branch": lambda lot: session(lot.session).branch,
        "user": lambda lot: session(lot.session).owner,
    }

    def new_group(keys: dict[Grouping, str | int | None]) -> Group:
        shown: dict[Grouping, str | None] = {
            name: session(key).label if isinstance(key, int) else key for name, key in keys.items()
        }
        return Group(shown, {name: session(key) for name, key in keys.items() if isinstance(key, int)})

    groups: dict[tuple[str | int | None, ...], Group] = {}
    total, unpriced = Group({}, {}), set[str]()
    for lot, cost in _charges(archive, prices, among, None):
        if (keys := tuple(key_of[grouping](lot) or None for grouping in by)) not in groups:
            groups[keys] = new_group(dict(zip(by, keys, strict=True)))
        spend = Spend.of(lot, cost)
        for group in (groups[keys], total):
            group.add(lot, cost.priced_as, spend)
        if cost.dollars is None:
            unpriced.add(lot.terms.label)
    ordered = sorted(groups.values(), key=lambda g: (-g.all.dollars, -g.all.tokens, [k or "" for k in g.keys.values()]))
    ordered.sort(key=lambda group: group.keys.get("day") or "", reverse=True)
    return Report(by, ordered, total, sorted(unpriced), archive.spending.unmetered_sessions(among))


class Costs(NamedTuple):
    """What each session spent, alone and with its descendants. One that spent nothing gets an empty `Spend`."""

    own: defaultdict[int, Spend]
    subtree: defaultdict[int, Spend]


def family_costs(archive: Archive, prices: Prices, roots: Sequence[int], among: Filter = _EVERY_SESSION) -> Costs:
    costs = Costs(defaultdict(Spend), defaultdict(Spend))
    for lot, cost in _charges(archive, prices, among, roots):
        costs.own[lot.session].add(Spend.of(lot, cost))
    for root in roots:
        for member in sorted(archive.listing.members(root), key=lambda member: -member.depth):
            costs.subtree[member.id].add(costs.own[member.id])
            if member.parent:
                costs.subtree[member.parent].add(costs.subtree[member.id])
    return costs


def dearest_first(archive: Archive, prices: Prices, roots: Sequence[int]) -> list[int]:
    """The families in order of their whole cost, and then of their tokens."""
    spent: defaultdict[int, Spend] = defaultdict(Spend)
    for lot, cost in _charges(archive, prices, _EVERY_SESSION, roots):
        spent[lot.root].add(Spend.of(lot, cost))
    return sorted(roots, key=lambda root: (-spent[root].dollars, -spent[root].tokens))


def adds_to_cost(own: Spend, subtree: Spend) -> bool:
    """Whether the subtree's figure says anything that the agent's own does not."""
    return subtree.responses > own.responses and (subtree.cost is not None or not own.responses)


def _charges(
    archive: Archive, prices: Prices, among: Filter, roots: Sequence[int] | None
) -> Iterator[tuple[Lot, Charge]]:
    """Each lot of responses with its cost. A lot lies within one tier, one period of rates and one day."""
    tariffs = prices.tariffs(archive.spending.terms(among, roots))
    periods = [period for tariff in tariffs.values() if tariff for period in tariff.periods]
    grain = math.gcd(_QUARTER, *(edge for period in periods for edge in (period.since, period.time_of_day)))
    tiers = sorted({start for period in periods for start, _ in period.tiers if start})
    for lot in archive.spending.lots(among, roots, grain, tiers):
        yield lot, charge(lot, tariffs.get(lot.terms))
