"""The Sessions page: families, or the hits of a search."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from starlette.responses import Response

from ...model.filter import Filter
from ...model.session import Session
from ...views import hits
from ...views.activity import Activity, families_at_work
from ...views.agent import Agent
from ...views.pricing.spend import Spend
from ...views.usage import Costs, family_costs
from .family import concerns
from .visit import UNREDACTED, Visit

_PER_PAGE = 40
_MOST_WORDS = 30


class Family(NamedTuple):
    head: Agent
    """The highest member that has a transcript."""
    size: int
    running: int
    concerns: Counter[str]
    spend: Spend
    active_at: int | None


def show(visit: Visit) -> Response:
    among, page, words = visit.filter(), visit.number("page") or 1, visit.text("q").strip()
    if words:
        return _search(visit, among, page, words)
    visit.watch(None)
    listing = visit.archive.listing
    at_work = families_at_work(visit.archive, among)
    roots = list(dict.fromkeys([*at_work, *listing.families(among)]))
    shown = roots[(page - 1) * _PER_PAGE : page * _PER_PAGE]
    costs = family_costs(visit.archive, visit.prices, shown)
    return visit.render(
        "sessions.html",
        families=[_family(visit, root, costs) for root in shown],
        now=[row for root in at_work if root in shown for row in _at_work(visit, root, costs)],
        total=len(roots),
        running=len(at_work),
        page=page,
        more=len(roots) > page * _PER_PAGE,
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


def _search(visit: Visit, among: Filter, page: int, query: str) -> Response:
    archive, words = visit.archive, search_words(query)
    findable, wanted = hits.can_be_found(words), hits.pattern(words)
    found = archive.search.find(words, among, page * _PER_PAGE + 1)[(page - 1) * _PER_PAGE :] if findable else []
    session = cache(archive.listing.get)
    return visit.render(
        "search.html",
        hits=[
            (session(hit.session), hit, archive.messages.index(hit) + 1, snippet)
            for hit, snippet in hits.with_snippets(archive, found[:_PER_PAGE], wanted)
        ],
        words=query,
        wanted=wanted,
        findable=findable,
        page=page,
        more=len(found) > _PER_PAGE,
        **visit.filter_form(),
    )


def search_words(query: str) -> list[str]:
    """What stands in double quotes is one phrase."""
    pieces = enumerate(query.split('"'))
    words = (word for index, piece in pieces for word in ([piece] if index % 2 else piece.split()))
    return [word for word in words if hits.can_be_found([word])][:_MOST_WORDS]
