"""The Usage page."""

import math
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from starlette.responses import Response

from ...views import figures
from ...views.pricing.spend import Spend
from ...views.usage import Group, report
from .visit import Visit

_FEWEST_DAYS, _MOST_DAYS = 14, 90
_MOST_ROWS = 25
_DATES_SHOWN = 5

Measure = Callable[[Spend], float]


class Stack(NamedTuple):
    """In percent of the chart's extent."""

    group: Group
    whole: float
    subagents: float


class Days(NamedTuple):
    columns: list[tuple[date, Stack | None]]
    levels: list[tuple[float, str]]
    dated_every: int


def show(visit: Visit) -> Response:
    among = visit.filter()
    days, models, projects = (report(visit.archive, visit.prices, among, by) for by in ("day", "model", "project"))
    in_tokens = visit.text("in") == "tokens" or days.total.all.cost is None
    measure: Measure = (lambda spend: spend.tokens) if in_tokens else (lambda spend: spend.dollars)
    return visit.render(
        "usage.html",
        total=days.total,
        in_tokens=in_tokens,
        chart=_days(days.groups, measure, in_tokens),
        days=_stacks(days.groups, measure),
        models=_ranked(models.groups, measure),
        projects=_ranked(projects.groups, measure),
        most_rows=_MOST_ROWS,
        notes=days.notes,
        **visit.filter_form(),
    )


def _ranked(groups: list[Group], measure: Measure) -> list[Stack]:
    return _stacks(sorted(groups, key=lambda group: -measure(group.all)), measure)


def _stacks(groups: list[Group], measure: Measure, top: float = 0) -> list[Stack]:
    scale = 100 / (top or max((measure(group.all) for group in groups), default=0) or 1)
    return [Stack(g, round(measure(g.all) * scale, 2), round(measure(g.subagents) * scale, 2)) for g in groups]


def _days(groups: list[Group], measure: Measure, in_tokens: bool) -> Days | None:
    """Up to the last day with any work, and with the empty days in their places."""
    dated = {date.fromisoformat(group.key.zfill(10)): group for group in groups if group.key}
    if not dated:
        return None
    last = max(dated)
    length = min(max((last - min(dated)).days + 1, _FEWEST_DAYS), _MOST_DAYS, last.toordinal())
    dated = {day: group for day, group in dated.items() if (last - day).days < length}
    highest = max(*(measure(group.all) for group in dated.values()), 4 if in_tokens else 0.04)
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(n * unit for n in (1, 2, 5, 10) if 4 * n * unit >= highest)
    steps = math.ceil(highest / step)
    stacks = dict(zip(dated, _stacks(list(dated.values()), measure, steps * step), strict=True))
    levels = [
        (100 * n / steps, figures.scaled(int(n * step)) if in_tokens else f"${n * step:,.{2 * (step < 1)}f}")
        for n in range(steps + 1)
    ]
    span = [last - timedelta(days=back) for back in reversed(range(length))]
    return Days([(day, stacks.get(day)) for day in span], levels, math.ceil(length / _DATES_SHOWN))
