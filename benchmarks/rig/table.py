"""The figures, and whether each meets its limits."""

import json
import os
from typing import NamedTuple


class Limit(NamedTuple):
    wording: str
    most: float


class Row(NamedTuple):
    measure: str
    unit: str
    value: float
    other: float | None = None
    against: str = ""
    must: Limit | None = None
    aim: Limit | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.other if self.other else None

    def meets(self, limit: Limit | None) -> bool | None:
        return limit and self.value <= limit.most


def relative(
    measure: str, unit: str, value: float, other: float, against: str, must: float | None, aim: float | None = None
) -> Row:
    """A row whose limits are ratios."""
    limits = (Limit(f"{ratio:.3g}x", ratio * other) if ratio else None for ratio in (must, aim))
    return Row(measure, unit, value, other, against, *limits)


def show(rows: list[Row], setting: str, as_json: bool) -> None:
    setting += f"; {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[1]:.1f}"
    if as_json:
        verdicts = [{"ratio": r.ratio, "must_holds": r.meets(r.must), "aim_holds": r.meets(r.aim)} for r in rows]
        print(json.dumps({"setting": setting, "rows": [r._asdict() | v for r, v in zip(rows, verdicts, strict=True)]}))
        return
    cells = [("Measure", "kintail", "Against", "", "Ratio", "Must", "Aim"), *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"\n{setting}")
    for line in cells:
        print("  ".join(f"{c:{side}{w}}" for c, side, w in zip(line, "<>><><<", widths, strict=True)).rstrip())


def _cells(row: Row) -> tuple[str, ...]:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {row.unit}"

    def verdict(limit: Limit | None) -> str:
        return f"{'holds ' if row.meets(limit) else 'MISSED'} {limit.wording}" if limit else ""

    ratio = "" if row.ratio is None else f"{row.ratio:.3f}"
    return row.measure, figure(row.value), figure(row.other), row.against, ratio, verdict(row.must), verdict(row.aim)
