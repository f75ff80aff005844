"""The Usage page, and its figures as CSV."""

from typing import cast, get_args

from starlette.responses import Response

from ...model.filter import THIS_MACHINE, FilterError
from ...views.spreadsheet import as_csv
from ...views.usage import Group, Grouping, report
from . import chart
from .visit import Visit, wrong_value

_MOST_ROWS = 25


def show(visit: Visit) -> Response:
    if visit.text("format") == "csv":
        return _download(visit)
    visit.watch_choices()
    among, form = visit.filter(), visit.filter_form()
    tables: list[Grouping] = ["user", "model", "project"] if _sees_others(visit) else ["model", "project"]
    days = report(visit.archive, visit.prices, among, "day")
    in_tokens = visit.text("in") == "tokens" or days.total.all.cost is None
    rankings = {by: _ranked(report(visit.archive, visit.prices, among, by).groups, in_tokens) for by in tables}
    me = visit.viewer or THIS_MACHINE
    return visit.render(
        "usage.html",
        total=days.total,
        in_tokens=in_tokens,
        chart=chart.days(days.groups, among, in_tokens),
        days=chart.stacks(days.groups, in_tokens),
        rankings=rankings,
        me=me,
        this_machine=THIS_MACHINE,
        others=sum((stack.group.key or THIS_MACHINE) != me for stack in rankings.get("user", [])),
        most_rows=_MOST_ROWS,
        notes=days.notes,
        **form,
    )


def _sees_others(visit: Visit) -> bool:
    return any(user != visit.viewer for user in visit.archive.listing.choices("owner", limit=2))


def _ranked(groups: list[Group], in_tokens: bool) -> list[chart.Stack]:
    return chart.stacks(sorted(groups, key=lambda group: -chart.measure(group.all, in_tokens)), in_tokens)


def _download(visit: Visit) -> Response:
    """What `kintail usage --csv` prints."""
    by = visit.texts("by") or ["day"]
    if not set(by) <= set(get_args(Grouping)):
        raise wrong_value(FilterError("by", f"choose from {', '.join(get_args(Grouping))}"))
    found = report(visit.archive, visit.prices, visit.filter(), *cast(list[Grouping], by))
    saving = {"Content-Disposition": f'attachment; filename="kintail-usage-by-{"-".join(found.by)}.csv"'}
    return Response(as_csv(found.columns, map(Group.document, found.groups)), headers=saving, media_type="text/csv")
