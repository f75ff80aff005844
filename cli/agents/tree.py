"""`kintail tree`."""

import sys
from contextlib import suppress
from typing import Any

import click
from rich.text import Text

from ...archive import Archive
from ...model.filter import Filter
from ...model.session import Session, ShownState, with_ancestors, with_descendants
from ...views import figures
from ...views.at_work import at_work_below
from ...views.documents import Document, member_document
from ...views.pricing.prices import Prices
from ...views.text import one_line
from ...views.usage import Costs, adds_to_cost, family_costs
from .. import arguments
from ..filters import filter_from, filter_options, sole_user
from ..following import redraw
from ..ids import find_session
from ..opening import nothing_found, open_for_reading
from ..rows import DESCRIPTION, FIGURE, PLAIN, SPARE_FIGURE, Branch, aligned, branches, describe, short_id
from ..terminal import note, print_json, print_styled
from .listing import FAMILIES_ON_A_TERMINAL, note_older

_ROLE, _TITLE = DESCRIPTION[:2]
_COST = FIGURE._replace(last_to_go=True)
_COLUMNS = (PLAIN, _ROLE, _TITLE._replace(comfortable=24), PLAIN, FIGURE, _COST, FIGURE, SPARE_FIGURE, SPARE_FIGURE)


@click.command("tree")
@click.argument("session_id", metavar="[ID]", type=arguments.SESSION_ID, required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep the tree up to date while agents run.")
@filter_options
@arguments.json_option
def tree_command(session_id: str | None, follow: bool, json: bool, limit: int | None, **filters: Any) -> None:
    """Draw families, newest first: each agent under the one that spawned it.

    With an ID or a filter, it draws the sessions that match, with all above and below them.
    Each line has the agent's own cost, and after Σ that of its whole subtree.
    A cost with ~ holds a guess, and one with + leaves something out; `kintail usage` says what.
    """
    archive, settings = open_for_reading()
    prices = Prices(settings.prices)
    among = filter_from(archive, filters)
    focus = None if session_id is None else find_session(archive, session_id, sole_user(filters)).id
    most = FAMILIES_ON_A_TERMINAL if limit is None and not json and sys.stdout.isatty() else limit

    left_out = 0

    def snapshot() -> Any:
        nonlocal left_out
        with archive.reading():
            roots = archive.listing.families(among) if focus is None else [archive.listing.get(focus).root]
            families = _families(archive, roots[:most], among, focus)
            left_out = len(roots[most:]) if most is not None and limit is None else 0
            costs = family_costs(archive, prices, [family[0].session.root for family in families])
            if json:
                return [_document(archive, session, costs) for family in families for _, session in family]
            return _draw(archive, families, costs)

    if follow:
        with suppress(KeyboardInterrupt):
            redraw(archive, snapshot, json, "Waiting for a session…", left_out=lambda: left_out)
        return
    drawn = snapshot()
    if json:
        print_json(drawn)
    elif drawn:
        print_styled(drawn)
        note_older(left_out)
    else:
        note(nothing_found(archive, "session"))


def _families(archive: Archive, roots: list[int], among: Filter, focus: int | None) -> list[list[Branch]]:
    matching = None if among == Filter() else {session.id for session in archive.listing.matching(among)}
    families: list[list[Branch]] = []
    for root in roots:
        members = archive.listing.members(root)
        if focus is not None:
            members = _relatives(members, {focus})
        if matching is not None:
            members = [m for m in members if m.id in matching] if among.roots else _relatives(members, matching)
        families.append(list(branches(members)))
    return [family for family in families if family]


def _relatives(members: list[Session], chosen: set[int]) -> list[Session]:
    """The chosen members, their descendants and their ancestors."""
    kept = with_ancestors(with_descendants({member.id for member in members} & chosen, members), members)
    return [member for member in members if member.id in kept]


def _document(archive: Archive, session: Session, costs: Costs) -> Document:
    own, subtree = costs.own[session.id], costs.subtree[session.id]
    return member_document(archive, session) | own.cost_document() | {"subtree": subtree.document()}


def _row(archive: Archive, branch: Branch, costs: Costs, below: ShownState | None) -> list[Text]:
    guide, session = branch
    *description, taken, given = describe(session, below)
    own, subtree = costs.own[session.id], costs.subtree[session.id]
    return [
        Text.assemble((guide, "dim"), (short_id(archive, session), "cyan")),
        *description,
        Text(own.price, "dim" if own.cost is None else ""),
        Text.assemble(("Σ ", "dim"), (subtree.price, "bold")) if adds_to_cost(own, subtree) else Text(),
        taken,
        given,
    ]


def _draw(archive: Archive, families: list[list[Branch]], costs: Costs) -> list[Text]:
    below = at_work_below(archive)
    rows = [_row(archive, branch, costs, below.get(branch.session.id)) for family in families for branch in family]
    lines = iter(aligned(rows, _COLUMNS))
    drawn: list[Text] = []
    for family in families:
        first = next((branch.session for branch in family if branch.session.listed), family[0].session)
        heading = "  ".join(filter(None, (figures.local_time(first.started_at), one_line(first.cwd or ""))))
        drawn += [Text(), Text(heading, "dim"), *(next(lines) for _ in family)]
    return drawn[1:]
