"""The Usage page's bars: one for each row of a table, and a column for each day."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from ...model import clock
from ...model.filter import Filter
from ...views import figures
from ...views.pricing.spend import Spend
from ...views.usage import Group

_FEWEST_DAYS, _USUAL_DAYS, _MOST_DAYS = 14, 90, 366
_DATES_SHOWN = 5


class Stack(NamedTuple):
    """A bar, in percent of the chart's extent."""

    group: Group
    whole: float
    subagents: float


class Days(NamedTuple):
    columns: list[tuple[date, Stack | None]]
    levels: list[tuple[float, str]]
    dated_every: int
    left_out: int
    """How many days with work lie outside the chart."""


def measure(spend: Spend, in_tokens: bool) -> float:
    return spend.tokens if in_tokens else spend.dollars


def stacks(groups: list[Group], in_tokens: bool, top: float = 0) -> list[Stack]:
    """The groups' bars. The largest fills the chart, unless `top` says how much would."""
    scale = 100 / (top or max((measure(group.all, in_tokens) for group in groups), default=0) or 1)
    return [
        Stack(group, *(round(measure(spend, in_tokens) * scale, 2) for spend in (group.all, group.subagents)))
        for group in groups
    ]


def days(groups: list[Group], among: Filter, in_tokens: bool) -> Days | None:
    """The chart of a report by day, with the empty days in their places. None if no work has a date."""
    worked = {date.fromisoformat(group.key.zfill(10)): group for group in groups if group.key}
    if not worked:
        return None
    span = _span(sorted(worked), among)
    shown = {day: worked[day] for day in span if day in worked}
    highest = max(*(measure(group.all, in_tokens) for group in shown.values()), 4 if in_tokens else 0.04)
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(n * unit for n in (1, 2, 5, 10) if 4 * n * unit >= highest)
    steps = math.ceil(highest / step)
    bars = dict(zip(shown, stacks(list(shown.values()), in_tokens, steps * step), strict=True))
    levels = [
        (100 * n / steps, figures.scaled(int(n * step)) if in_tokens else f"${n * step:,.{2 * (step < 1)}f}")
        for n in range(steps + 1)
    ]
    columns = [(day, bars.get(day)) for day in span]
    return Days(columns, levels, math.ceil(len(span) / _DATES_SHOWN), len(worked) - len(shown))


def _span(worked: list[date], among: Filter) -> list[date]:
    """The days to draw, up to today. None lies outside the filter, where it would look like a day without spend."""
    now = clock.now()
    last = clock.local_date(min(among.until - 1, now) if among.until is not None else now)
    most = _USUAL_DAYS if among.since is None else _MOST_DAYS
    if not any(0 <= (last - day).days < most for day in worked):  # The chart would be blank.
        last = worked[-1]
    if among.since is None:
        length = max((last - worked[0]).days + 1, _FEWEST_DAYS)
    else:
        length = (last - clock.local_date(among.since)).days + 1
    return [last - timedelta(days=back) for back in reversed(range(min(length, most, last.toordinal())))]
