"""`kintail ps`."""

from contextlib import suppress
from typing import Any

import click
from rich.text import Text

from ...archive import Archive
from ...model.session import Session, with_ancestors
from ...views import figures
from ...views.activity import Activity, activity_document
from ...views.at_work import families_at_work
from ...views.documents import Document, session_document
from ...views.pricing.prices import Prices
from ...views.sanitizer import Sanitizer
from ...views.text import one_line
from ...views.usage import Costs, family_costs
from .. import arguments
from ..filters import filter_from, filter_options
from ..following import redraw
from ..freshness import freshen
from ..opening import empty_archive, open_for_reading
from ..rows import DESCRIPTION, FIGURE, PLAIN, SPARE, Branch, Column, aligned, branches, describe, short_id
from ..terminal import note, print_json, print_styled

_NONE = "no agent is at work or waiting"
_HEADINGS = ("ID", "ROLE", "TITLE", "STATE", "SILENT", "COST", "PANE", "DOING")
_TITLE, _DOING = Column(widest=40, narrowest=12), Column(narrowest=24)
_COLUMNS = (PLAIN, DESCRIPTION[0], _TITLE, PLAIN, FIGURE, FIGURE, SPARE, _DOING)
_UNREDACTED = Sanitizer(None)


@click.command("ps")
@click.option("-f", "--follow", is_flag=True, help="Keep the list up to date.")
@filter_options
@arguments.json_option
def ps_command(follow: bool, json: bool, limit: int | None, **filters: Any) -> None:
    """Show the agents that are at work or waiting for a person, and what each is doing.

    The families in which someone waits come first. Members that have ended are only counted, except in the JSON.
    """
    archive, settings = open_for_reading()
    prices = Prices(settings.prices)
    among = filter_from(archive, filters)

    def snapshot() -> list[Any]:
        with archive.reading():
            roots = families_at_work(archive, among)[:limit]
            families = [archive.listing.members(root) for root in roots]
            costs = family_costs(archive, prices, roots)
            if json:
                members = (session for family in families for _, session in branches(family) if session.listed)
                return [_document(archive, session, costs) for session in members]
            return _draw(archive, families, costs)

    if follow:
        with suppress(KeyboardInterrupt):
            redraw(archive, snapshot, json, f"{_NONE.capitalize()}.", lambda: freshen(archive, settings))
    elif json:
        print_json(snapshot())
    elif drawn := snapshot():
        print_styled(drawn)
    else:
        note(_NONE if archive.listing.counts()[0] else empty_archive(archive))


def _document(archive: Archive, session: Session, costs: Costs) -> Document:
    activity = activity_document(Activity.of(archive, session, _UNREDACTED))
    return session_document(archive, session) | activity | costs.own[session.id].cost_document()


def _draw(archive: Archive, families: list[list[Session]], costs: Costs) -> list[Text]:
    shown = [list(branches(_at_work(members))) for members in families]
    rows = [_row(archive, branch, costs) for family in shown for branch in family]
    lines = iter(aligned([[Text(heading, "bold") for heading in _HEADINGS], *rows], _COLUMNS))
    drawn = [next(lines)] if rows else []
    for members, family in zip(families, shown, strict=True):
        folder = next((session.cwd for _, session in family if session.cwd), "")
        ended = len(members) - len(family)
        heading = (one_line(folder), ended and f"({ended} ended, not shown)", costs.subtree[family[0].session.id].price)
        drawn += [Text(), Text("  ".join(part for part in heading if part), "dim"), *(next(lines) for _ in family)]
    return drawn


def _at_work(members: list[Session]) -> list[Session]:
    """The members that are in mid-turn, and their ancestors."""
    kept = with_ancestors((member.id for member in members if member.state == "running"), members)
    return [member for member in members if member.id in kept]


def _row(archive: Archive, branch: Branch, costs: Costs) -> list[Text]:
    guide, session = branch
    role, title, state, *_ = describe(session)
    activity, own = Activity.of(archive, session, _UNREDACTED), costs.own[session.id]
    return [
        Text.assemble((guide, "dim"), (short_id(archive, session), "cyan")),
        role,
        title,
        state,
        Text(figures.duration(activity.silent_for) if activity else ""),
        Text(own.price, "dim" if own.cost is None else ""),
        Text(one_line(activity.pane or "") if activity else "", "dim"),
        _doing(session, activity) if activity else Text(),
    ]


def _doing(session: Session, activity: Activity) -> Text:
    doing = Text()
    if session.waiting_for:
        doing.append(f"[{one_line(session.waiting_for)}] ", "bold yellow")
    if activity.repeated_failures:
        doing.append(f"[same call failed {activity.repeated_failures} times] ", "bold red")
    return doing.append(one_line(activity.doing or ""))
