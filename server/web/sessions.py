"""The Sessions page: the agents at work, and every family."""

from collections import Counter
from typing import NamedTuple

from starlette.responses import Response

from ...model.session import Session
from ...views.activity import Activity
from ...views.agent import Agent
from ...views.at_work import families_at_work
from ...views.pricing.spend import Spend
from ...views.usage import Costs, dearest_first, family_costs
from . import search
from .family import concerns
from .visit import PER_PAGE, UNREDACTED, Visit


class Family(NamedTuple):
    head: Agent
    """The highest member that has a transcript."""
    size: int
    running: int
    concerns: Counter[str]
    spend: Spend
    active_at: int | None


def show(visit: Visit) -> Response:
    if visit.text("q").strip():
        return search.show(visit)
    archive, among, page = visit.archive, visit.filter(), visit.number("page") or 1
    visit.watch(None)
    at_work = families_at_work(archive, among)
    roots = list(dict.fromkeys([*at_work, *archive.listing.families(among)]))
    if by_cost := visit.text("sort") == "cost":
        roots = dearest_first(archive, visit.prices, roots)
    on_page = slice((page - 1) * PER_PAGE, page * PER_PAGE)
    costs = family_costs(archive, visit.prices, list({*roots[on_page], *at_work[on_page]}))
    return visit.render(
        "sessions.html",
        families=[_family(visit, root, costs) for root in roots[on_page]],
        now=[row for root in at_work[on_page] for row in _at_work(visit, root, costs)],
        by_cost=by_cost,
        total=len(roots),
        running=len(at_work),
        page=page,
        more=len(roots) > page * PER_PAGE,
        **visit.filter_form(),
    )


def _at_work(visit: Visit, root: int, costs: Costs) -> list[tuple[Agent, Activity]]:
    """The family's members that are in mid-turn, those that wait first."""
    archive = visit.archive
    members = sorted(archive.listing.members(root), key=lambda member: (member.shown_state != "waiting", member.depth))
    found = ((member, Activity.of(archive, member, UNREDACTED)) for member in members)
    return [(Agent.of(archive, member, UNREDACTED, costs, member), activity) for member, activity in found if activity]


def _family(visit: Visit, root: int, costs: Costs) -> Family:
    members = visit.archive.listing.members(root)
    listed: list[Session] = [member for member in members if member.listed]
    head = min(listed, key=lambda member: member.depth)
    return Family(
        Agent.of(visit.archive, head, UNREDACTED, costs, head),
        len(members),
        sum(member.shown_state == "running" for member in listed),
        Counter(concern for member in listed if member is not head for concern in concerns(member)),
        costs.subtree[root],
        max((member.active_at for member in listed if member.active_at), default=None),
    )
