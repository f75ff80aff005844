"""The tokens that sessions spent themselves. Inherited responses, and those of unlisted sessions, are never counted."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..model.filter import Filter
from .database import Fragment
from .filters import FilteredTable

_AT = "coalesce(r.at, s.started_at)"
_ROOTS_AT_ONCE = 500


class Lot(NamedTuple):
    """Some responses of one session that all have the same rates, so that their sums can be priced."""

    session: int
    root: int
    subagent: bool
    model: str | None
    at: int | None
    longest_input: int
    responses: int
    input: int
    uncached: int
    cache_read: int
    cache_write: int
    output: int


class Spending(FilteredTable):
    """`roots`, where it is given, keeps only those families."""

    def models(self, among: Filter, roots: Sequence[int] | None) -> set[str]:
        found = (
            self._db.column(f"SELECT DISTINCT r.model {rest}", *values)
            for rest, values in _own(self._conditions(among), among, roots)
        )
        return {model for models in found for model in models if model}

    def lots(self, among: Filter, roots: Sequence[int] | None, grain: int, tiers: Sequence[int]) -> Iterator[Lot]:
        """No lot spans a multiple of `grain` in time, or has inputs both above a tier's start and not."""
        tier = " + ".join(["0", *["CASE WHEN r.input > ? THEN 1 ELSE 0 END"] * len(tiers)])
        for rest, values in _own(self._conditions(among), among, roots):
            query = f"""SELECT session, root, subagent, model, min(moment), max(input), count(*), sum(input),
                    sum(CASE WHEN input > cache_read + cache_write THEN input - cache_read - cache_write ELSE 0 END),
                    sum(cache_read), sum(cache_write), sum(output)
                FROM (SELECT r.session, s.root, CASE WHEN s.verdict = 'subagent' THEN 1 ELSE 0 END AS subagent,
                    r.model, coalesce(r.input, 0) AS input, r.cache_read, r.cache_write,
                    coalesce(r.output, 0) AS output,
                    {_AT} AS moment, {_AT} / ? AS slot, {tier} AS tier {rest}) AS own
                GROUP BY session, slot, tier, model, root, subagent"""
            for session, root, subagent, model, at, *counts in self._db.rows(query, grain, *tiers, *values):
                yield Lot(session, root, bool(subagent), model, at, *map(int, counts))


def _own(chosen: Fragment, among: Filter, roots: Sequence[int] | None) -> Iterator[tuple[str, list[Any]]]:
    """The FROM and WHERE of each query to run, with their values."""
    where, values = chosen
    rest = f"""FROM sessions s JOIN responses r ON r.session = s.id
        WHERE {where} AND r.marked = 0 AND r.outranked = 0
        AND coalesce(r.input, 0) + coalesce(r.output, 0) > 0"""
    if among.since is not None:
        rest, values = f"{rest} AND {_AT} >= ?", [*values, among.since]
    if among.until is not None:
        rest, values = f"{rest} AND {_AT} < ?", [*values, among.until]
    if roots is None:
        yield rest, list(values)
        return
    for first in range(0, len(roots), _ROOTS_AT_ONCE):
        some = roots[first : first + _ROOTS_AT_ONCE]
        yield f"{rest} AND s.root IN ({', '.join('?' * len(some))})", [*values, *some]
