"""The tokens that sessions spent themselves. Inherited responses, and those of unlisted sessions, are never counted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ...model.filter import Filter
from ...model.usage import Terms
from ..database import Fragment, among
from .filters import FilteredTable, any_of

_AT = "coalesce(r.at, s.started_at)"
_MODEL = "coalesce(r.model, s.model)"  # Some programs name the model only in a sidecar.
_TERMS = ", ".join(_MODEL if name == "model" else f"r.{name}" for name in Terms._fields)
_HAS_DOLLARS = "r.dollars > 0 AND r.dollars < 1000000000"


def _flag(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


_FLAGS = [
    _flag("s.verdict = 'subagent'"),
    "r.summed",
    _flag("r.input IS NOT NULL"),
    _flag("r.output IS NOT NULL"),
]
# Responses that differ in these could get different caveats, so they never share a lot.
_UNITS_USED = [_flag(used) for used in (_HAS_DOLLARS, "r.cache_write_1h > 0", "r.web_searches > 0")]
_COUNTS = [
    "max(r.input)",
    "count(*)",
    "sum(r.input)",
    "sum(CASE WHEN r.input > r.cache_read + r.cache_write THEN r.input - r.cache_read - r.cache_write END)",
    "sum(r.cache_read)",
    "sum(r.cache_write)",
    "sum(CASE WHEN r.cache_write_1h < r.cache_write THEN r.cache_write_1h ELSE r.cache_write END)",
    "sum(r.output)",
    "sum(r.web_searches)",
]


class Lot(NamedTuple):
    """Some responses of one session that all have the same rates, so that their sums can be priced."""

    session: int
    root: int
    terms: Terms
    at: int | None
    dollars: float | None
    """What the vendor recorded for all of them, or None if it did for none."""
    subagent: bool
    summed: bool
    has_input: bool
    has_output: bool
    longest_input: int
    responses: int
    input: int
    uncached: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    web_searches: int


class Spending(FilteredTable):
    """Sums of responses. A method's `roots`, unless it is None, keeps only those families."""

    def terms(self, wanted: Filter, roots: Sequence[int] | None) -> set[Terms]:
        """All the terms on which the responses were made."""
        own, values = self._own_responses(wanted, roots)
        return {Terms.recorded(*row) for row in self._db.rows(f"SELECT DISTINCT {_TERMS} {own}", *values)}

    def lots(self, wanted: Filter, roots: Sequence[int] | None, grain: int, tiers: Sequence[int]) -> Iterator[Lot]:
        """The responses, summed in lots of one price: none crosses a multiple of `grain` in time, or a tier's start."""
        own, values = self._own_responses(wanted, roots)
        tier = " + ".join(_flag(f"r.input > {start:d}") for start in (0, *tiers))
        alike = ", ".join(["r.session", "s.root", _TERMS, *_FLAGS])
        query = f"""SELECT {alike}, {", ".join(_COUNTS)}, min({_AT}), sum(CASE WHEN {_HAS_DOLLARS} THEN r.dollars END)
            {own} GROUP BY {alike}, {_AT} / {grain:d}, {tier}, {", ".join(_UNITS_USED)}"""
        terms, named = cache(Terms.recorded), len(Terms._fields)
        for session, root, *rest, at, dollars in self._db.rows(query, *values):
            subagent, summed, has_input, has_output, *counts = rest[named:]
            flags = bool(subagent), bool(summed), bool(has_input), bool(has_output)
            yield Lot(session, root, terms(*rest[:named]), at, dollars, *flags, *(int(count or 0) for count in counts))

    def unmetered_sessions(self, wanted: Filter) -> int:
        """How many sessions have a model's words of their own, but no record of any usage."""
        where, values = self._conditions(wanted)
        query = f"""SELECT count(*) FROM sessions s WHERE {where}
            AND NOT EXISTS (SELECT 1 FROM responses r WHERE r.session = s.id)
            AND EXISTS (SELECT 1 FROM messages m
                WHERE m.session = s.id AND m.role = 'assistant' AND m.marked + m.outranked = 0)"""
        return self._db.value(query, *values)

    def _own_responses(self, wanted: Filter, roots: Sequence[int] | None) -> Fragment:
        """The FROM and WHERE of the responses that count."""
        # A response's own time decides. It may lie outside its session's, as when the file's clock was behind.
        where, values = self._conditions(replace(wanted, since=None, until=None))
        sql = f"""FROM sessions s JOIN responses r ON r.session = s.id
            WHERE {where} AND r.marked = 0 AND r.outranked = 0
            AND (r.input > 0 OR r.output > 0 OR r.web_searches > 0 OR {_HAS_DOLLARS})"""
        if wanted.models:
            sql, values = f"{sql} AND {any_of(_MODEL, wanted.models).sql}", [*values, *wanted.models]
        if wanted.since is not None:
            sql, values = f"{sql} AND {_AT} >= ?", [*values, wanted.since]
        if wanted.until is not None:
            sql, values = f"{sql} AND {_AT} < ?", [*values, wanted.until]
        return Fragment(sql if roots is None else f"{sql} AND s.root IN {among(roots)}", values)
